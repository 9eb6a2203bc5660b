"""The store: a folder or bucket in which artefacts are written once and never changed.

daskspk-store.json          the format version
STAGE/KEY.ATTEMPT/          a Zarr group; each attempt at a task has its own
marks/KEY                   written last: names the attempt that counts
"""

import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.storage import FsspecStore, LocalStore

from daskspk.errors import DaskspkError
from daskspk.store.keys import fingerprint
from daskspk.store.schema import SCHEMA

FORMAT = 1
GROUP = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": {}}).encode()


@dataclass(frozen=True)
class Store:
    url: str

    @classmethod
    def open(cls, place: str | PathLike[str]) -> "Store":
        """Open the store at a path or URL, creating it if need be."""
        url = str(place).removeprefix("file://")
        store = cls(url.rstrip("/") if "://" in url else str(Path(url).expanduser().resolve()))
        try:
            if not store.files.exists(label := store.path("daskspk-store.json")):
                store.put("daskspk-store.json", json.dumps({"format": FORMAT}).encode())
            version = json.loads(store.files.cat_file(label))["format"]
        except (OSError, ValueError, KeyError) as error:
            raise DaskspkError(
                f"cannot use {store} as the store ({error}); choose another"
            ) from None
        if version > FORMAT:
            raise DaskspkError(f"{store} has store format {version}; upgrade daskspk to use it")
        return store

    def __str__(self) -> str:
        return self.url

    def __reduce__(self) -> tuple[type["Store"], tuple[str]]:
        return Store, (self.url,)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @cached_property
    def files(self) -> Any:
        if self.is_local:
            return fsspec.filesystem("file", auto_mkdir=True)
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    @cached_property
    def arrays(self) -> LocalStore | FsspecStore:
        return LocalStore(self.url) if self.is_local else FsspecStore.from_url(self.url)

    def path(self, name: str) -> str:
        return f"{self.url}/{name}"

    def put(self, name: str, content: bytes) -> None:
        """Write a small file, which readers see whole or not at all."""
        path = self.path(name)
        draft = f"{path}.{uuid.uuid4().hex}.partial" if self.is_local else path
        self.files.pipe_file(draft, content)
        if self.is_local:
            Path(draft).replace(path)

    def finished(self) -> set[str]:
        """The keys of all artefacts."""
        try:
            paths = self.files.ls(self.path("marks"), detail=False)
        except FileNotFoundError:
            return set()
        return {name for path in paths if "." not in (name := path.rpartition("/")[2])}

    def has(self, key: str) -> bool:
        return bool(self.files.isfile(self.path(f"marks/{key}")))

    def withdraw(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self.files.rm_file(self.path(f"marks/{key}"))

    def write(self, key: str, stage: str, values: Mapping[str, Any], **about: Any) -> None:
        """Store the arrays among `values` in Zarr, and the rest, as notes, in the mark."""
        place = f"{stage}/{key}.{uuid.uuid4().hex[:12]}"
        arrays = {
            name: self._write_array(place, name, value)
            for name, value in values.items()
            if isinstance(value, np.ndarray)
        }
        if arrays:
            self.put(f"{place}/zarr.json", GROUP)
        notes = {name: value for name, value in values.items() if name not in arrays}
        # The mark repeats the arrays' metadata: Zarr gives that no checksum, and it saves a read.
        mark = {"key": key, "stage": stage, "place": place, "arrays": arrays, "notes": notes}
        text = json.dumps(mark | about)
        self.put(f"marks/{key}", f"{fingerprint(text)}\n{text}".encode())

    def _write_array(self, place: str, name: str, value: np.ndarray) -> Any:
        variable = SCHEMA[name]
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
