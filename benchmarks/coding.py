"""Lasso, OMP and K-SVD against SPAMS, on dictionaries like the first paper's."""

from functools import cache

import numpy as np

from benchmarks import speech
from benchmarks.peers import fastest
from benchmarks.timing import Row, peer
from daskspk.arrays import row_energy, unit_rows
from daskspk.features.activity import speech_frames
from daskspk.features.spectra import Analysis
from daskspk.models.mca import prune
from daskspk.sparse import ksvd, lasso, omp


def spectra(waveforms):
    parts = map(Analysis.of(speech.RATE, 0.02).magnitudes, waveforms)
    return unit_rows(np.vstack([m[speech_frames(row_energy(m), 30, 0)] for m in parts]))


@cache
def material():
    """Held-out frames, a background dictionary of 512 atoms, and 40 speakers' 64 beside it."""
    random, speakers = np.random.default_rng(0), speech.speakers()[:40]
    training = [spectra(own[2:]) for own in speakers]
    sample = random.permutation(np.vstack(training))[:20_000]
    background = ksvd(sample, sample[:512], 2, 10)
    own = [
        prune(ksvd(x, background, 2, 5, replace_idle=False), background, x, 64, "usage", 2)
        for x in training
    ]
    frames = random.permutation(spectra([w for own in speakers for w in own[:2]]))
    return frames[:10_000], background, np.vstack([background, *own])


def lasso_rows():
    frames, _, atoms = material()
    for penalty, target in ((0.1, 15), (0.01, 20)):
        ours, codes = fastest(lambda p=penalty: lasso(frames, atoms, p))
        theirs, reference = peer("lasso", frames=frames, atoms=atoms, penalty=penalty)
        mine, best = (
            0.5 * row_energy(frames - c @ atoms.astype(float)) + penalty * np.abs(c).sum(axis=1)
            for c in (codes.toarray(), reference)
        )
        excess, count = (mine / best).max() - 1, len(frames)
        stage = f"Lasso, {len(atoms):,} × {atoms.shape[1]}, penalty {penalty}, a frame"
        quality = f"worst objective {excess:+.4%}"
        yield Row(
            stage,
            ours / count,
            "SPAMS, Gram given",
            theirs / count,
            target,
            quality,
            excess < 1e-3,
            2 * atoms.size,
        )


def omp_rows():
    frames, atoms, _ = material()
    ours, codes = fastest(lambda: omp(frames, atoms, 5))
    theirs, reference = peer("omp", frames=frames, atoms=atoms)
    excess = np.linalg.norm(frames - codes @ atoms) / np.linalg.norm(frames - reference @ atoms) - 1
    stage, count = "OMP, 512 atoms, 5 non-zeros, a frame", len(frames)
    yield Row(
        stage,
        ours / count,
        "SPAMS",
        theirs / count,
        4,
        f"residual {excess:+.2%}",
        excess < 0.01,
        2 * atoms.size,
    )


def ksvd_rows():
    frames, atoms = material()[0][:2000], material()[1]
    ours, learnt = fastest(lambda: ksvd(frames, atoms, 5, 10, replace_idle=False))
    theirs, reference = peer("ksvd", frames=frames, atoms=atoms, iterations=10)
    mine, best = (np.linalg.norm(frames - omp(frames, a, 5) @ a) for a in (learnt, reference))
    stage, quality = "K-SVD, 2,000 frames, an iteration", f"residual {mine / best - 1:+.2%}"
    yield Row(
        stage,
        ours / 10,
        "SPAMS, NumPy update",
        theirs / 10,
        4,
        quality,
        mine < 1.01 * best,
        2 * atoms.size * len(frames),
    )


ROWS = {"lasso": lasso_rows, "omp": omp_rows, "ksvd": ksvd_rows}
