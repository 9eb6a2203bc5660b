"""A plug-in's `args` may hold credentials, which must reach no result, store or message.

No name or shape marks every credential, so all text is hidden, except paths that exist.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

CREDENTIAL = re.compile(r"(?i)token|secret|pass|pwd|auth|credential|cookie|key|(?<![a-z])pin")
HIDDEN = "<hidden>"
SHORTEST_SCRUBBED = 6  # shorter words would match ordinary parts of a message


def published(
    value: Any, folder: str | Path, shown: Callable[[str], bool] = lambda _: False
) -> Any:
    """Arguments as results may hold them.

    >>> published({"size": 2, "pin": 1234, "url": "https://host/?code=a"}, ".")
    {'size': 2, 'pin': '<hidden>', 'url': '<hidden>'}
    """
    if isinstance(value, Mapping):
        return {
            key: HIDDEN if CREDENTIAL.search(str(key)) else published(inner, folder, shown)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [published(inner, folder, shown) for inner in value]
    if value is None or isinstance(value, int | float):
        return value
    return str(value) if _is_path(str(value), folder) or shown(str(value)) else HIDDEN


def without_secrets(table: Any, folder: str | Path) -> Any:
    """Tables of an experiment, with every `args` in them as it is published."""
    if isinstance(table, list | tuple):
        return [without_secrets(inner, folder) for inner in table]
    if not isinstance(table, Mapping):
        return table
    return {
        key: (published if "args" in str(key).split(".") else without_secrets)(inner, folder)
        for key, inner in table.items()
    }


def scrubbed(message: str, args: Mapping[str, Any], folder: str) -> str:
    """A plug-in's error, less the arguments that it repeats, whole or in part."""
    texts = {text for text in texts_in(args) if not _is_path(text, folder)}
    texts |= {word for text in texts for word in re.split(r"[\s/:@?&=]", text)}
    for text in sorted(texts, key=len, reverse=True):
        if len(text) >= SHORTEST_SCRUBBED:
            message = message.replace(text, HIDDEN)
    return message


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(inner)
    else:
        yield str(value)


def _is_path(text: str, folder: str | Path) -> bool:
    return os.path.exists(Path(folder, text))  # noqa: PTH110  (it takes any text)
