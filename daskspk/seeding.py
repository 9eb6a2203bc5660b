"""Random draws that follow from names, never from order, process or time."""

import hashlib
from collections.abc import Callable, Iterable

import numpy as np


def draw(*names: str | int | float) -> int:
    """A 63-bit number that depends on the names alone."""
    digest = hashlib.blake2b(ascii(names).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def generator(*names: str | int | float) -> np.random.Generator:
    """A generator that depends on the names alone."""
    return np.random.default_rng(draw(*names))


def shuffled[T](items: Iterable[T], *names: str | int, key: Callable[[T], str] = str) -> list[T]:
    """A random order in which adding or removing an item leaves the others as they were."""
    return sorted(items, key=lambda item: draw(*names, key(item)))
