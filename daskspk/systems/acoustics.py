"""A front end and the universal background model on it, which together give statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

from daskspk.seeding import draw
from daskspk.settings import Params
from daskspk.stages import compensation, ubm
from daskspk.stages.batching import spread
from daskspk.stages.front_end import FrontEnd, features
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Node, total
from daskspk.systems.back_end import tasks_worth
from daskspk.systems.material import Material, Part

SECONDS_PER_GAUSSIAN = 5e-7  # of work in an E-step, for each second of speech
FRAMES_TO_START = 100  # for each Gaussian
FULL_ITERATIONS = 2


@dataclass(frozen=True)
class Acoustics:
    params: Params
    material: Material
    ubm: Node

    @classmethod
    def train(cls, params: Params, material: Material) -> Acoustics:
        components, seed = params.ubm.size, material.seed
        parts = material.training("ubm", noisy=params.multi_condition)
        frames = [_features(part.batch, material, params) for part in parts]
        seconds = sum(material.seconds(part.utterances) for part in parts)
        cost = seconds * components * SECONDS_PER_GAUSSIAN
        blocks = spread(frames, tasks_worth(cost, longest=3))  # their sums are small
        sample = sample_of(blocks, parts, max(FRAMES_TO_START * components, 20_000), seed)
        model = ubm.start_ubm(sample=sample, components=components, seed=seed)
        for _ in range(params.ubm.iterations):
            sums = total([ubm.accumulate_ubm(features=block, ubm=model) for block in blocks])
            model = ubm.estimate_ubm(sums=sums, ubm=model)
        return cls(params, material, _widened(model, blocks) if params.compensated else model)

    def features(self, batch: Batch) -> Node:
        return _features(batch, self.material, self.params)

    def statistics(self, batch: Batch) -> Node:
        params = self.params
        if not params.compensated:
            return ubm.statistics(features=self.features(batch), ubm=self.ubm)
        heard = self.material.heard(batch, params)
        return compensation.compensated_statistics(
            **heard, front=FrontEnd.of(params), ubm=self.ubm, params=params.vts
        )


def sample_of(
    blocks: Sequence[Sequence[Node]], parts: Sequence[Part], count: int, seed: int
) -> Node:
    """About `count` frames of the parts' features. Seeds follow the ids, and no setting or key."""
    seeds = [draw(seed, *part.batch.draws, part.utterances[0].id) for part in parts]
    return total(
        [
            ubm.sample_frames(features=block, seeds=own, count=count // len(blocks) + 1)
            for block, own in zip(blocks, spread(seeds, len(blocks)), strict=True)
        ]
    )


def _features(batch: Batch, material: Material, params: Params) -> Node:
    heard = material.heard(batch, params) | {"front": FrontEnd.of(params)}
    if params.compensated:
        return compensation.band_features(**heard, bands=params.vts.bands, floor=params.vts.floor)
    return features(**heard, mfcc=params.mfcc, vad=params.vad)


def _widened(diagonal: Node, blocks: Sequence[Sequence[Node]]) -> Node:
    """The same mixture with full covariances."""
    model = compensation.widen_ubm(ubm=diagonal)
    for _ in range(FULL_ITERATIONS):
        sums = [compensation.accumulate_covariances(features=block, ubm=model) for block in blocks]
        model = compensation.estimate_covariances(sums=total(sums))
    return model
