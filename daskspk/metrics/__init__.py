"""Error rates of scored trials. A higher score says "same speaker" more strongly."""

from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.calibration import actual_dcf, cllr
from daskspk.metrics.detection import Roc, eer, eer_rocch, min_cllr, min_dcf
from daskspk.metrics.identification import accuracy

__all__ = [
    "Metric",
    "Roc",
    "ScoredTrials",
    "accuracy",
    "actual_dcf",
    "cllr",
    "eer",
    "eer_rocch",
    "min_cllr",
    "min_dcf",
]
