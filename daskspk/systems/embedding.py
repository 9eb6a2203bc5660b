"""A pretrained network or a user's embedder, with the field's usual back end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, InstanceOf, SerializeAsAny

from daskspk.arrays import Array, Hertz, Seconds, unit_rows
from daskspk.errors import DaskspkError
from daskspk.graph.cost import FLOPS, Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.graph.utterance import UTTERANCE
from daskspk.networks import Network
from daskspk.networks.running import windows
from daskspk.plugins.checks import MAX_DIMENSIONS, checked_vector
from daskspk.plugins.code import Code
from daskspk.plugins.loading import Loaded
from daskspk.settings.plugins import EmbedderPlugin, Plugin
from daskspk.settings.section import Section
from daskspk.systems.audio import USERS_CODE, Audio
from daskspk.systems.dataset import Dataset
from daskspk.systems.named_models import plugin_or_network
from daskspk.systems.trained import VECTORS
from daskspk.systems.vector_calibration import train_quality
from daskspk.systems.vector_scores import VectorScorer
from daskspk.systems.vector_stages import DURATIONS, TrainedVectors
from daskspk.systems.vectors import VectorRecogniser, mean_of

USUAL_DIMENSIONS = 256  # for estimates: the true number is not known until the embedder runs
FRAMES_PER_SECOND = 50  # in which a network uses each weight once, for estimates
SAME = 0.9999  # the least cosine between an utterance's embeddings alone and in a batch


class Embedding(VectorRecogniser):
    name = "embedding"
    implied_by = "embedder"

    embedder: Annotated[
        SerializeAsAny[InstanceOf[Section]], BeforeValidator(plugin_or_network("embedder"))
    ]
    scoring: Literal["plda", "cosine"] = "cosine"
    subtract_mean: bool = False
    speaker_means: bool = False
    calibration: Literal["none", "quality"] = "none"

    @property
    def is_calibrated(self) -> bool:
        return self.calibration != "none"

    def usual_rate(self, data: Dataset) -> Hertz:
        return self.embedder.rate if isinstance(self.embedder, Network) else data.rate.embedded

    def sized(self, data: Dataset) -> Self:
        return super().sized(data).with_optional_lda(data, MAX_DIMENSIONS)

    def plugins(self) -> Iterator[Plugin]:
        yield from super().plugins()
        if isinstance(self.embedder, Plugin):
            yield self.embedder

    def settings(self) -> dict[str, Any]:
        found = super().settings()
        return found | {"embedder": {k: v for k, v in found["embedder"].items() if v is not None}}

    def train(self, data: Dataset) -> TrainedVectors:
        own = self.embedder
        if isinstance(own, EmbedderPlugin):
            embed: Embedder | NetworkEmbedder = Embedder(own.code, own.batch, own.window)
        else:
            assert isinstance(own, Network)
            embed = NetworkEmbedder(own.pinned())
        mean = None
        if self.subtract_mean:
            mean = mean_of(embed, data, self.front, noisy=self.multi_condition)
        return replace(self.train_scoring(embed, data, mean), measures=self.is_calibrated)

    def scorer(self, data: Dataset) -> VectorScorer:
        def uncalibrated(data: Dataset) -> VectorScorer:
            trained = self.train(data)
            return VectorScorer.of(trained, self.front, self.norm, data, means=self.speaker_means)

        if not self.is_calibrated:
            return uncalibrated(data)
        return replace(uncalibrated(data), calibration=train_quality(uncalibrated, data))


@dataclass(frozen=True)
class Embedder:
    code: Code
    batch: int | None = None
    window: Seconds | None = None

    def __call__(self, audio: Audio) -> Node:
        return embeddings(audio=audio, code=self.code, batch=self.batch, window=self.window)


@dataclass(frozen=True)
class NetworkEmbedder:
    network: Network

    def __call__(self, audio: Audio) -> Node:
        return network_embeddings(audio=audio, network=self.network)


def _embedding(audio: Audio, seconds: float, working: float = 0) -> Cost:
    """`seconds` of work for each second of audio, all of which is held at once."""
    held = 4 * audio.batch.seconds * audio.rate
    own = Cost({VECTORS: (len(audio), USUAL_DIMENSIONS)}, held + working)
    return own + Cost(seconds=seconds * audio.batch.seconds) + audio.cost(waveforms=True)


def _network_cost(audio: Audio, network: Network) -> Cost:
    weights = network.files.size
    activations = 1e7 * min(audio.batch.longest, network.window or 0)
    own = _embedding(audio, weights / 2 * FRAMES_PER_SECOND / FLOPS, network.memory + activations)
    return own + Cost(least=network.memory)


@stage("embed", cost=_network_cost)
def network_embeddings(audio: Audio, network: Network) -> Values:
    waveforms = list(audio.waveforms())
    UTTERANCE.set("")
    vectors = []
    for clip, vector in zip(audio.batch.clips, network.embed(waveforms, audio.rate), strict=True):
        UTTERANCE.set(clip.id)
        vectors.append(checked_vector(network.model, vector))
    return {VECTORS: np.array(vectors), DURATIONS: [len(each) / audio.rate for each in waveforms]}


@stage("embed", cost=lambda audio: _embedding(audio, USERS_CODE))
def embeddings(audio: Audio, code: Code, batch: int | None, window: Seconds | None) -> Values:
    waveforms, plugin, rate = list(audio.waveforms()), Loaded.of(code), audio.rate
    pieces = [
        (owner, piece)
        for owner, waveform in enumerate(waveforms)
        for piece in windows(waveform, round(window * rate) if window else len(waveform))
    ]
    if batch:  # so that little padding is needed
        pieces.sort(key=lambda each: len(each[1]))
    vectors: list[list[Array]] = [[] for _ in waveforms]
    width, checked = 0, False
    for some in batched(pieces, batch or 1, strict=False):
        owners, given = zip(*some, strict=True)
        UTTERANCE.set(audio.batch.clips[owners[0]].id)
        rows = _rows(plugin, given, rate) if batch else [plugin(given[0].copy(), rate)]
        for owner, row in zip(owners, rows, strict=True):
            if len(owners) > 1:
                UTTERANCE.set(audio.batch.clips[owner].id)
            vectors[owner].append(vector := checked_vector(code.call, row))
            if len(vector) != (width := width or len(vector)):
                raise DaskspkError(
                    f"{code.call} returned {width} values, then {len(vector)}; "
                    "an embedder's vectors are all of one length"
                )
        if not checked and len(given[0]) < len(given[-1]):
            _check_alone(plugin, given[0], rate, rows[0])
            checked = True
    means = [np.mean(own, axis=0) for own in vectors]
    return {VECTORS: np.array(means), DURATIONS: [len(each) / rate for each in waveforms]}


def _rows(plugin: Loaded, waveforms: Iterable[Array], rate: Hertz) -> list[Any]:
    given = [waveform.copy() for waveform in waveforms]
    count, returned = len(given), plugin(given, rate)
    if not hasattr(returned, "__len__") or len(returned) != count:
        raise DaskspkError(
            f"{plugin.code.call} got a list of {count} waveforms, and must return a vector for each"
        )
    return list(returned)


def _check_alone(plugin: Loaded, waveform: Array, rate: Hertz, in_batch: Any) -> None:
    name, alone = plugin.code.call, _rows(plugin, [waveform], rate)[0]
    first, second = unit_rows(np.array([checked_vector(name, row) for row in (alone, in_batch)]))
    if (cosine := first @ second) < SAME:
        raise DaskspkError(
            f"{name} gives an utterance another vector in a batch than alone (cosine "
            f"{cosine:.4f}), so scores would depend on the other files; mask its padding, or set "
            "batch = 1"
        )
