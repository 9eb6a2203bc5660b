"""What a metric is, and the scored trials that it reads."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from daskspk.arrays import Array
from daskspk.metrics.bootstrap import Bootstrap
from daskspk.metrics.detection import Roc
from daskspk.settings.component import Component


@dataclass(frozen=True)
class ScoredTrials:
    """The trials of one cell, or of several that are pooled. Read `scores` and `is_target`."""

    cells: Callable[[], Iterable[Array]]  # each one's scores, read in turn to bound memory
    labels: Array  # of one cell's trials, as are the next two
    tests: Array  # each trial's test
    test_speakers: Array  # each test's speaker
    bootstrap: Bootstrap
    costs: Mapping[str, float]  # the experiment's p_target, c_miss and c_fa
    llrs: Array | None = None  # the scores after calibration, if there is one

    @cached_property
    def scores(self) -> Array:
        return np.concatenate([*self.cells()])

    @cached_property
    def is_target(self) -> Array:
        return np.tile(self.labels, len(self.scores) // len(self.labels))

    @cached_property
    def roc(self) -> Roc:
        return Roc.pooled(self._targets, (each[~self.labels] for each in self.cells()))

    @cached_property
    def drawn_roc(self) -> Roc:
        """With a row for each draw of the bootstrap."""
        return self.bootstrap.roc(self.cells(), self._targets)

    @cached_property
    def _targets(self) -> Array:
        return np.concatenate([each[self.labels] for each in self.cells()])


class Metric(Component):
    """A figure of scored trials. Give a subclass a `name`, a `title`, its settings and `__call__`.

    The first line of its docstring describes it in the cube.

    Attributes:
        title: Its heading in tables.
        unit: "%" for a fraction that tables show in percent.
        higher_is_better: Which way systems are ranked.
        pooling: How `NAME_pooled` is made: from all the noisy "trials" at once, or as the "mean" of
            the cells; or with None, not at all.
        needs: What an experiment must have for it to be computed.
        has_intervals: Whether `draws` is written. The figure must then lie between 0 and 1.
    """

    kind = "metric"
    title: ClassVar[str]
    unit: ClassVar[str] = ""
    higher_is_better: ClassVar[bool] = False
    pooling: ClassVar[Literal["trials", "mean"] | None] = "trials"
    needs: ClassVar[Literal["calibration", "every pair"] | None] = None
    has_intervals: ClassVar[bool] = False

    @property
    def meaning(self) -> str:
        return (self.__doc__ or self.title).partition("\n")[0].rstrip(".")

    @abstractmethod
    def __call__(self, trials: ScoredTrials) -> float:
        """The figure."""

    def draws(self, trials: ScoredTrials) -> Array:
        """The figure under each draw of the bootstrap over speakers."""
        raise NotImplementedError

    def attributes(self, costs: Mapping[str, float]) -> dict[str, Any]:
        """What the cube records beside it."""
        return self.model_dump()
