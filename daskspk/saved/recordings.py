"""Users' files and arrays, as waveforms that hold enough speech to score."""

from numbers import Number
from os import PathLike, fspath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.audio.decoding import RATES, BadAudioError, Choice, Origin, channel_of, mono
from daskspk.audio.levels import rms_level
from daskspk.audio.mixing import SILENCE
from daskspk.audio.signal import Signal
from daskspk.corpus.clips import LONGEST_UTTERANCE, SHORTEST, checked_pieces
from daskspk.errors import DaskspkError, NoSpeechError
from daskspk.features.speech_time import speech_time
from daskspk.paths import absolute

type Recording = str | PathLike[str] | ArrayLike

MIN_SPEECH: Seconds = 0.25  # about one syllable
MAX_CHANNELS = 64


def listed(audio: Any) -> list[Recording]:
    """One recording, or several."""
    if isinstance(audio, str | PathLike) or hasattr(audio, "__array__"):
        return [audio]
    items = list(audio)
    return [items] if items and isinstance(items[0], Number) else items


def read(
    audio: Recording,
    given: Hertz | None,
    rate: Hertz,
    least: Seconds,
    channel: Choice,
) -> tuple[Array, Hertz]:
    """The samples at `rate`, and the rate that they had. `given` is that of an array."""
    name = fspath(audio) if isinstance(audio, str | PathLike) else "the array"
    if channel not in (None, "mix", *range(MAX_CHANNELS)):
        raise DaskspkError(f'`channel` is a number from 0 or "mix", not {channel!r}')
    try:
        if isinstance(audio, str | PathLike):
            origin = Origin(absolute(name), channel=channel)
            (waveform,), native = checked_pieces(origin, rate, "speech", None)
        else:
            waveform, native = _from_array(audio, given, rate, channel), int(given or 0)
    except BadAudioError as error:
        quiet = str(error).startswith(("is silent", "is too short", "holds no samples"))
        cause = str(error).replace("set corpus.segment to cut it", "give a part of it")
        cause = cause.replace("corpus.channel", "`channel`")
        raise (NoSpeechError if quiet else DaskspkError)(f"{name} {cause}") from None
    if (found := speech_time(waveform, rate)) < least:
        amount = f"about {found:.2f} s of" if found else "no"
        raise NoSpeechError(
            f"{name} holds {amount} speech, and at least {least:g} s is needed; record more"
        )
    return waveform, native


def _from_array(audio: ArrayLike, given: Hertz | None, rate: Hertz, channel: Choice) -> Array:
    try:
        samples = np.asarray(audio)
    except ValueError:
        samples = np.array(None)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise DaskspkError("give one recording: a path, or an array of samples and its `rate`")
    if given is None or not RATES[0] <= given <= RATES[1]:
        raise BadAudioError(f"needs its `rate`, from {RATES[0]:,} to {RATES[1]:,} Hz")
    if samples.ndim == 2 and min(samples.shape) > MAX_CHANNELS:
        raise BadAudioError(f"has over {MAX_CHANNELS} channels; give samples, and not features")
    if (seconds := max(samples.shape) / given * bool(samples.size)) < SHORTEST:
        raise BadAudioError(f"is too short: {seconds:.3f} s, under {SHORTEST} s")
    if seconds > LONGEST_UTTERANCE:
        raise BadAudioError(f"lasts over {LONGEST_UTTERANCE / 60:g} minutes; give a part of it")
    if samples.dtype.kind != "f":  # PCM, of which only the unsigned kinds are not about zero
        half = np.float32(2 ** (8 * samples.itemsize - 1))
        if samples.itemsize > 4:  # no PCM is this wide; Python's integers are
            half = np.float32(2**15)
        samples = samples / half - (samples.dtype.kind == "u")
    if not np.isfinite(samples).all():
        raise BadAudioError("holds NaN or infinity")
    block = np.atleast_2d(samples)
    block = block.T if len(block) < block.shape[1] else block
    samples = mono(block, channel_of([block], block.shape[1], channel))
    if rms_level(samples - samples.mean()) < SILENCE + 20:
        raise BadAudioError("is silent")
    return Signal.of(samples, given).resampled(rate).samples
