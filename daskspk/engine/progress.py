"""How a run tells of its progress."""

from collections import Counter

REPEAT = 2.0  # seconds between calls of `waiting` while a wait lasts


class Progress:
    """Counts the tasks of a run, by stage. A subclass can show them."""

    def __init__(self) -> None:
        self.computed: Counter[str] = Counter()

    def expect(self, stage: str, tasks: int) -> None:
        """That many tasks of the stage are still to run."""

    def advance(self, stage: str) -> None:
        self.computed[stage] += 1

    def say(self, text: str) -> None:
        """Something that explains a wait."""

    def waiting(self, subject: str, text: str) -> None:
        """A plug-in or the workers are holding the run up. It comes from another thread."""
