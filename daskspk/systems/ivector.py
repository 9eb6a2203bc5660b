"""The i-vector system of Wang, Zhang and Tang, with total variability by distributed EM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from math import ceil, prod
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.graph.batching import shared_out, spread, tasks_worth
from daskspk.graph.cost import FLOPS, Cost, joined
from daskspk.graph.node import Node, Values, stage, total
from daskspk.models import total_variability as tv
from daskspk.models.symmetric import STACK_ENTRIES, packed_size
from daskspk.seeding import generator
from daskspk.settings.section import Count, Iterations, Section
from daskspk.store import Artefact, Variable, ahead
from daskspk.store.artefact import empty_cache
from daskspk.systems.audio import Audio
from daskspk.systems.base import known, power_of_two
from daskspk.systems.dataset import Dataset
from daskspk.systems.mixture import FIRST_ORDER, ZEROTH_ORDER
from daskspk.systems.trained import VECTORS, Trained
from daskspk.systems.ubm import TrainedUbm, UbmRecogniser
from daskspk.systems.vectors import VectorRecogniser

# These three cut EM into tasks, and so fix the rounding of its sums. They must not be refitted.
E_STEP_FLOPS = 6e10
BYTES_PER_SECOND = 1e8  # of partial sums, from one task to another
LARGEST_SUM = 2**25
MAX_LOADINGS = 2**30  # entries of the total variability's largest array

LOADINGS = Variable("loadings", "component feature factor", "float32", "total variability")
WEIGHTED = Variable("weighted", "component entry", "float32", "partial sums of an E-step")


class Ivector(Section):
    rank: Annotated[Count, Field(le=1000)] | None = None
    iterations: Iterations = 6


class Ivectors(UbmRecogniser, VectorRecogniser):
    name = "ivector"

    multi_condition: bool = True
    ivector: Ivector = Ivector()

    def usual_components(self, seconds: float) -> int:
        return power_of_two(seconds / 32, 8, 512)

    def sized(self, data: Dataset) -> Self:
        rank = self.ivector.rank or min(max(len(data.background("ivector")) // 80 * 10, 20), 400)
        sized = super().sized(data).with_values(ivector={"rank": rank})
        if known(sized.ubm.components) * rank**2 // 2 > MAX_LOADINGS:
            raise DaskspkError(
                "each task would need over 8 GB; lower ubm.components or ivector.rank"
            )
        return sized.with_lda(data, rank)

    def train(self, data: Dataset) -> Trained:
        ubm = self.train_ubm(data)
        return self.train_scoring(Extractor(ubm, self._total_variability(ubm, data)), data)

    def _total_variability(self, ubm: TrainedUbm, data: Dataset) -> list[Node]:
        """The matrix, in blocks of components, whose M-steps are tasks of their own."""
        components, width, rank = shape = ubm.components, ubm.width, known(self.ivector.rank)
        parts = data.training("ivector", noisy=self.multi_condition)
        statistics = [ubm.statistics(data.audio(part.batch, self.front)) for part in parts]
        sum_bytes = 4 * components * rank * (rank // 2 + width)
        lengths = [len(part.utterances) for part in parts]
        cost = sum(lengths) * ((sum_bytes + 2 * rank**3) / E_STEP_FLOPS + 5e-5)
        tasks = tasks_worth(cost, 0.3 + sum_bytes / BYTES_PER_SECOND, longest=10)
        blocks = [
            {"statistics": [statistics[i] for i, *_ in own], "rows": [rows for _, *rows in own]}
            for own in shared_out(lengths, tasks)
        ]
        shares = spread(range(components), ceil(sum_bytes / LARGEST_SUM))

        def share_of(sums: Node, share: Sequence[int]) -> Node:
            cut = {"start": share[0], "stop": share[-1] + 1}
            return take_components(sums=sums, **cut) if len(shares) > 1 else sums

        model = [start_variability(shape=shape, seed=data.seed)]
        for _ in range(self.ivector.iterations):
            sums = [accumulate_variability(**block, model=model) for block in blocks]
            model = [
                estimate_variability(sums=total([share_of(s, share) for s in sums], in_turn=True))
                for share in shares
            ]
        return model


@dataclass(frozen=True)
class Extractor:
    ubm: TrainedUbm
    model: Sequence[Node]

    def __call__(self, audio: Audio) -> Node:
        return ivectors(statistics=self.ubm.statistics(audio), model=self.model)


@lru_cache(maxsize=1)
def _load(parts: tuple[Artefact, ...]) -> tv.TotalVariability:
    """Kept between tasks: preparing the model costs as much as a hundred i-vectors."""
    loadings = ahead(lambda part: part.once(LOADINGS), parts, parts[0].store)
    return tv.TotalVariability(np.concatenate([*loadings]))


def _posteriors_cost(model: Sequence[Cost], utterances: int) -> Cost:
    components, width, rank = joined(model)[LOADINGS]
    working = 4 * (components + tv.BLOCK) * packed_size(rank) + 16 * STACK_ENTRIES
    seconds = utterances * ((components * rank * (rank + 2 * width) + rank**3) / FLOPS + 1e-5)
    return Cost({}, working, seconds, least=4 * components * (packed_size(rank) + width * rank))


def _accumulating(
    statistics: Sequence[Cost], rows: Sequence[tuple[int, int]], model: Sequence[Cost]
) -> Cost:
    whole, utterances = joined(model), sum(stop - start for start, stop in rows)
    components, _, rank = shape = whole[LOADINGS]
    sums = Cost({WEIGHTED: (components, packed_size(rank)), LOADINGS: shape}, streams=True)
    block = 4 * min(utterances, tv.BLOCK) * prod(statistics[0][FIRST_ORDER][1:])
    working = whole.nbytes * (len(model) > 2) + 2 * block
    own = Cost({}, working, 1.25e-9 * sums.bytes_of(WEIGHTED), least=sums.nbytes)
    return sums + own + _posteriors_cost(model, 2 * utterances)


def _extracting(statistics: Cost, model: Sequence[Cost]) -> Cost:
    count = statistics.length(FIRST_ORDER)
    return Cost({VECTORS: (count, model[0][LOADINGS][2])}) + _posteriors_cost(model, count)


@stage("total variability", cost=lambda shape: Cost({LOADINGS: shape}, 4 * prod(shape)))
def start_variability(shape: tuple[int, int, int], seed: int) -> Values:
    return {LOADINGS: tv.TotalVariability.start(shape, generator(seed, "ivector")).loadings}


@stage("total variability", stored=False, cost=_accumulating)
def accumulate_variability(
    statistics: Sequence[Artefact], rows: Sequence[tuple[int, int]], model: Sequence[Artefact]
) -> tv.VariabilitySums:
    loaded = _load(tuple(model))
    is_small = loaded.products.nbytes <= LARGEST_SUM
    # Beside a large model's arithmetic, reading again costs little, and its sums need the room.
    return tv.accumulate(loaded, _blocks(statistics, rows, cached=is_small))


@stage(
    "total variability",
    stored=False,
    cost=lambda sums, start, stop: Cost({n: (stop - start, *sums[n][1:]) for n in sums.shapes}),
)
def take_components(sums: tv.VariabilitySums, start: int, stop: int) -> tv.VariabilitySums:
    return sums.part(slice(start, stop))


@stage(
    "total variability",
    cost=lambda sums: Cost(
        {LOADINGS: sums[LOADINGS]}, sums.bytes_of(LOADINGS) + 24 * STACK_ENTRIES
    ),
)
def estimate_variability(sums: tv.VariabilitySums) -> Values:
    return {LOADINGS: tv.estimate(sums)}


@stage("i-vectors", cost=_extracting)
def ivectors(statistics: Artefact, model: Sequence[Artefact]) -> Values:
    orders = statistics[ZEROTH_ORDER], statistics[FIRST_ORDER]
    return {VECTORS: tv.extract(_load(tuple(model)), *orders)}


def _blocks(
    statistics: Sequence[Artefact], rows: Sequence[tuple[int, int]], *, cached: bool
) -> Iterator[tuple[Array, Array]]:
    """Some rows of each batch, in blocks large enough for the products to run at full speed."""
    lengths = [stop - start for start, stop in rows]
    blocks = list(shared_out(lengths, ceil(sum(lengths) / tv.BLOCK)))

    def read(piece: tuple[int, int, int]) -> tuple[Array, Array]:
        i, start, stop = piece
        batch, span = statistics[i], (rows[i][0] + start, rows[i][0] + stop)
        return batch.rows(ZEROTH_ORDER, *span), batch.rows(FIRST_ORDER, *span)

    pieces = ahead(read, chain(*blocks), statistics[0].store)
    for block in blocks:
        zeroth, first = map(np.concatenate, zip(*islice(pieces, len(block)), strict=True))
        if not cached:
            empty_cache()
        yield zeroth, first
