"""Open audio in any format, whatever its name, as a `SoundFile` that can seek.

libsndfile reads plain PCM and FLAC in place, several times faster than FFmpeg opens them. All else
is decoded whole into a temporary file, so that a file with many excerpts is decoded once.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, groupby
from typing import IO, Any

import numpy as np
import scipy
import soundfile

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.audio import headers
from daskspk.audio.errors import TRUNCATED, BadAudioError

type Blocks = Iterator[tuple[Array, Hertz]]  # each is (samples, channels), with its rate

# These only say which files of a folder are audio.
LOSSLESS = (
    "flac sph nist wv1 wav wave bwf w64 rf64 aif aiff aifc au snd caf voc ircam sf htk "
    "wv ape tta shn"
)
LOSSY = (
    "mp3 mp2 mpga ogg oga opus spx m4a m4b aac ac3 amr awb 3ga wma weba mka gsm qcp dss "
    "mp4 m4v 3gp 3gpp 3g2 mov webm mkv ogv avi wmv asf flv mpg mpeg"
)
EXTENSIONS = {f".{name}": rank for rank, name in enumerate(f"{LOSSLESS} {LOSSY}".split())}
LONGEST: Seconds = 6 * 3600
LARGEST = 2**34
TOO_LARGE = f"is over {LARGEST >> 30} GB or {LONGEST / 3600:g} hours; split it"
# FFmpeg reads the duration of these from the file. For others it may only estimate one.
TIMED = ("flac", "mov", "wv", "ape", "tta", "flv")
SLACK: Seconds = 0.25  # for a codec's delay and padding
NOISEX_RATE: Hertz = 19_980
NOISEX = (
    "babble buccaneer1 buccaneer2 destroyerengine destroyerops f16 factory1 factory2 hfchannel "
    "leopard m109 machinegun pink volvo white"
)


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    """It seeks only when told to. soundfile would after each read, which is slow in FLAC."""

    can_seek = soundfile.SoundFile.seekable

    def seekable(self) -> bool:
        return False


def open_audio(raw: IO[bytes], stack: ExitStack) -> Any:
    """What is opened here stays open until `stack` closes."""
    if (size := raw.seek(0, os.SEEK_END)) > LARGEST or not size:
        raise BadAudioError(TOO_LARGE if size else "is empty")
    raw.seek(0)
    head = raw.read(1024)
    if (spare := headers.spare_bytes(raw, head, size)) < 0:
        raise BadAudioError(TRUNCATED)
    raw.seek(0)
    if head.startswith(b"MATLAB"):
        return _spooled(_matlab(raw), stack)
    if head.startswith(b"NIST") and b"shorten" in head:
        return _spooled(_shorten(raw, head), stack)
    # libsndfile stops at its guess of an MP3's length, and after the first part of a chained Ogg.
    if not (spare or head.startswith((b"ID3", b"\xff", b"OggS"))):
        with suppress(soundfile.LibsndfileError):
            file = stack.enter_context(_Stream(os.dup(raw.fileno())))
            if 0 < file.frames < 2**40 and file.can_seek() and "MPEG" not in file.subtype:
                return file
    return _spooled(_ffmpeg(raw, ignore_length=spare > 0), stack)


def _spooled(blocks: Blocks, stack: ExitStack) -> Any:
    file, samples = stack.enter_context(tempfile.TemporaryFile()), 0  # noqa: SIM115
    for block, rate in blocks:
        samples += len(block)
        if samples > LONGEST * rate or samples * block.shape[1] * 4 > LARGEST:
            raise BadAudioError(TOO_LARGE)
        file.write(block.astype(np.float32, copy=False).tobytes())
    if not samples:
        raise BadAudioError("holds no samples; is it whole?")
    file.flush()
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    layout = {"samplerate": rate, "channels": block.shape[1], "subtype": "FLOAT", "format": "RAW"}
    return stack.enter_context(_Stream(os.dup(file.fileno()), **layout))


def _ffmpeg(raw: IO[bytes], *, ignore_length: bool) -> Blocks:
    import av

    # FFmpeg gets no name, from which it would guess a format and a rate. Nor may a playlist under
    # an audio file's name make it open anything else.
    options = {"fd": str(raw.fileno()), "protocol_whitelist": "fd"}
    options |= {"ignore_length": "1"} if ignore_length else {}
    first = None
    raw.seek(0)
    try:
        with av.open("fd:", "r", container_options=options) as container:
            # Files that were joined end to end may change their rate on the way.
            for form, frames in groupby(
                _frames(container, raw), lambda f: (f.layout.name, f.rate, f.format.name)
            ):
                layout, rate, _ = first = first or form
                resampler = av.AudioResampler("flt", layout, rate)
                for frame in chain(frames, [None]):
                    for part in resampler.resample(frame):
                        yield part.to_ndarray().reshape(part.samples, -1), rate
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadAudioError(f"cannot be decoded ({cause}); is it audio, and whole?") from None


def _frames(container: Any, raw: IO[bytes]) -> Iterator[Any]:
    """The frames of the first audio stream; or an error, if they end before the file says."""
    import av

    if not container.streams.audio or not container.streams.audio[0].codec_context:
        raise BadAudioError("has no audio that FFmpeg can decode")
    stream, name = container.streams.audio[0], container.format.name.partition(",")[0]
    good, bad, count, first, last = 0, 0, 0, None, None
    for packet in container.demux(stream):
        if packet.size:
            count, first, last = count + 1, first or packet, packet
        try:
            yield from packet.decode()
            good += packet.size
        except av.InvalidDataError:
            bad += packet.size
    # MP3s carry tags between and after their frames, which are no damage.
    if bad > (good / 4 if name == "mp3" else 0):
        raise BadAudioError("is truncated or damaged; copy it again")
    missing = 0
    if name == "mp3" and first:
        missing = (headers.mp3_frames(raw, first.pos or 0) - count) * (first.duration or 0)
    elif name in TIMED and last and last.pts is not None and stream.duration:
        missing = stream.duration - last.pts - (last.duration or 0)
    if missing * stream.time_base > SLACK or (name in TIMED and last and last.is_corrupt):
        raise BadAudioError(TRUNCATED)


def _shorten(raw: IO[bytes], head: bytes) -> Blocks:
    """FFmpeg lacks shorten's µ-law, which the LDC's telephone corpora use."""
    from daskspk.audio.shorten import unpack

    fields = headers.sphere_fields(raw, head)
    if "sample_rate" not in fields:
        raise BadAudioError("has no sample_rate in its header")
    samples, packed = 0, headers.read_at(raw, fields["size"], -1)
    for block in unpack(packed):
        samples += len(block)
        yield block, fields["sample_rate"]
    if samples and samples < fields.get("sample_count", 0) != samples * block.shape[1]:
        raise BadAudioError(TRUNCATED)


def _matlab(raw: IO[bytes]) -> Blocks:
    """The largest array, at the rate that a variable or a struct's field gives."""
    try:
        found = scipy.io.loadmat(raw, simplify_cells=True)
        for struct in [each for each in found.values() if isinstance(each, dict)]:
            found |= struct
        arrays = {name.lower(): value for name, value in found.items() if name[:2] != "__"}
        name = max(arrays, key=lambda name: np.size(arrays[name]))
        samples = np.atleast_2d(np.asarray(arrays[name]).astype(np.float32, casting="same_kind"))
        rates = [int(arrays[key]) for key in ("fs", "sr", "rate", "sample_rate") if key in arrays]
    except Exception:  # SciPy's parser raises errors of many kinds
        raise BadAudioError("is no MATLAB 5 file with an array of samples; save as WAV") from None
    if not rates and name not in NOISEX.split():
        raise BadAudioError("does not give its sample rate; add a variable fs, or save as WAV")
    if samples.ndim > 2 or min(samples.shape) > 256 or not 0 < min(rates, default=1) < 2**31:
        raise BadAudioError("holds no samples by channels at a valid rate; save as WAV")
    scale = 2**15 if np.abs(samples).max(initial=0) > 1 else 1
    yield max(samples, samples.T, key=len) / scale, rates[0] if rates else NOISEX_RATE
