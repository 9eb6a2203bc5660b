"""Scores of two made-up sounds, which show whether a system still computes what it did.

A plug-in, its weights or a library may have changed since the system was saved. Its calibration
would then mean nothing, and no digest of sources could tell that from a harmless edit.
"""

from typing import NamedTuple

import numpy as np

from daskspk.arrays import Array, Hertz
from daskspk.errors import DaskspkError
from daskspk.saved.scorers import Models, Saved, Speech, enrolled, gallery, scores_of

SOUNDS = {"low": (110, 600), "high": (210, 1100)}  # Hz: the pitch, and the resonance
TOLERANCE = 0.05  # of the spread of the evaluation's scores; processors differ by far less


class Probe(NamedTuple):
    speakers: dict[str, list[Models]]
    scores: Array
    tolerance: float

    @classmethod
    def of(cls, system: Saved, rate: Hertz, spread: float) -> Probe:
        speakers = {n: enrolled(system, n, Speech.of([sound(n, rate)], rate)) for n in SOUNDS}
        return cls(speakers, _scores(system, speakers, rate), TOLERANCE * spread)

    def check(self, system: Saved, rate: Hertz) -> None:
        try:
            now = _scores(system, self.speakers, rate)
        except ValueError:  # as when an embedder's vectors have another length
            now = np.full_like(self.scores, np.nan)
        if not np.allclose(now, self.scores, rtol=1e-3, atol=self.tolerance):
            raise DaskspkError(
                "this system no longer gives the scores that it gave when it was saved: a plug-in, "
                "its model or a library has changed. Restore that, or evaluate and save it again"
            )


def sound(name: str, rate: Hertz) -> Array:
    """Two seconds of a wavering vowel in a faint hiss. The file's format fixes these samples."""
    (pitch, resonance), steps = SOUNDS[name], np.arange(2 * rate)
    time, harmonics = steps / rate, np.arange(1, 3800 // pitch)[:, None]
    phase = pitch * (2 * np.pi * time + 0.05 * np.sin(9 * time))
    gains = 1 / (1 + np.square(harmonics * pitch / resonance - 1.5 - np.sin(7 * time)))
    vowel = (gains * np.sin(harmonics * phase)).sum(axis=0) * np.maximum(np.sin(11 * time), -0.01)
    hiss = (steps**2 % 65_521 * steps % 65_521) / 65_521 - 0.5
    waveform: Array = (0.05 * vowel + 0.01 * hiss).astype(np.float32)
    return waveform


def _scores(system: Saved, speakers: dict[str, list[Models]], rate: Hertz) -> Array:
    models = gallery(system, speakers)
    return np.array([scores_of(system, Speech.of([sound(n, rate)], rate), models) for n in SOUNDS])
