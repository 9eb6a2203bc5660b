"""Error rates of scored trials. A higher score says "same speaker" more strongly."""

from daskspk.metrics.detection import Roc, eer, min_dcf
from daskspk.metrics.identification import accuracy

__all__ = ["Roc", "accuracy", "eer", "min_dcf"]
