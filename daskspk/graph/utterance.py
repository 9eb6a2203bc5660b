"""The utterance that a task is working on, for the message if it fails."""

import threading
from collections.abc import Callable


class _Utterance(threading.local):
    def __init__(self) -> None:
        self._name = ""
        # A plug-in's process tells its worker, since it cannot once it has crashed.
        self.on_change: Callable[[str], None] = lambda _: None

    def get(self) -> str:
        return self._name

    def set(self, name: str) -> None:
        self._name = name
        self.on_change(name)


UTTERANCE = _Utterance()
