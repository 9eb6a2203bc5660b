"""A user's embedder, scored by the cosine or by PLDA."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from daskspk.arrays import Hertz
from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.plugins.checks import MAX_DIMENSIONS, checked_vector
from daskspk.plugins.code import Code
from daskspk.plugins.loading import Loaded
from daskspk.settings.plugins import Plugin, named
from daskspk.systems.audio import USERS_CODE, Audio
from daskspk.systems.dataset import Dataset
from daskspk.systems.trained import VECTORS, Trained
from daskspk.systems.vectors import VectorRecogniser

USUAL_DIMENSIONS = 256  # for estimates: the true number is not known until the embedder runs


class Embedding(VectorRecogniser):
    name = "embedding"
    implied_by = "embedder"

    embedder: Annotated[Plugin, BeforeValidator(named("embedder"))]
    scoring: Literal["plda", "cosine"] = "cosine"

    def usual_rate(self, data: Dataset) -> Hertz:
        return data.rate.embedded

    def sized(self, data: Dataset) -> Self:
        if self.scoring == "cosine":
            return super().sized(data).with_values(lda={"dimensions": self.lda.dimensions or 0})
        return super().sized(data).with_lda(data, MAX_DIMENSIONS)

    def plugins(self) -> Iterator[Plugin]:
        yield from super().plugins()
        yield self.embedder

    def train(self, data: Dataset) -> Trained:
        return self.train_scoring(Embedder(self.embedder.code), data)


@dataclass(frozen=True)
class Embedder:
    code: Code

    def __call__(self, audio: Audio) -> Node:
        return embeddings(audio=audio, code=self.code)


@stage(
    "embed",
    cost=lambda audio: (
        Cost({VECTORS: (len(audio), USUAL_DIMENSIONS)}, 0, USERS_CODE * audio.batch.seconds)
        + audio.cost(waveforms=True)
    ),
)
def embeddings(audio: Audio, code: Code) -> Values:
    vectors, plugin = [], Loaded.of(code)
    for waveform in audio.waveforms():
        vectors.append(checked_vector(code.call, plugin(waveform.copy(), audio.rate)))
        if len(vectors[-1]) != len(vectors[0]):
            raise DaskspkError(
                f"{code.call} returned {len(vectors[0])} values, then {len(vectors[-1])}; "
                "an embedder's vectors are all of one length"
            )
    return {VECTORS: np.array(vectors)}
