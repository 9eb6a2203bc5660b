"""Total variability by distributed EM, and i-vectors."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from math import ceil

import numpy as np

from daskspk.arrays import Array
from daskspk.models import total_variability as tv
from daskspk.seeding import generator
from daskspk.stages.batching import shared_out
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact, ahead


@lru_cache(maxsize=1)
def _load(parts: tuple[Artefact, ...]) -> tv.TotalVariability:
    """Kept between tasks: preparing the model costs as much as a hundred i-vectors."""
    loadings = ahead(lambda part: part.once("loadings"), parts, parts[0].store)
    return tv.TotalVariability(np.concatenate([*loadings]))


@stage("total variability")
def start_variability(shape: tuple[int, int, int], seed: int) -> Values:
    return {"loadings": tv.TotalVariability.start(shape, generator(seed, "ivector")).loadings}


@stage("total variability", stored=False)
def accumulate_variability(
    statistics: Sequence[Artefact], rows: Sequence[tuple[int, int]], model: Sequence[Artefact]
) -> tv.VariabilitySums:
    return tv.accumulate(_load(tuple(model)), _blocks(statistics, rows))


@stage("total variability", stored=False)
def take_components(sums: tv.VariabilitySums, start: int, stop: int) -> tv.VariabilitySums:
    return sums.part(slice(start, stop))


@stage("total variability")
def estimate_variability(sums: tv.VariabilitySums) -> Values:
    return {"loadings": tv.estimate(sums)}


@stage("i-vectors")
def ivectors(statistics: Artefact, model: Sequence[Artefact]) -> Values:
    orders = statistics["zeroth_order"], statistics["first_order"]
    return {"vectors": tv.extract(_load(tuple(model)), *orders)}


def _blocks(
    statistics: Sequence[Artefact], rows: Sequence[tuple[int, int]]
) -> Iterator[tuple[Array, Array]]:
    """Some rows of each batch, in blocks large enough for the products to run at full speed."""
    lengths = [stop - start for start, stop in rows]
    blocks = list(shared_out(lengths, ceil(sum(lengths) / tv.BLOCK)))

    def read(piece: tuple[int, int, int]) -> tuple[Array, Array]:
        i, start, stop = piece
        batch, span = statistics[i], (rows[i][0] + start, rows[i][0] + stop)
        return batch.rows("zeroth_order", *span), batch.rows("first_order", *span)

    pieces = ahead(read, chain(*blocks), statistics[0].store)
    for block in blocks:
        zeroth, first = map(np.concatenate, zip(*islice(pieces, len(block)), strict=True))
        yield zeroth, first
