"""The systems that rest on a universal background model: GMM-UBM and GMM-SVM."""

from collections.abc import Sequence

from daskspk.corpus.manifest import by_speaker
from daskspk.corpus.protocol import Pairs, numbered
from daskspk.seeding import shuffled
from daskspk.settings import Params
from daskspk.stages import svm, ubm
from daskspk.stages.compensation import score_compensated
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Node
from daskspk.systems.acoustics import Acoustics
from daskspk.systems.back_end import BackEnd, in_turns
from daskspk.systems.material import Group, Material


def gmm_ubm(params: Params, material: Material) -> BackEnd:
    """MAP-adapted means, scored by their likelihood ratio against the UBM."""
    acoustics = Acoustics.train(params, material)

    def score(batch: Batch, models: Sequence[Node], pairs: Pairs | None) -> Node:
        trials = {"models": models, "pairs": pairs}
        if params.compensated:
            return score_compensated(statistics=acoustics.statistics(batch), **trials)
        features = acoustics.features(batch)
        return ubm.score_mixtures(
            features=features, ubm=acoustics.ubm, top=params.map.top, **trials
        )

    return BackEnd(
        enrol=lambda group: ubm.adapt_models(
            statistics=acoustics.statistics(group.batch),
            owners=group.owners,
            relevance=params.map.relevance,
        ),
        score=score,
        model_bytes=4 * params.ubm.size * params.width,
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
        model_bytes=4 * params.ubm.size * params.width,
    )
