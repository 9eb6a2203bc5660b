"""Cutting a test down to so many seconds of speech."""

import numpy as np

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.features.activity import speech_frames

FRAME: Seconds = 0.02


def crop(clean: Array, rate: Hertz, duration: Seconds, place: float) -> tuple[int, int, Seconds]:
    """The ends of a stretch with that much speech, or of the whole; and the speech that it holds.

    `place`, from 0 to 1, is the share of the spare speech that lies before it. So at one place,
    a shorter crop lies inside a longer one.
    """
    size = round(FRAME * rate)
    energy = clean[: len(clean) // size * size].reshape(-1, size).var(axis=1)
    speech = np.flatnonzero(speech_frames(energy, depth=30, rise=0.2))
    wanted = round(duration * rate / size)
    if wanted > len(speech):
        return 0, len(clean), len(speech) * size / rate
    first = int(place * (len(speech) - wanted + 1))
    start, last = speech[[first, first + wanted - 1]]
    return int(start) * size, (int(last) + 1) * size, wanted * size / rate
