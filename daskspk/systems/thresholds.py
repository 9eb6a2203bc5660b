"""A system's thresholds, from the development trials on which a calibration learns."""

from daskspk.graph.node import Node
from daskspk.results.thresholds import set_thresholds
from daskspk.results.trials import listed
from daskspk.systems.base import BackEnd
from daskspk.systems.dataset import Dataset
from daskspk.systems.fusion import CALIBRATION, Fused, Fusion, train_regression


def thresholds_of(back_end: BackEnd, data: Dataset) -> Node:
    """For each of `metrics.false_alarm`."""
    folds = []
    for fold in data.development:
        if isinstance(back_end, Fusion):  # its own weights, so that the scale is its own
            members, params = list(back_end.back_ends.values()), back_end.fusion
            weights = train_regression(members, data, params)
            fused = Fused([m.scorer(fold) for m in members], weights, params.side_information)
            folds.append(fused.scores(fold, fold.in_training_noise(params.copies, varied=True)))
        else:
            sets = fold.in_training_noise(CALIBRATION.copies, varied=False)
            folds.append(back_end.scorer(fold).scores(fold, sets))
    return set_thresholds(
        scores=[node for one_set in zip(*folds, strict=True) for own in one_set for node in own],
        trials=listed([fold.protocol.trials for fold in data.development]),
        rates=data.experiment.metrics.false_alarm,
    )
