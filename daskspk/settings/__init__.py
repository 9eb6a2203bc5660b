"""The experiment file: what it may say, and reading it."""

from daskspk.settings.experiment import Experiment
from daskspk.settings.loading import load
from daskspk.settings.params import Params

__all__ = ["Experiment", "Params", "load"]
