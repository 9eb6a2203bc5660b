"""MFCCs and the universal background model on them, which together give statistics."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.graph.batching import spread, tasks_worth
from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Node, Values, stage, total
from daskspk.models import gmm
from daskspk.seeding import generator
from daskspk.settings.section import Count, Iterations, Section
from daskspk.store import LENGTHS, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, Vad
from daskspk.systems.base import Recogniser, known, power_of_two
from daskspk.systems.dataset import Dataset
from daskspk.systems.frames import FRAMES, Mfcc, mfccs, sample_of
from daskspk.systems.mixture import (
    FIRST_ORDER,
    MEANS,
    VARIANCES,
    WEIGHTS,
    ZEROTH_ORDER,
    densities_cost,
    gmm_values,
    load_gmm,
    statistics_cost,
)
from daskspk.systems.vts import Vts, band_features, compensated_statistics, widened

# This cuts the E-step into tasks, and so fixes the rounding of its sums. It must not be refitted.
SECONDS_PER_GAUSSIAN = 5e-7  # of work in an E-step, for each second of speech

MOMENTS = Variable("moments", "component term", "float64", "partial sums of an E-step")


class Ubm(Section):
    components: Annotated[Count, Field(le=8192)] | None = None
    iterations: Iterations = 6


class UbmRecogniser(Recogniser):
    """A recogniser that works on an utterance's statistics under a UBM."""

    compensation: Literal["none", "vts"] = "none"
    vad: Vad = Vad()
    mfcc: Mfcc = Mfcc()
    vts: Vts = Vts()
    ubm: Ubm = Ubm()

    def usual_components(self, seconds: float) -> int:
        return power_of_two(seconds / 8, 8, 1024)

    def sized(self, data: Dataset) -> Self:
        seconds = data.seconds(data.background("ubm"))
        usual = self.usual_components(seconds)
        if self.compensation == "vts":  # each full covariance takes more data, and more time
            usual = power_of_two(seconds / 16, 8, 64)
        return super().sized(data).with_values(ubm={"components": self.ubm.components or usual})

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.mfcc.cepstra > self.mfcc.bands:
            yield "mfcc.cepstra cannot exceed mfcc.bands"

    def settings(self) -> dict[str, Any]:
        idle = ("mfcc.", "vad.", "map.top") if self.compensation == "vts" else ("vts.",)
        return {key: value for key, value in super().settings().items() if not key.startswith(idle)}

    def train_ubm(self, data: Dataset) -> TrainedUbm:
        components, seed = known(self.ubm.components), data.seed
        features = self.vts if self.compensation == "vts" else (self.mfcc, self.vad)
        batches = data.training("ubm", noisy=self.multi_condition)
        frames = [_features(data.audio(batch, self.front), features) for batch, _ in batches]
        cost = sum(data.seconds(own) for _, own in batches) * components * SECONDS_PER_GAUSSIAN
        blocks = spread(frames, tasks_worth(cost, longest=1))  # their sums are small
        sample = sample_of(blocks, batches, gmm.frames_to_grow(components), seed)
        model = start_ubm(sample=sample, components=components, seed=seed)
        for _ in range(self.ubm.iterations):
            sums = total([accumulate_ubm(features=block, ubm=model) for block in blocks])
            model = estimate_ubm(sums=sums, ubm=model)
        if self.compensation == "vts":
            return TrainedUbm(widened(model, blocks), features, components, 2 * self.vts.bands)
        return TrainedUbm(model, features, components, self.mfcc.width)


@dataclass(frozen=True)
class TrainedUbm:
    model: Node
    settings: Vts | tuple[Mfcc, Vad]  # of its features
    components: int
    width: int

    @property
    def compensated(self) -> bool:
        return isinstance(self.settings, Vts)

    def features(self, audio: Audio) -> Node:
        return _features(audio, self.settings)

    def statistics(self, audio: Audio) -> Node:
        if isinstance(self.settings, Vts):
            return compensated_statistics(audio=audio, ubm=self.model, params=self.settings)
        return statistics(features=self.features(audio), ubm=self.model)


def _features(audio: Audio, settings: Vts | tuple[Mfcc, Vad]) -> Node:
    if isinstance(settings, Vts):
        return band_features(audio=audio, bands=settings.bands, floor=settings.floor)
    return mfccs(audio=audio, mfcc=settings[0], vad=settings[1])


def _starting(sample: Cost, components: int) -> Cost:
    frames, width = sample[FRAMES]
    shapes = {WEIGHTS: (components,), MEANS: (components, width), VARIANCES: (components, width)}
    return Cost(shapes, sample.nbytes) + densities_cost(10 * frames, components, width)


@stage("UBM", cost=_starting)
def start_ubm(sample: Iterable[Array], components: int, seed: int) -> Values:
    frames = np.vstack(list(sample))
    if len(frames) < 2 * components:
        raise DaskspkError(
            f"{len(frames):,} frames of speech cannot train {components:,} Gaussians; "
            "lower ubm.components, or add background speech"
        )
    return gmm_values(gmm.grow(frames, components, generator(seed, "ubm")))


def _accumulating(features: Sequence[Cost], ubm: Cost) -> Cost:
    components, width = ubm[MEANS]
    sums = Cost({MOMENTS: (components, 1 + 2 * width)}, streams=True)
    return sums + densities_cost(joined(features).length(FRAMES), components, width)


@stage("UBM", stored=False, cost=_accumulating)
def accumulate_ubm(features: Sequence[Artefact], ubm: Artefact) -> gmm.GmmSums:
    model = load_gmm(ubm)
    return reduce(add, (gmm.accumulate(model, frames) for frames in arrays_of(features, FRAMES)))


@stage("UBM", cost=lambda ubm: Cost(ubm.shapes, 10 * ubm.nbytes))
def estimate_ubm(sums: gmm.GmmSums, ubm: Artefact) -> Values:
    per_frame = sums.log_likelihood / sums.moments[:, 0].sum()
    return gmm_values(gmm.estimate(sums, load_gmm(ubm))) | {"log_likelihood": per_frame}


@stage(
    "statistics",
    cost=lambda features, ubm: (
        statistics_cost(features.length(LENGTHS), ubm)
        + densities_cost(features.length(FRAMES), *ubm[MEANS])
    ),
)
def statistics(features: Artefact, ubm: Artefact) -> Values:
    model = load_gmm(ubm)
    zeroth, first = zip(*(gmm.baum_welch(model, f) for f in features.split(FRAMES)), strict=True)
    return {ZEROTH_ORDER: np.array(zeroth), FIRST_ORDER: np.array(first)}
