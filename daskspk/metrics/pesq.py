"""PESQ, from the package that wraps the ITU's own code."""

import math
from importlib.util import find_spec
from typing import Self

import numpy as np
import soxr
from pydantic import model_validator

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.metrics.signal import SignalMetric

LONGEST: Seconds = 20  # the ITU's code has room for 50 stretches of speech, and does not check


class Pesq(SignalMetric):
    """Perceptual evaluation of speech quality, wideband from 16 kHz and narrowband below."""

    name = "pesq"
    title = "PESQ"
    seconds_per_second = 0.03

    @model_validator(mode="after")
    def _installed(self) -> Self:
        if not find_spec("pesq"):
            raise ValueError("pesq needs an extra: pip install 'daskspk[pesq]'")
        return self

    def __call__(self, processed: Array, clean: Array, rate: Hertz) -> float:
        """A longer utterance gets the mean over equal pieces."""
        from pesq import PesqError, pesq

        own, mode = (16_000, "wb") if rate >= 16_000 else (8000, "nb")
        if rate != own:
            processed, clean = (soxr.resample(each, rate, own) for each in (processed, clean))
        count = math.ceil(len(clean) / own / LONGEST)
        pieces = zip(np.array_split(clean, count), np.array_split(processed, count), strict=True)
        found = [
            pesq(own, speech, heard, mode, PesqError.RETURN_VALUES)
            for speech, heard in pieces
            if speech.any() and heard.any()
        ]
        scores = [score for score in found if score > 0]  # the rest are codes, such as "no speech"
        return sum(scores) / len(scores) if scores else math.nan
