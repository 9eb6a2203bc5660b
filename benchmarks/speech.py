"""Real speech to time on."""

import os
from functools import cache

import numpy as np

from benchmarks.timing import ROOT
from daskspk.audio.decoding import Origin, decode
from daskspk.corpus.layouts import read_source
from daskspk.corpus.manifest import by_speaker
from daskspk.settings.experiment import Source

CORPUS = os.environ.get("CORPUS", str(ROOT / "data/an4"))
RATE = int(os.environ.get("RATE", 8000))


@cache
def speakers():
    """Each speaker's waveforms."""
    utterances = read_source(Source.read({"path": CORPUS}, "CORPUS"))[1]
    return [
        [decode(Origin(u.origin.path), RATE)[0] for u in own]
        for own in by_speaker(utterances).values()
    ]


def utterances(most=None):
    return [waveform for own in speakers() for waveform in own][:most]


def noisy(waveform, snr, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(waveform), np.float32)
    return waveform + noise * waveform.std() * np.float32(10 ** (-snr / 20))
