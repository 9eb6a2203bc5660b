"""Showing a run's progress, in a terminal or a notebook."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Self

import rich.progress

from daskspk.engine.progress import Progress
from daskspk.report.text import console

REMINDER = 60.0  # seconds between lines about the same wait
REDRAW = 0.5  # seconds


@contextmanager
def shown(progress: Progress | bool | None) -> Iterator[Progress]:
    """What the argument `progress` of the public functions stands for."""
    screen = console(stderr=True)
    if isinstance(progress, Progress):
        yield progress
    elif progress or (progress is None and (screen.is_terminal or screen.is_jupyter)):
        with NotebookBars() if screen.is_jupyter else Bars() as bars:
            yield bars
    else:
        yield Notes()


class Notes(Progress):
    """No bars. It prints only what the user must know, such as where older results were put."""

    def say(self, text: str) -> None:
        print(text, file=sys.stderr)


class Bars(Progress):
    """A bar for each stage, on standard error."""

    def __init__(self) -> None:
        super().__init__()
        columns = rich.progress.BarColumn(), rich.progress.MofNCompleteColumn()
        self._bars = rich.progress.Progress(
            "{task.description}",
            *columns,
            console=console(stderr=True),
            refresh_per_second=1 / REDRAW,
        )
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._next_reminder: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._tasks:
            self._stop()

    def expect(self, stage: str, tasks: int) -> None:
        if not self._tasks:
            self._start()
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage)
        self._bars.update(self._tasks[stage], total=self.computed[stage] + tasks)

    def advance(self, stage: str) -> None:
        super().advance(stage)
        self._bars.advance(self._tasks[stage])

    def say(self, text: str) -> None:
        self._bars.console.print(text, soft_wrap=True)

    def waiting(self, subject: str, text: str) -> None:
        if (now := time.monotonic()) >= self._next_reminder.get(subject, now):
            self._next_reminder[subject] = now + REMINDER
            self.say(text)

    def _start(self) -> None:
        self._bars.start()

    def _stop(self) -> None:
        self._bars.stop()


class NotebookBars(Bars):
    """Redraws one output of the cell. Rich's own live display would need ipywidgets."""

    _output: Any
    _drawn_at = 0.0

    def expect(self, stage: str, tasks: int) -> None:
        super().expect(stage, tasks)
        self._draw()

    def advance(self, stage: str) -> None:
        super().advance(stage)
        if time.monotonic() > self._drawn_at + REDRAW:
            self._draw()

    def _start(self) -> None:
        self._output = import_module("IPython.display").display("", display_id=True)

    def _stop(self) -> None:
        self._draw()

    def _draw(self) -> None:
        self._drawn_at = time.monotonic()
        self._output.update(self._bars.make_tasks_table(self._bars.tasks))
