"""From any system, plain or fused, to its scores."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from daskspk.corpus.development import crosses_recordings
from daskspk.corpus.protocol import Trials, numbered
from daskspk.settings import Params
from daskspk.settings.params import Fusion
from daskspk.stages import fusion
from daskspk.stages.node import Node
from daskspk.stages.trials import Labels, trial_list
from daskspk.systems.back_end import BackEnd, scores
from daskspk.systems.catalogue import System
from daskspk.systems.embeddings import embedding
from daskspk.systems.ivectors import ivector
from daskspk.systems.matching import exemplar, pitch_overlap
from daskspk.systems.material import Hearing, Material
from daskspk.systems.mixtures import gmm_svm, gmm_ubm
from daskspk.systems.sparse import sparse

BACK_ENDS: dict[str, Callable[[Params, Material], BackEnd]] = {
    "gmm-ubm": gmm_ubm,
    "gmm-svm": gmm_svm,
    "ivector": ivector,
    "sparse": sparse,
    "exemplar": exemplar,
    "pitch": pitch_overlap,
    "embedding": embedding,
}
CALIBRATION = Fusion(side_information=False, ridge=1.5, copies=3)


def scored(system: System, material: Material, hearings: Sequence[Hearing]) -> list[list[Node]]:
    """For each hearing, the scores of each batch of tests. The system's sizes must be set."""
    params = system.params
    if not system.members:
        back_end = BACK_ENDS[params.back_end](params, material)
        return list(scores(back_end, params.norm, material, hearings))
    own = params.fusion
    model = _regression(system.members, material, own)
    members = [scored(member, material, hearings) for member in system.members]
    return [
        [
            fusion.fuse(
                scores=nodes,
                quality=fusion.measure_quality(batch=part.batch) if own.side_information else None,
                pairs=pairs,
                model=model,
            )
            for part, pairs, *nodes in zip(heard.parts, material.pairs, *each, strict=True)
        ]
        for heard, *each in zip(hearings, *members, strict=True)
    ]


def calibration(system: System, material: Material) -> Node:
    """The linear map from a system's scores to log-likelihood ratios."""
    return _regression([system], material, CALIBRATION)


def listed(folds: Sequence[Trials]) -> Node:
    sides = [side for each in folds for side in (each.tests, each.models)]
    numbers, names = numbered(*sides), sorted({item.speaker for side in sides for item in side})
    labels = zip(numbers[::2], numbers[1::2], (each.pairs for each in folds), strict=True)
    return trial_list(folds=[Labels(*fold) for fold in labels], speakers=names)


def _regression(members: Sequence[System], material: Material, params: Fusion) -> Node:
    """Trained on the development trials, clean and in noise."""
    folds = [(fold, _hearings(fold, params.copies)) for fold in material.development]

    def by_hearing(each_fold: Iterable[Sequence[Sequence[Node]]]) -> list[Node]:
        return [node for hearing in zip(*each_fold, strict=True) for node in chain(*hearing)]

    quality = (
        [[fusion.measure_quality(batch=part.batch) for part in each.parts] for each in hearings]
        for _, hearings in folds
    )
    trials = [fold.protocol.trials for fold in material.development]
    crossing = crosses_recordings(material.protocol.trials)
    return fusion.train_fusion(
        scores=[n for m in members for n in by_hearing(scored(m, *fold) for fold in folds)],
        members=len(members),
        quality=by_hearing(quality) if params.side_information else [],
        trials=listed(trials),
        easier=np.concatenate([each.within_recording & crossing for each in trials]),
        ridge=params.ridge,
    )


def _hearings(fold: Material, copies: int) -> list[Hearing]:
    """Only the development audio gets the built-in noise: members train as they do alone."""
    if not fold.experiment.noise.train:
        return fold.with_own_noise().rehearsals(copies)
    # A few recordings may hold no bursts, or nothing else.
    return fold.rehearsals(copies) + fold.with_own_noise().rehearsals(copies // 2)[1:]
