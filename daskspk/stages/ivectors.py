"""Total variability by distributed EM, and i-vectors."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from daskspk.arrays import Array
from daskspk.models import total_variability as tv
from daskspk.seeding import generator
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact


@lru_cache(maxsize=1)
def _load(parts: tuple[Artefact, ...]) -> tv.TotalVariability:
    """Kept between tasks: preparing the model costs as much as a hundred i-vectors."""
    return tv.TotalVariability(np.concatenate([part["loadings"] for part in parts]))


@stage("total variability", version=1)
def start_variability(shape: tuple[int, int, int], seed: int) -> Values:
    return {"loadings": tv.TotalVariability.start(shape, generator(seed, "ivector")).loadings}


@stage("total variability", version=1, stored=False)
def accumulate_variability(
    statistics: Sequence[Artefact], model: Sequence[Artefact]
) -> tv.VariabilitySums:
    return tv.accumulate(_load(tuple(model)), _blocks(statistics))


@stage("total variability", version=1, stored=False)
def take_components(sums: tv.VariabilitySums, start: int, stop: int) -> tv.VariabilitySums:
    return sums.part(slice(start, stop))


@stage("total variability", version=1)
def estimate_variability(sums: tv.VariabilitySums) -> Values:
    return {"loadings": tv.estimate(sums)}


@stage("i-vectors", version=1)
def ivectors(statistics: Artefact, model: Sequence[Artefact]) -> Values:
    orders = statistics["zeroth_order"], statistics["first_order"]
    return {"vectors": tv.extract(_load(tuple(model)), *orders)}


def _blocks(statistics: Sequence[Artefact]) -> Iterator[tuple[Array, Array]]:
    """Batches joined into blocks large enough for the matrix products to run at full speed."""
    held: list[Artefact] = []
    for batch in statistics:
        held.append(batch)
        if (
            sum(b.length("zeroth_order") for b in held) >= 0.75 * tv.BLOCK
            or batch is statistics[-1]
        ):
            zeroth, first = ([b[name] for b in held] for name in ("zeroth_order", "first_order"))
            yield np.concatenate(zeroth), np.concatenate(first)
            held = []
