"""The systems that rest on a universal background model: GMM-UBM and GMM-SVM."""

from dataclasses import dataclass

from daskspk.corpus.manifest import by_speaker
from daskspk.corpus.protocol import numbered
from daskspk.seeding import shuffled
from daskspk.settings import Params
from daskspk.stages import svm, ubm
from daskspk.stages.batching import spread
from daskspk.stages.front_end import FrontEnd, features
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Node, total
from daskspk.systems.back_end import BackEnd, in_turns, tasks_worth
from daskspk.systems.material import Group, Material

SECONDS_PER_GAUSSIAN = 5e-7  # of work in an E-step, for each second of speech
FRAMES_TO_START = 100  # for each Gaussian


@dataclass(frozen=True)
class Acoustics:
    """A front end, and the UBM trained on it."""

    params: Params
    material: Material
    ubm: Node

    @classmethod
    def train(cls, params: Params, material: Material) -> "Acoustics":
        components, seed = params.ubm.size, material.seed
        parts = material.training("ubm", noisy=params.multi_condition)
        frames = [_features(part.batch, material, params) for part in parts]
        seconds = sum(material.seconds(part.utterances) for part in parts)
        blocks = spread(frames, tasks_worth(seconds * components * SECONDS_PER_GAUSSIAN))
        count = max(FRAMES_TO_START * components, 20_000) // len(blocks) + 1
        sample = total([ubm.sample_frames(features=b, count=count, seed=seed) for b in blocks])
        model = ubm.start_ubm(sample=sample, components=components, seed=seed)
        for _ in range(params.ubm.iterations):
            sums = total([ubm.accumulate_ubm(features=block, ubm=model) for block in blocks])
            model = ubm.estimate_ubm(sums=sums, ubm=model)
        return cls(params, material, model)

    def features(self, batch: Batch) -> Node:
        return _features(batch, self.material, self.params)

    def statistics(self, batch: Batch) -> Node:
        return ubm.statistics(features=self.features(batch), ubm=self.ubm)


def gmm_ubm(params: Params, material: Material) -> BackEnd:
    """MAP-adapted means, scored by their likelihood ratio against the UBM."""
    acoustics = Acoustics.train(params, material)
    return BackEnd(
        enrol=lambda group: ubm.adapt_models(
            statistics=acoustics.statistics(group.batch),
            owners=group.owners,
            relevance=params.map.relevance,
        ),
        score=lambda batch, models, pairs: ubm.score_mixtures(
            features=acoustics.features(batch),
            ubm=acoustics.ubm,
            models=models,
            pairs=pairs,
            top=params.map.top,
        ),
        model_bytes=4 * params.ubm.size * params.mfcc.width,
    )


def gmm_svm(params: Params, material: Material) -> BackEnd:
    """A linear SVM for each speaker, on the supervectors of single utterances."""
    acoustics = Acoustics.train(params, material)
    shared = {"ubm": acoustics.ubm, "relevance": params.svm.relevance}
    speakers = by_speaker(material.background("cohort"))
    order = shuffled(speakers, material.seed, "svm")
    others = in_turns([speakers[name] for name in order], params.svm.impostors)
    statistics = [acoustics.statistics(part.batch) for part in material.parts(others)]
    impostors = svm.svm_impostors(statistics=statistics, **shared)

    def enrol(group: Group) -> Node:
        own, theirs = numbered(group.models, others)
        return svm.train_machines(
            statistics=acoustics.statistics(group.batch),
            owners=group.owners,
            impostors=impostors,
            barred=own[:, None] == theirs,
            cost=params.svm.cost,
            **shared,
        )

    return BackEnd(
        enrol=enrol,
        score=lambda batch, models, pairs: svm.score_machines(
            statistics=acoustics.statistics(batch), models=models, pairs=pairs, **shared
        ),
        model_bytes=4 * params.ubm.size * params.mfcc.width,
    )


def _features(batch: Batch, material: Material, params: Params) -> Node:
    heard = material.heard(batch, params)
    return features(**heard, front=FrontEnd.of(params), mfcc=params.mfcc, vad=params.vad)
