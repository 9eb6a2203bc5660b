"""From any system, plain or fused, to its scores."""

from collections.abc import Callable, Sequence
from itertools import chain

from daskspk.corpus.protocol import Trials, numbered
from daskspk.settings import Params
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
CALIBRATION_COPIES = 3
CALIBRATION_RIDGE = 0.01


def scored(system: System, material: Material, hearings: Sequence[Hearing]) -> list[list[Node]]:
    """For each hearing, the scores of each batch of tests. The system's sizes must be set."""
    params = system.params
    if not system.members:
        back_end = BACK_ENDS[params.back_end](params, material)
        return list(scores(back_end, params.norm, material, hearings))
    own, named = params.fusion, material.experiment.noise.train
    material = material if named else material.with_own_noise()
    rehearsals = material.practice.rehearsals(own.copies)
    if named:  # a few recordings may hold no bursts, or nothing else
        rehearsals += material.practice.with_own_noise().rehearsals(own.copies // 2)[1:]
    model = _regression(system.members, material, rehearsals, own.ridge, own.side_information)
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
    hearings = material.practice.rehearsals(CALIBRATION_COPIES)
    return _regression([system], material, hearings, CALIBRATION_RIDGE, False)


def listed(folds: Sequence[Trials]) -> Node:
    sides = [side for each in folds for side in (each.tests, each.models)]
    numbers, names = numbered(*sides), sorted({item.speaker for side in sides for item in side})
    labels = zip(numbers[::2], numbers[1::2], (each.pairs for each in folds), strict=True)
    return trial_list(folds=[Labels(*fold) for fold in labels], speakers=names)


def _regression(
    members: Sequence[System],
    material: Material,
    hearings: Sequence[Hearing],
    ridge: float,
    sides: bool,
) -> Node:
    """Trained on the development trials, as heard in `hearings`."""
    practice = material.practice
    batches = [part.batch for hearing in hearings for part in hearing.parts]
    return fusion.train_fusion(
        scores=[node for m in members for node in chain(*scored(m, practice, hearings))],
        members=len(members),
        quality=[fusion.measure_quality(batch=batch) for batch in batches if sides],
        trials=listed([practice.protocol.trials]),
        ridge=ridge,
    )
