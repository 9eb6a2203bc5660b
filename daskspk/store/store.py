"""The store: a folder or bucket in which artefacts are written once and never changed.

daskspk-store.json          the format version
STAGE/KEY.ATTEMPT/          a Zarr group; each attempt at a task has its own
marks/KEY                   written last: names the attempt that counts
live/ID, kept/ID            the keys that a live run, or a kept result, needs
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.storage import FsspecStore, LocalStore

from daskspk.errors import DaskspkError
from daskspk.paths import Place, absolute, filesystem, is_url
from daskspk.store.keys import fingerprint
from daskspk.store.variable import declared

FORMAT = 1
DEFAULT_STORE = "daskspk-store"
LABEL = "daskspk-store.json"
GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {}}
ABSENT = (FileNotFoundError, NotADirectoryError)


class StorageError(DaskspkError):
    """A disk is full, or a service cannot be reached. It may pass."""


@contextmanager
def reaching(*expected: type[Exception]) -> Iterator[None]:
    """Each storage library raises errors of its own, which share no base."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (DaskspkError, *expected)):
            raise
        raise StorageError(str(error) or type(error).__name__) from error


def put(place: str, content: bytes) -> None:
    """Write a small file, which readers see whole or not at all."""
    draft = place if is_url(place) else f"{place}.{uuid.uuid4().hex}.partial"
    with reaching():
        filesystem(place).pipe_file(draft, content)
        if draft != place:
            Path(draft).replace(place)


@dataclass(frozen=True)
class Store:
    url: str

    @classmethod
    def open(cls, place: Place, *, create: bool = True) -> Store:
        """Open the store at a path or URL."""
        store = cls(absolute(place))
        try:
            if (label := store.get(LABEL)) is None:
                if not create:
                    raise DaskspkError(f"there is no store at {store}; name one with --store")
                store.put(LABEL, label := json.dumps({"format": FORMAT}).encode())
            version = json.loads(label)["format"]
        except (StorageError, ValueError, KeyError) as error:
            raise DaskspkError(
                f"cannot use {store} as the store ({error}); mend that, or choose another"
            ) from None
        if version > FORMAT:
            raise DaskspkError(f"{store} has store format {version}; upgrade daskspk to use it")
        return store

    def __str__(self) -> str:
        return self.url

    def __reduce__(self) -> tuple[type[Store], tuple[str]]:
        return Store, (self.url,)

    @property
    def is_local(self) -> bool:
        return not is_url(self.url)

    @cached_property
    def files(self) -> Any:
        return filesystem(self.url)

    @cached_property
    def arrays(self) -> LocalStore | FsspecStore:
        return LocalStore(self.url) if self.is_local else FsspecStore.from_url(self.url)

    def path(self, name: str) -> str:
        return f"{self.url}/{name}"

    def put(self, name: str, content: bytes) -> None:
        put(self.path(name), content)

    def get(self, name: str) -> bytes | None:
        with suppress(*ABSENT), reaching(*ABSENT):
            return bytes(self.files.cat_file(self.path(name)))
        return None

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), reaching(FileNotFoundError):
            self.files.rm_file(self.path(name))

    def entries(self, folder: str) -> set[str]:
        """The names of all that is in one of the store's folders."""
        with suppress(*ABSENT), reaching(*ABSENT):
            paths = self.files.ls(self.path(folder), detail=False)
            return {path.rstrip("/").rpartition("/")[2] for path in paths}
        return set()

    def names(self, folder: str) -> set[str]:
        """The whole files of one of the store's folders."""
        return {name for name in self.entries(folder) if "." not in name}

    def sizes(self) -> dict[str, int]:
        """Of every file at any depth, by its name below the store."""
        with suppress(*ABSENT), reaching(*ABSENT):
            root = self.files.info(self.url)["name"].rstrip("/") + "/"
            found = self.files.find(self.url, detail=True)
            return {
                path.removeprefix(root): about["size"]
                for path, about in found.items()
                if path.startswith(root) and about["type"] != "directory"
            }
        return {}

    def finished(self) -> set[str]:
        """The keys of all artefacts."""
        return self.names("marks")

    def has(self, key: str) -> bool:
        return self.get(f"marks/{key}") is not None

    def withdraw(self, key: str) -> None:
        self.remove(f"marks/{key}")

    def write(self, key: str, stage: str, values: Mapping[str, Any], **about: Any) -> None:
        """Store the arrays among `values` in Zarr, and the rest, as notes, in the mark."""
        place = f"{stage}/{key}.{uuid.uuid4().hex[:12]}"
        with reaching():
            arrays = {
                name: self._write_array(place, name, value)
                for name, value in values.items()
                if isinstance(value, np.ndarray)
            }
        if arrays:
            self.put(f"{place}/zarr.json", json.dumps(GROUP).encode())
        notes = {name: value for name, value in values.items() if name not in arrays}
        # The mark repeats the arrays' metadata: Zarr gives that no checksum, and it saves a read.
        mark = {"key": key, "stage": stage, "place": place, "arrays": arrays, "notes": notes}
        text = json.dumps(mark | about)
        self.put(f"marks/{key}", f"{fingerprint(text)}\n{text}".encode())

    def _write_array(self, place: str, name: str, value: np.ndarray) -> Any:
        variable = declared(name)
        value = value.astype(variable.dtype, copy=False)
        # Zarr pads the last chunk, so the rows are spread evenly.
        rows = -(-len(value) // max(1, -(-value.nbytes // variable.chunk_bytes)))
        array = zarr.create_array(
            self._within(f"{place}/{name}"),
            shape=value.shape,
            dtype=value.dtype,
            chunks=tuple(max(1, size) for size in (rows, *value.shape[1:])),
            compressors=[Crc32cCodec()],
            dimension_names=variable.dims,
            config={"write_empty_chunks": True},
        )
        array[...] = value
        return array.metadata.to_dict()

    def _within(self, path: str) -> LocalStore | FsspecStore:
        """A Zarr store rooted at an array, so that creating it touches no shared parent."""
        if isinstance(self.arrays, LocalStore):
            return LocalStore(self.path(path))
        return FsspecStore(self.arrays.fs, path=f"{self.arrays.path}/{path}")
