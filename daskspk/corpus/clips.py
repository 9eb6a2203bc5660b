"""Decode, resample, digest and check audio, once, into the store."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from daskspk.arrays import Array, Decibels, Hertz, Seconds
from daskspk.audio import decoding, levels, responses, takes
from daskspk.audio.decoding import BadAudioError, Origin, UnavailableError
from daskspk.audio.mixing import MAX_SILENCE, SILENCE
from daskspk.graph.cost import unknown
from daskspk.graph.node import Values, stage
from daskspk.store import Artefact, Store, Variable

type Kind = Literal["speech", "noise", "room"]

SHORTEST: Seconds = 0.1
LONGEST_UTTERANCE: Seconds = 30 * 60
LONGEST_ROOM: Seconds = 30
PROBED: Seconds = 30
NARROWBAND: Hertz = 8000
WIDEBAND: Hertz = 16_000

# Small chunks, because a batch picks a few utterances out of many.
SAMPLES = Variable("samples", "sample", "float32", "waveforms, end to end", chunk_bytes=2**20)


class SparseNoiseError(BadAudioError):
    """A whole file with too little noise in it. Collections such as MUSAN have many."""


@dataclass(frozen=True, slots=True)
class Clip:
    """Decoded audio. Keys hash what it is, and not where in the store it lies."""

    id: str
    digest: str
    samples: int
    pack: str = field(compare=False)
    start: int = field(compare=False)
    rms: Decibels = field(compare=False)
    active: Decibels = field(compare=False)
    contour: str = field(default="", compare=False)  # of a noise: see `takes.contour`
    snr: Decibels = field(default=0.0, compare=False)  # of speech, as estimated

    def read(self, pack: Artefact, start: int = 0, stop: int | None = None) -> Array:
        stop = self.samples if stop is None else stop
        return pack.rows(SAMPLES, self.start + start, self.start + stop)


class Packs(dict[str, Artefact]):
    """The packs of clips that a task has opened."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __missing__(self, key: str) -> Artefact:
        return self.setdefault(key, Artefact(self._store, key))

    def read(self, clip: Clip, start: int = 0, stop: int | None = None) -> Array:
        return clip.read(self[clip.pack], start, stop)


@stage("decode", cost=unknown)
def decode_pack(
    origins: Sequence[Origin], stamps: Any, rate: Hertz, kind: Kind, segment: Seconds | None
) -> Values:
    """Decode files end to end. `stamps`, their sizes and times, are here only for the key."""
    waveforms: list[Array] = [np.empty(0, np.float32)]
    files, start = [], 0
    with decoding.Spool() as spool:
        for origin in origins:
            try:
                pieces, native = checked_pieces(origin, rate, kind, segment, spool)
            except BadAudioError as error:
                retry, sparse = (isinstance(error, e) for e in (UnavailableError, SparseNoiseError))
                files.append({"problem": str(error), "retry": retry, "sparse": sparse})
                continue
            clips = []
            for piece in pieces:
                clips.append(describe(piece, start, rate, speech=kind == "speech"))
                start += len(piece)
            waveforms += pieces
            files.append({"rate": native, "clips": clips})
    return {SAMPLES: np.concatenate(waveforms), "files": files}


@stage("decode", cost=unknown)
def probe_rates(origins: Sequence[Origin], stamps: Any) -> Values:
    """The rate that each file's start really fills: its own, or 8 kHz if it was upsampled."""
    rates, retry = [], False
    with decoding.Spool() as spool:
        for origin in origins:
            try:
                waveform, native = _start_of(origin, spool)
            except BadAudioError as error:  # `decode_pack` names it
                retry |= isinstance(error, UnavailableError)
                continue
            if len(waveform) >= SHORTEST * native and waveform.any():
                filled = native < WIDEBAND or levels.is_wideband(waveform, native)
                rates.append(max(native if filled else 0, NARROWBAND))
    return {"rates": rates, "retry": retry}


def _start_of(origin: Origin, spool: decoding.Spool) -> tuple[Array, Hertz]:
    end = origin.start + PROBED * (WIDEBAND if origin.in_samples else 1)
    if origin.end is None or origin.end > end:
        with suppress(BadAudioError):  # it may be shorter than that
            return decoding.decode(replace(origin, end=end), None, spool=spool)
    return decoding.decode(origin, None, spool=spool)


def describe(waveform: Array, start: int, rate: Hertz, *, speech: bool) -> dict[str, Any]:
    """The fields of a `Clip`, less its id and pack."""
    level = levels.speech_level if speech else levels.noise_level
    active = level(waveform, rate, "active")
    own: dict[str, Any] = (
        {"snr": levels.estimated_snr(waveform, rate, active)}
        if speech
        else {"contour": takes.contour(waveform)}
    )
    return own | {
        "digest": hashlib.sha256(waveform.tobytes()).hexdigest()[:32],
        "samples": len(waveform),
        "start": start,
        "rms": level(waveform, rate, "rms"),
        "active": active,
    }


def checked_pieces(
    origin: Origin,
    rate: Hertz,
    kind: Kind,
    segment: Seconds | None,
    spool: decoding.Spool | None = None,
) -> tuple[list[Array], Hertz]:
    """The audio, cut into segments, and the rate that it had; or `BadAudioError`."""
    whole = kind == "speech" and not segment
    if kind != "speech" and origin.channel is None:
        origin = replace(origin, channel=0)  # the mean of an array's microphones is a comb filter
    too_little = SparseNoiseError if kind == "noise" else BadAudioError
    waveform, native = decoding.decode(
        origin, rate, LONGEST_UTTERANCE if whole else decoding.LONGEST, spool
    )
    if not len(waveform) or (kind != "room" and len(waveform) < SHORTEST * rate):
        raise too_little(f"is too short: {len(waveform) / rate:.3f} s, under {SHORTEST} s")
    if kind == "room" and len(waveform) > LONGEST_ROOM * rate:
        raise BadAudioError(f"lasts over {LONGEST_ROOM} s, so is no impulse response")
    if kind == "room" and waveform.any() and not responses.is_response(waveform, rate):
        raise BadAudioError("is no impulse response: its level does not start high and die away")
    if kind == "noise" and (share := levels.silent_share(waveform, rate)) > MAX_SILENCE:
        raise too_little(f"is {share:.0%} silence, so cannot set an SNR; trim or remove it")
    count = max(1, round(len(waveform) / (segment * rate))) if segment else 1
    cuts = [round(i * (segment or 0) * rate) for i in range(count)] + [len(waveform)]
    pieces = [waveform[a:b] for a, b in pairwise(cuts)]
    if kind != "room":
        pieces = [piece for piece in pieces if not _is_silent(piece)]
    if not pieces or not waveform.any():
        raise BadAudioError("is silent")
    return pieces, native


def _is_silent(waveform: Array) -> bool:
    """A constant is silence too. Its ends are left out, where resampling makes it ring."""
    middle = waveform[len(waveform) // 8 : -len(waveform) // 8]
    high, low = float(middle.max()), float(middle.min())
    if high - low > 1e-2 * max(high, -low) > 1e-6:  # nearly all speech, told at a glance
        return False
    steady = middle.std() < 1e-4 * abs(middle.mean())
    return bool(steady) or levels.rms_level(waveform) < SILENCE + 20
