"""The experiment file: what it may say, and reading it."""

from daskspk.settings.experiment import Experiment
from daskspk.settings.loading import load

__all__ = ["Experiment", "load"]
