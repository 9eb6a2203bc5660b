"""Errors that users can mend, and help in wording them."""

import difflib
from collections.abc import Iterable, Sequence

MAX_LISTED = 50


class DaskspkError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class SystemFailedWarning(UserWarning):
    """Some cells are NaN. The cube's `failure` coordinate says why."""


class NoSpeechError(DaskspkError):
    """A recording is silent, or has too little speech to score."""


class BandwidthWarning(UserWarning):
    """A recording has a lower sample rate than the one that a saved system was measured at."""


class DamagedError(Exception):
    """An artefact of the store has to be made again. Its mark is already gone."""


def refuse(heading: str, problems: Sequence[str], most: int | None = MAX_LISTED) -> None:
    """Raise one error that lists the problems, if there are any."""
    if problems:
        lines = list(problems[:most])
        if len(problems) > len(lines):
            lines.append(f"and {len(problems) - len(lines):,} more")
        raise DaskspkError("\n  ".join([f"{heading}:", *lines]))


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that a name is unknown, and give the nearest valid one.

    >>> unknown("system", "rpca_tvs", ["gmm-ubm", "rpca-tvs"])
    'unknown system "rpca_tvs"; did you mean "rpca-tvs"?'
    """
    choices = sorted(valid)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f'did you mean "{nearest[0]}"?' if nearest else f"choose from {some(choices, 30)}"
    return f'unknown {kind} "{name}"; {hint}'


def some(names: Sequence[str], most: int = 10) -> str:
    """List the first few names.

    >>> some(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "file"), counted(2000, "file")
    ('1 file', '2,000 files')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"
