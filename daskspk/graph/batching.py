"""Cutting a list into tasks, at places that follow the ids and nothing else."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from math import ceil, log2

import numpy as np

from daskspk.arrays import Seconds
from daskspk.seeding import draw


def stable_batches[T](
    items: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], most: float
) -> list[tuple[T, ...]]:
    """Runs of items whose sizes add up to `most` or less, and to about half that on average.

    A run that is too large is cut before the item whose name hashes lowest. So adding, removing
    or changing an item moves no cut but those beside it.

    >>> stable_batches("abcdef", str, lambda _: 1, most=6)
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


def spread[T](items: Sequence[T], groups: int) -> list[Sequence[T]]:
    """At most `groups` runs of nearly equal length.

    >>> spread("abcde", 2)
    ['ab', 'cde']
    """
    count = max(1, min(groups, len(items)))
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]


def shared_out(lengths: Sequence[int], groups: int) -> Iterator[list[tuple[int, int, int]]]:
    """The rows of some batches in equal groups, each as a list of (batch, start, stop).

    >>> list(shared_out([1, 5], 2))
    [[(0, 0, 1), (1, 0, 2)], [(1, 2, 5)]]
    """
    ends = list(accumulate(lengths, initial=0))
    for rows in spread(range(ends[-1]), groups):
        start, stop = rows[0], rows[-1] + 1
        yield [
            (i, max(start - ends[i], 0), min(stop, ends[i + 1]) - ends[i])
            for i in range(bisect_right(ends, start) - 1, bisect_left(ends, stop))
        ]


def tasks_worth(cost: Seconds, shortest: Seconds = 0.3, longest: Seconds = 10) -> int:
    """Into how many tasks to cut some work: eight, unless they would be too short or too long.

    It is 1, 2, 4 or a multiple of 8, so that the usual numbers of workers finish together.

    >>> [tasks_worth(seconds) for seconds in (0.1, 0.8, 60, 170)]
    [1, 4, 8, 24]
    """
    count = max(ceil(cost / longest), min(8, ceil(cost / shortest)))
    return 8 * ceil(count / 8) if count > 8 else 1 << round(log2(count))
