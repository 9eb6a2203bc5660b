"""Cutting a list into tasks, at places that follow the ids and nothing else."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from daskspk.seeding import draw

T = TypeVar("T")


def batched(
    items: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], most: float
) -> list[tuple[T, ...]]:
    """Runs of items whose sizes add up to `most` or less, and to about half that on average.

    A run that is too large is cut before the item whose name hashes lowest. So adding, removing
    or changing an item moves no cut but those beside it.

    >>> batched("abcdef", str, lambda _: 1, most=6)
    [('a', 'b', 'c', 'd', 'e', 'f')]
    """
    hashes = np.array([draw(name(item)) for item in items])
    ends = np.cumsum([0, *map(size, items)])
    batches, pending = [], [(0, len(items))] if items else []
    while pending:
        start, stop = pending.pop()
        if stop - start == 1 or ends[stop] - ends[start] <= most:
            batches.append(tuple(items[start:stop]))
        else:
            cut = start + 1 + int(hashes[start + 1 : stop].argmin())
            pending += [(cut, stop), (start, cut)]
    return batches


def spread(items: Sequence[T], groups: int) -> list[Sequence[T]]:
    """At most `groups` runs of nearly equal length.

    >>> spread("abcde", 2)
    ['ab', 'cde']
    """
    count = max(1, min(groups, len(items)))
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]
