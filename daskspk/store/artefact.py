"""Reading an artefact. What is missing or damaged is withdrawn, and never read as zeros."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import zarr
from zarr.errors import ChunkNotFoundError
from zarr.storage import StorePath
from zict import LRU

from daskspk.arrays import Array
from daskspk.errors import DamagedError
from daskspk.store.keys import fingerprint
from daskspk.store.memory import MemoryStore
from daskspk.store.store import Store, reaching
from daskspk.store.variable import LENGTHS, Variable

CACHE_BYTES = 2**28
AHEAD = 8  # arrays that a task may be fetching from an object store while it works

# The chunks that this process read last. Every EM iteration asks for the same ones.
_cache: LRU[tuple[str, int], Array] = LRU(CACHE_BYTES, {}, weight=lambda _, chunk: chunk.nbytes)


@dataclass(frozen=True)
class Artefact:
    store: Store
    key: str

    @cached_property
    def mark(self) -> dict[str, Any]:
        if isinstance(self.store, MemoryStore):
            return self.store.marks[self.key]
        if (content := self.store.get(f"marks/{self.key}")) is None:
            raise DamagedError(f"{self.key} is not in the store")
        digest, _, text = content.decode(errors="replace").partition("\n")
        if digest != fingerprint(text):
            self._give_up("its mark fails its checksum")
        mark: dict[str, Any] = json.loads(text)
        return mark

    @property
    def notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = self.mark["notes"]
        return notes

    @property
    def names(self) -> list[Variable]:
        arrays = self.mark["arrays"].items()
        return [
            Variable(name, " ".join(own["dimension_names"]), own["data_type"])
            for name, own in arrays
        ]

    def __getitem__(self, name: Variable) -> Array:
        return self.rows(name, 0, self.length(name))

    def length(self, name: Variable) -> int:
        return int(self.mark["arrays"][name]["shape"][0])

    def rows(self, name: Variable, start: int, stop: int) -> Array:
        """A copy of some rows of an array."""
        metadata = self.mark["arrays"][name]
        if isinstance(self.store, MemoryStore):
            return np.array(metadata["values"][start:stop])
        if start == stop:
            return np.empty((0, *metadata["shape"][1:]), metadata["data_type"])
        path, size = f"{self.mark['place']}/{name}", _chunk_rows(metadata)
        chunks = {i: _cache.get((path, i)) for i in range(start // size, -(-stop // size))}
        if absent := [i for i, chunk in chunks.items() if chunk is None]:
            span = self._read(path, metadata, slice(absent[0] * size, (absent[-1] + 1) * size))
            for i in absent:
                chunks[i] = _cache[path, i] = span[(i - absent[0]) * size :][:size].copy()
        return np.concatenate(
            [
                c[max(start - i * size, 0) : stop - i * size]
                for i, c in chunks.items()
                if c is not None
            ]
        )

    def once(self, name: Variable) -> Array:
        """An array that this process will not ask for again, and so keeps out of the cache."""
        if isinstance(self.store, MemoryStore):
            return self[name]
        return self._read(f"{self.mark['place']}/{name}", self.mark["arrays"][name], slice(None))

    def split(self, name: Variable) -> list[Array]:
        """An array of utterances laid end to end, as one array for each."""
        return np.split(self[name], self[LENGTHS].cumsum()[:-1])

    def verify(self) -> None:
        """Read every chunk from the store itself, one at a time."""
        for name, metadata in self.mark["arrays"].items():
            size = _chunk_rows(metadata)
            for start in range(0, self.length(name), size):
                self._read(f"{self.mark['place']}/{name}", metadata, slice(start, start + size))

    def _read(self, path: str, metadata: dict[str, Any], rows: slice) -> Array:
        array = zarr.Array.from_dict(StorePath(self.store.arrays, path), metadata)
        try:
            with reaching(ValueError):
                return np.asarray(array.with_config({"read_missing_chunks": False})[rows])
        except ChunkNotFoundError:
            self._give_up(f"a chunk of {path} is missing")
        except ValueError as error:  # Zarr's answer to a wrong checksum
            self._give_up(str(error))

    def _give_up(self, reason: str) -> NoReturn:
        self.store.withdraw(self.key)
        raise DamagedError(f"{self.key} is damaged: {reason}")


def empty_cache() -> None:
    """For a task that needs the memory more than the chunks."""
    _cache.evict_until_below_target(0)  # `clear` fails if a thread of `ahead` adds one meanwhile


def ahead[S, T](
    read: Callable[[S], T], items: Iterable[S], store: Store, most: int = AHEAD
) -> Iterator[T]:
    """As `map`, but an object store is asked for the next few at once, since each would wait."""
    if store.is_local:
        yield from map(read, items)
    else:
        with ThreadPoolExecutor(most) as threads:
            # The result that is being handed over is not counted in the buffer.
            yield from threads.map(read, items, buffersize=max(1, most - 1))


def arrays_of(artefacts: Sequence[Artefact], name: Variable) -> Iterator[Array]:
    """One array of each artefact, in turn."""
    return ahead(lambda artefact: artefact[name], artefacts, artefacts[0].store)


def in_parallel[T](function: Callable[[str], T], names: Iterable[str], store: Store) -> list[T]:
    """For many small requests."""
    return list(ahead(function, names, store, 32))


def marks_of(store: Store, keys: Collection[str]) -> dict[str, dict[str, Any]]:
    return dict(zip(keys, in_parallel(lambda k: Artefact(store, k).mark, keys, store), strict=True))


def _chunk_rows(metadata: dict[str, Any]) -> int:
    return int(metadata["chunk_grid"]["configuration"]["chunk_shape"][0])
