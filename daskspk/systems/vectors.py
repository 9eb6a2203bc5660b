"""Back ends for one vector an utterance: their settings, and training the mean, LDA and PLDA."""

from collections.abc import Callable
from typing import Any, Literal, Self

from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.models import plda as kernels
from daskspk.settings.section import Iterations, Section, Share, Whole
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.base import Recogniser
from daskspk.systems.dataset import Dataset, Scorer
from daskspk.systems.vector_scores import VectorScorer
from daskspk.systems.vector_stages import (
    BETWEEN,
    CENTRE,
    DIRECTIONS,
    SUMS,
    TrainedVectors,
    speaker_sums,
)

LDA_DIMENSIONS = 200


class Lda(Section):
    dimensions: Whole | None = None
    smoothing: Share = 0.1


class Plda(Section):
    iterations: Iterations = 10
    smoothing: Share = 0.3


class VectorRecogniser(Recogniser):
    """A recogniser that makes one vector of each utterance. `train_scoring` does the rest."""

    lda: Lda = Lda()
    scoring: Literal["plda", "cosine"] = "plda"
    plda: Plda = Plda()

    def settings(self) -> dict[str, Any]:
        idle = ("plda.",) if self.scoring == "cosine" else ()
        return {key: value for key, value in super().settings().items() if not key.startswith(idle)}

    def with_lda(self, data: Dataset, width: int) -> Self:
        """With LDA's dimensions set, for vectors of that width."""
        if (dimensions := self.lda.dimensions) is None:
            # Fewer speakers cannot say which directions to drop.
            speakers = len({u.speaker for u in data.background("plda")})
            dimensions = LDA_DIMENSIONS if speakers > LDA_DIMENSIONS else width
        return self.with_values(lda={"dimensions": min(dimensions, width)})

    def with_optional_lda(self, data: Dataset, width: int) -> Self:
        """As `with_lda`, but the cosine gets none unless the settings ask for it."""
        if self.scoring == "cosine":
            return self.with_values(lda={"dimensions": self.lda.dimensions or 0})
        return self.with_lda(data, width)

    def train_scoring(
        self, embed: Callable[[Audio], Node], data: Dataset, mean: Node | None = None
    ) -> TrainedVectors:
        """`embed` gives a node of `VECTORS`. `mean` is taken from them before all else."""
        if not self.lda.dimensions and self.scoring == "cosine":
            return TrainedVectors(embed, None, None, mean)
        background = data.background("plda")
        if not 1 < len({u.speaker for u in background}) < len(background):
            raise DaskspkError(
                "LDA and PLDA need two or more background speakers, some with several utterances; "
                'add to corpus.background, or set scoring = "cosine" and lda.dimensions = 0'
            )
        batches = data.training("plda", noisy=self.multi_condition)
        vectors = [embed(data.audio(batch, self.front)) for batch, _ in batches]

        def sums(lda: Node | None) -> Node:
            return speaker_sums(vectors, batches, mean, lda)

        lda = estimate_lda(sums=sums(None), **dict(self.lda)) if self.lda.dimensions else None
        plda = estimate_plda(sums=sums(lda), **dict(self.plda)) if self.scoring == "plda" else None
        return TrainedVectors(embed, lda, plda, mean)

    def scorer(self, data: Dataset) -> Scorer:
        if isinstance(trained := self.train(data), TrainedVectors):
            return VectorScorer.of(trained, self.front, self.norm, data)
        return super().scorer(data)


def mean_of(embed: Callable[[Audio], Node], data: Dataset, front: FrontEnd, *, noisy: bool) -> Node:
    """The mean of the background's vectors."""
    batches = data.training("plda", noisy=noisy)
    vectors = [embed(data.audio(batch, front)) for batch, _ in batches]
    return estimate_mean(sums=speaker_sums(vectors, batches, raw=True))


def _lda_cost(sums: Cost, dimensions: int) -> Cost:
    width = sums[SUMS][1]
    return Cost({CENTRE: (width,), DIRECTIONS: (min(dimensions, width), width)}, 12 * sums.nbytes)


@stage("LDA, PLDA", cost=lambda sums: Cost({CENTRE: sums[SUMS][1:]}))
def estimate_mean(sums: kernels.SpeakerSums) -> Values:
    return {CENTRE: sums.sums.sum(axis=0) / sums.counts.sum()}


@stage("LDA, PLDA", cost=_lda_cost)
def estimate_lda(sums: kernels.SpeakerSums, dimensions: int, smoothing: float) -> Values:
    lda = kernels.train_lda(sums, dimensions, smoothing)
    return {CENTRE: lda.centre, DIRECTIONS: lda.directions}


@stage(
    "LDA, PLDA", cost=lambda sums: _lda_cost(sums, sums[SUMS][1]) + Cost({BETWEEN: sums[SUMS][1:]})
)
def estimate_plda(sums: kernels.SpeakerSums, iterations: int, smoothing: float) -> Values:
    plda = kernels.train_plda(sums, iterations, smoothing)
    return {CENTRE: plda.centre, DIRECTIONS: plda.directions, BETWEEN: plda.between}
