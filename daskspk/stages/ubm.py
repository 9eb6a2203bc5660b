"""The universal background model, its statistics, and speakers adapted from it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.errors import DaskspkError
from daskspk.models import gmm
from daskspk.seeding import generator
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import score_blocks, sum_by_owner
from daskspk.store import Artefact, arrays_of


def load_gmm(artefact: Artefact) -> gmm.Gmm:
    return gmm.Gmm(artefact["weights"], artefact["means"], artefact["variances"])


@stage("UBM", stored=False)
def sample_frames(features: Sequence[Artefact], seeds: Sequence[int], count: int) -> list[Array]:
    """About `count` frames, drawn evenly, with a seed for each batch. Lists add up by joining."""
    share = count / sum(lengths.sum() for lengths in arrays_of(features, "lengths"))
    batches = zip(seeds, arrays_of(features, "frames"), strict=True)
    return [_thinned(frames, share, generator(seed)) for seed, frames in batches]


@stage("UBM")
def start_ubm(sample: Iterable[Array], components: int, seed: int) -> Values:
    frames = np.vstack(list(sample))
    if len(frames) < 2 * components:
        raise DaskspkError(
            f"{len(frames):,} frames of speech cannot train {components:,} Gaussians; "
            "lower ubm.components, or add background speech"
        )
    return _values(gmm.grow(frames, components, generator(seed, "ubm")))


@stage("UBM", stored=False)
def accumulate_ubm(features: Sequence[Artefact], ubm: Artefact) -> gmm.GmmSums:
    model = load_gmm(ubm)
    return reduce(add, (gmm.accumulate(model, frames) for frames in arrays_of(features, "frames")))


@stage("UBM")
def estimate_ubm(sums: gmm.GmmSums, ubm: Artefact) -> Values:
    per_frame = sums.log_likelihood / sums.moments[:, 0].sum()
    return _values(gmm.estimate(sums, load_gmm(ubm))) | {"log_likelihood": per_frame}


@stage("statistics")
def statistics(features: Artefact, ubm: Artefact) -> Values:
    model = load_gmm(ubm)
    zeroth, first = zip(*(gmm.baum_welch(model, f) for f in features.split("frames")), strict=True)
    return {"zeroth_order": np.array(zeroth), "first_order": np.array(first)}


@stage("enrol")
def adapt_models(statistics: Artefact, owners: Array, relevance: float) -> Values:
    zeroth, first = (sum_by_owner(statistics[n], owners) for n in ("zeroth_order", "first_order"))
    return {"shifts": gmm.adapt(zeroth, first, relevance)}


@stage("score")
def score_mixtures(
    features: Artefact, ubm: Artefact, models: Sequence[Artefact], pairs: Pairs | None, top: int
) -> Values:
    background, tests = load_gmm(ubm), features.split("frames")
    best = [gmm.top_components(background, frames, top) for frames in tests]

    def score(shifts: Array, wanted: Array) -> Array:
        packed, scores = gmm.pack(shifts), np.zeros(wanted.shape)
        for i, row in enumerate(wanted):
            if row.any():
                chosen = packed if row.all() else np.ascontiguousarray(packed[:, :, row])
                scores[i, row] = gmm.score(background, chosen, tests[i], best[i])
        return scores

    return score_blocks(score, models, "shifts", len(tests), pairs)


def _thinned(frames: Array, share: float, random: np.random.Generator) -> Array:
    kept: Array = frames[random.random(len(frames)) < share]
    return kept


def _values(model: gmm.Gmm) -> Values:
    return {"weights": model.weights, "means": model.means, "variances": model.variances}
