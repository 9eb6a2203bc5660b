"""RPCA against pyrpca, and every enhancer against real time."""

import numpy as np

from benchmarks import speech
from benchmarks.peers import fastest
from benchmarks.timing import Row, duration, peer
from daskspk.enhance import Enhancer, rpca
from daskspk.features.spectra import Analysis
from daskspk.settings.component import Components

ANALYSIS = Analysis.of(speech.RATE)


def rpca_rows():
    long = [w for w in speech.utterances() if len(w) > 3.1 * speech.RATE][::25]
    mixed = [
        speech.noisy(w, snr) for w, snr in zip(long, (100, 25, 20, 15, 10, 8, 5, 0), strict=False)
    ]
    spectrograms = np.array([ANALYSIS.magnitudes(w)[:300] for w in mixed])
    for penalty, target in ((0.018, 40), (0.058, 20)):
        ours, found = fastest(lambda p=penalty: [rpca(s, p)[0] for s in spectrograms])
        theirs, reference = peer("rpca", spectrograms=spectrograms, penalty=penalty)
        mine, best = (
            np.linalg.svdvals(low).sum(axis=1)
            + penalty * np.abs(spectrograms - low).sum(axis=(1, 2))
            for low in (np.array(found, float), reference.astype(float))
        )
        excess, count = (mine / best).max() - 1, len(mixed)
        stage, quality = f"RPCA, 300 × 257, λ = {penalty}", f"worst objective {excess:+.3%}"
        yield Row(stage, ours / count, "pyrpca", theirs / count, target, quality, excess < 1e-3)


def real_time_rows():
    waveform = speech.noisy(np.concatenate(speech.utterances(150))[: 180 * speech.RATE], 5)
    for name, kind in Components().of_kind(Enhancer).items():

        def run(samples, kind=kind):
            return kind().in_blocks(ANALYSIS.magnitudes(samples), ANALYSIS)

        short, long = (fastest(lambda s=s: run(waveform[: s * speech.RATE]))[0] for s in (3, 180))
        note = f"3 s takes {duration(short)}; 60 times the length, {long / short:.0f} times that"
        target = 20 if name in ("lrr", "nmf") else 100
        yield Row(f"`{name}`, 3 min", long, "real time", 180, target, note, long < 120 * short)


ROWS = {"rpca": rpca_rows, "enhancers": real_time_rows}
