"""The sample rates of an experiment. Unless it sets one, they follow its corpora."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from daskspk.arrays import Hertz
from daskspk.corpus.clips import NARROWBAND, WIDEBAND
from daskspk.settings import Experiment


@dataclass(frozen=True)
class Rates:
    corpus: Hertz  # that the evaluated speech really fills
    audio: Hertz  # at which it is decoded and mixed
    trained: Hertz  # of the built-in back ends, where a system sets none

    @classmethod
    def of(cls, experiment: Experiment, filled: Sequence[Hertz]) -> Self:
        """`filled` has the rate of the main corpus, then of each background one."""
        if given := experiment.sample_rate:
            return cls(filled[0], given, given)
        asked = min(max(_asked(experiment), default=0), filled[0])
        # A model that is trained on an empty band cannot use that band in the tests.
        return cls(filled[0], max(_usual(filled[0]), asked), _usual(min(filled)))

    @property
    def embedded(self) -> Hertz:
        """Of a user's embedder, where its system sets none."""
        return max(self.trained, min(self.audio, _usual(self.corpus)))


def _usual(filled: Hertz) -> Hertz:
    return WIDEBAND if filled >= WIDEBAND else NARROWBAND


def _asked(experiment: Experiment) -> Iterator[Hertz]:
    """Tables that are not run count too, so that the choice of systems never changes the audio."""
    for table in (experiment.params, *experiment.system.values()):
        value = table.get("sample_rate") or []
        yield from map(int, value if isinstance(value, list) else [value])
