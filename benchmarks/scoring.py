"""Scoring and metrics, against SIDEKIT, Kaldi and llreval."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import acoustic, kaldi_files
from benchmarks.acoustic import error
from benchmarks.peers import fastest
from benchmarks.timing import Row, kaldi, peer
from daskspk.metrics import Roc, cllr, eer
from daskspk.models import gmm, plda
from daskspk.systems.gmm_ubm import Map

MODELS, RANK, SIDE = 10, 200, 2236


def mixture_rows():
    """Timed on a few speakers. Their trials are too few to show a tenth of a point of EER."""
    ours, theirs, _, frames = _mixture_trials(MODELS, repeats=3)
    moved = _mixture_trials(None, repeats=1)[2]
    stage = f"GMM-UBM scoring, {MODELS} models, {len(frames):,} frames"
    quality = f"EER {moved:+.2f} points, on more speakers", abs(moved) <= 0.1
    yield Row(stage, ours, "SIDEKIT", theirs, 5, *quality, 4 * frames.size * acoustic.COMPONENTS)


def _mixture_trials(models, repeats):
    """Both sides' times, our EER less that of scoring on every component, and the test frames."""
    features, ubm = acoustic.material()
    enrolled, tests, owners, first = [], [], [], 0
    for number, speech in enumerate(acoustic.speech.speakers()[:models]):
        if len(own := features[first : first + len(speech)]) < len(speech):
            break
        enrolled.append(np.vstack(own[: len(own) // 2]))
        tests += own[len(own) // 2 :]
        owners, first = owners + [number] * (len(tests) - len(owners)), first + len(own)
    orders = zip(*(gmm.baum_welch(ubm, frames) for frames in enrolled), strict=True)
    shifts, top = gmm.adapt(*map(np.array, orders), 8), Map().top

    def score():
        packed = gmm.pack(shifts)
        return np.array([gmm.score(ubm, packed, f, gmm.top_components(ubm, f, top)) for f in tests])

    ours, found = fastest(score, repeats)
    theirs, reference = peer(
        "gmm_scores",
        frames=np.vstack(tests),
        ends=np.cumsum([len(frames) for frames in tests])[:-1],
        adapted=ubm.means + shifts / ubm.scales,
        repeats=repeats,
        **{name: getattr(ubm, name) for name in ("weights", "means", "variances")},
    )
    labels = np.array(owners)[:, None] == np.arange(len(enrolled))
    return ours, theirs, 100 * (eer(found, labels) - eer(reference, labels)), np.vstack(tests)


def plda_rows():
    random, speakers = np.random.default_rng(0), np.arange(10_000) // 10
    mixing = random.normal(0, RANK**-0.5, (RANK, RANK)) + np.eye(RANK) * 2
    voices = random.normal(size=(1000, RANK)) * np.linspace(0.3, 2, RANK)
    vectors = np.float32((voices[speakers] + random.normal(size=(10_000, RANK))) @ mixing)
    ours, model = fastest(lambda: plda.train_plda(plda.accumulate(vectors, speakers, 1000), 10, 0))
    with tempfile.TemporaryDirectory() as name:
        kaldi_files.write_vectors(Path(name, "vectors"), vectors)
        lines = (f"s{s} " + " ".join(f"u{10 * s + i:06d}" for i in range(10)) for s in range(1000))
        Path(name, "spk2utt").write_text("\n".join(lines) + "\n")
        command = "ivector-compute-plda ark:spk2utt ark,s,cs:vectors plda"
        theirs = fastest(lambda: kaldi(command, name))[0]
        kaldi("ivector-copy-plda --binary=false plda plda.txt", name)
        between = np.fromstring(
            Path(name, "plda.txt").read_text().split("[")[-1].split("]")[0], sep=" "
        )
    quality = error(model.between[::-1], between, "Kaldi's")
    yield Row("PLDA training, 10,000 × 200", ours, "Kaldi", theirs, 2, *quality)

    enrolled, tests = vectors[:SIDE], vectors[-SIDE:]
    ours, found = fastest(lambda: model.score(tests, model.enrol(enrolled, np.ones(SIDE))))
    back = np.linalg.inv(model.directions)
    parts = {"mu": model.centre, "F": back * np.sqrt(model.between), "Sigma": back @ back.T}
    theirs, reference = peer("plda_scores", enrolled=enrolled, tests=tests, **parts)
    yield Row(
        "PLDA scoring, 5M trials",
        ours,
        "SIDEKIT",
        theirs,
        2,
        *error(found, reference.T, "SIDEKIT's"),
        2 * RANK * SIDE**2,
    )


def metric_rows():
    random = np.random.default_rng(0)
    labels = random.random(5_000_000) < 0.01
    scores = random.normal(4.0 * labels - 2, 2)

    def figures():
        roc = Roc.of(scores, labels)
        return roc.hull.eer(), cllr(scores, labels), roc.min_cllr(), roc.min_dcf(0.01, 10, 1)

    ours, found = fastest(figures)
    theirs, reference = peer("figures", scores=scores, labels=labels)
    gap = np.abs(found[:3] - reference).max()
    stage = "EER, minDCF, Cllr and minCllr, 5M trials"
    yield Row(stage, ours, "llreval, no minDCF", theirs, 3, f"within {gap:.0e}", gap < 1e-6)


ROWS = {"gmm-scoring": mixture_rows, "plda": plda_rows, "metrics": metric_rows}
