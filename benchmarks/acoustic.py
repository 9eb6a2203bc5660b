"""MFCCs, the UBM and total variability against Kaldi and scikit-learn, at the papers' sizes."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy.special import softmax

from benchmarks import kaldi_files, speech
from benchmarks.peers import fastest
from benchmarks.timing import Row, kaldi, peer
from daskspk.features.cepstra import cepstra, mel_filters, with_deltas
from daskspk.features.normalisation import normalise
from daskspk.features.spectra import Analysis
from daskspk.models import gmm
from daskspk.models import total_variability as tv

UTTERANCES, COMPONENTS, RANK = 948, 512, 400
ANALYSIS = Analysis.of(speech.RATE, fft=256, preemphasis=0.97)  # as Kaldi's


def mfcc(waveform):
    filters = mel_filters(speech.RATE, ANALYSIS.fft, 23, 20, speech.RATE / 2)
    return with_deltas(cepstra(np.square(ANALYSIS.magnitudes(waveform)) @ filters.T, 13, 200), 2)


@cache
def material():
    features = [normalise(mfcc(w), "cmvn") for w in speech.utterances(UTTERANCES)]
    return features, gmm.grow(np.vstack(features)[::3], COMPONENTS, np.random.default_rng(0))


def posteriors(ubm, frames):
    """In float64."""
    frames, means, precisions = (
        frames.astype(float),
        ubm.means.astype(float),
        1 / ubm.variances.astype(float),
    )
    constant = np.log(ubm.weights) + 0.5 * (np.log(precisions) - means**2 * precisions).sum(axis=1)
    return softmax(
        constant + frames @ (means * precisions).T - 0.5 * frames**2 @ precisions.T, axis=1
    )


def error(found, truth, whose="float64"):
    relative = np.linalg.norm(found - truth) / np.linalg.norm(truth)
    return f"{relative:.0e} from {whose}", relative < 1e-3


def mfcc_rows():
    waveforms = speech.utterances(UTTERANCES)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, waveform in enumerate(waveforms):
            soundfile.write(folder / f"{i}.wav", waveform, speech.RATE)
        (folder / "wav.scp").write_text("".join(f"u{i} {i}.wav\n" for i in range(len(waveforms))))
        options = "--dither=0 --use-energy=false --cepstral-lifter=0 --window-type=hamming"
        options += " --remove-dc-offset=false"
        command = (
            f"compute-mfcc-feats --sample-frequency={speech.RATE} {options} scp:wav.scp ark:static "
            "&& add-deltas ark:static ark:feats"
        )
        theirs = fastest(lambda: kaldi(command, folder))[0]
        reference = np.vstack(kaldi_files.read_matrices(folder / "feats"))
        files = [folder / f"{i}.wav" for i in range(len(waveforms))]
        ours, found = fastest(lambda: [mfcc(soundfile.read(f, dtype="float32")[0]) for f in files])
    likeness = min(
        np.corrcoef(a, b)[0, 1] for a, b in zip(np.vstack(found).T, reference.T, strict=True)
    )
    stage = f"MFCCs with deltas, {sum(map(len, waveforms)) / speech.RATE:,.0f} s of WAV files"
    yield Row(stage, ours, "Kaldi", theirs, 2, f"least correlation {likeness:.3f}", likeness > 0.97)


def gmm_rows():
    features, ubm = material()
    frames = np.vstack(features)
    ours, found = fastest(lambda: gmm.estimate(gmm.accumulate(ubm, frames), ubm))
    theirs, _ = peer(
        "gmm_em", frames=frames, weights=ubm.weights, means=ubm.means, variances=ubm.variances
    )
    zeroth, first = map(
        np.array,
        zip(*(((p := posteriors(ubm, f)).sum(axis=0), p.T @ f) for f in features), strict=True),
    )
    truth = first.sum(axis=0) / zeroth.sum(axis=0)[:, None]
    stage = f"GMM EM iteration, 512 × 39, {len(frames):,} frames"
    product = 2 * frames.size * COMPONENTS
    yield Row(
        stage, ours, "scikit-learn, float32", theirs, 3, *error(found.means, truth), 4 * product
    )

    ours, statistics = fastest(lambda: [gmm.baum_welch(ubm, f)[1] for f in features])
    with tempfile.TemporaryDirectory() as name:
        _write(Path(name))
        theirs = fastest(lambda: kaldi("gmm-global-get-post --n=20 ubm ark:feats ark:post", name))[
            0
        ]
    truth = (first - zeroth[..., None] * ubm.means) * ubm.scales
    yield Row(
        "Baum-Welch statistics, the same",
        ours,
        "Kaldi, top 20",
        theirs,
        2,
        *error(np.array(statistics), truth),
        3 * product,
    )


def variability_rows():
    features, ubm = material()
    zeroth, first = map(np.array, zip(*(gmm.baum_welch(ubm, f) for f in features), strict=True))
    start = tv.TotalVariability.start((*ubm.means.shape, RANK), np.random.default_rng(0)).loadings

    def step(loadings):
        return tv.estimate(tv.accumulate(tv.TotalVariability(loadings), [(zeroth, first)]))

    start = step(start)  # it compiles the loops. After that, each side has one run
    training, found = fastest(lambda: step(start), 1)
    extraction, vectors = fastest(lambda: tv.extract(tv.TotalVariability(start), zeroth, first), 1)
    true_vectors, truth = _variability_in_float64(
        start.astype(float), zeroth.astype(float), first.astype(float)
    )
    with tempfile.TemporaryDirectory() as name:
        _write(Path(name))
        kaldi(
            "gmm-global-get-post --n=20 --min-post=0.025 ubm ark:feats ark:post && "
            "gmm-global-to-fgmm ubm full && "
            f"ivector-extractor-init --ivector-dim={RANK} --use-weights=false full 0.ie",
            name,
        )
        data = "ark,s,cs:feats ark,s,cs:post"
        their_training = kaldi(
            "ivector-extractor-acc-stats --num-threads=1 --update-variances=false "
            f"--compute-auxf=false 0.ie {data} acc && "
            "ivector-extractor-est --num-threads=1 0.ie acc 1.ie",
            name,
        )
        their_extraction = kaldi(
            f"ivector-extract --compute-objf-change=false 1.ie {data} ark:out", name
        )
    flops = len(features) * (COMPONENTS * RANK**2 + 2 * start.size + RANK**3 / 3)
    stage = f"Total variability iteration, 512 × 39 × 400, {len(features)} utterances"
    yield Row(
        stage,
        training,
        "Kaldi, no variance update",
        their_training,
        10,
        *error(found, truth),
        2 * flops,
    )
    yield Row(
        "i-vector extraction, the same",
        extraction,
        "Kaldi",
        their_extraction,
        10,
        *error(vectors, true_vectors),
        flops,
    )


def _variability_in_float64(loadings, zeroth, first):
    products = (loadings.transpose(0, 2, 1) @ loadings).reshape(COMPONENTS, -1)
    moments = np.linalg.inv((zeroth @ products).reshape(-1, RANK, RANK) + np.eye(RANK))
    flat = first.reshape(len(first), -1)
    means = (moments @ (flat @ loadings.reshape(-1, RANK))[..., None])[..., 0]
    moments += means[:, :, None] * means[:, None]
    weighted = (zeroth.T @ moments.reshape(len(means), -1)).reshape(-1, RANK, RANK)
    solved = np.linalg.solve(weighted, (flat.T @ means).reshape(loadings.shape).transpose(0, 2, 1))
    return means, solved.transpose(0, 2, 1) @ np.linalg.cholesky(moments.mean(axis=0))


def _write(folder):
    features, ubm = material()
    kaldi_files.write_matrices(folder / "feats", features)
    kaldi_files.write_gmm(folder / "ubm.txt", ubm)
    kaldi("gmm-global-copy ubm.txt ubm", folder)


ROWS = {"mfcc": mfcc_rows, "gmm": gmm_rows, "ivector": variability_rows}
