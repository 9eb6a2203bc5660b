"""The list of every file in a results.zarr, and reading that checks each file against it.

The list is the attributes of a group, so that other programs still see a plain Zarr hierarchy.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from zarr.core.buffer import Buffer, cpu

from daskspk.errors import DaskspkError
from daskspk.store.artefact import ahead, in_parallel
from daskspk.store.keys import fingerprint
from daskspk.store.store import GROUP, Store

CHECKSUMS = "checksums/zarr.json"


class DamagedResultsError(DaskspkError):
    """A part of some results is missing, or is not as it was written."""

    @classmethod
    def of(cls, place: str, fault: str) -> DamagedResultsError:
        return cls(f"{place} is damaged ({fault}); run the experiment again to mend it")


def write_checksums(folder: Path, notes: dict[str, Any]) -> None:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): _checksum(path.read_bytes()) for path in paths}
    listed = {"files": files, "notes": notes}
    group = GROUP | {"attributes": listed | {"digest": fingerprint(listed)}}
    Store(str(folder)).put(CHECKSUMS, json.dumps(group).encode())


def read_checksums(place: str) -> dict[str, Any]:
    """The `files` and the `notes`; nothing if the list is missing or damaged."""
    with suppress(ValueError, KeyError, TypeError):
        listed = dict(json.loads(Store(place).get(CHECKSUMS) or b"")["attributes"])
        if listed.pop("digest") == fingerprint(listed):
            return listed
    return {}


class CheckedFiles(Mapping[str, Buffer]):
    """The files of some results. Zarr reads from this mapping, and so has no way round the check.

    Results of the first release have no list. Their files are taken as they are found.
    """

    def __init__(self, place: str) -> None:
        self.place, self._folder = place, Store(place)
        sizes, listed = self._folder.sizes(), read_checksums(place)
        if CHECKSUMS in sizes and not listed:
            raise self.damaged(f"{CHECKSUMS} fails its checksum")
        self.has_checksums = bool(listed)
        self._expected: dict[str, list[int] | None] = listed.get("files") or dict.fromkeys(sizes)
        self._fetched: dict[str, bytes] = {}
        for name, (size, _) in listed.get("files", {}).items():
            if sizes.get(name) != size:
                raise self.damaged(f"{name} {'has changed' if name in sizes else 'is missing'}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._expected)

    def __len__(self) -> int:
        return len(self._expected)

    def __contains__(self, name: object) -> bool:
        return name in self._expected

    def __getitem__(self, name: str) -> Buffer:
        return cpu.Buffer.from_bytes(self.read(name))

    def read(self, name: str) -> bytes:
        expected = self._expected[name]
        if (content := self._fetched.get(name) or self._folder.get(name)) is None:
            raise self.damaged(f"{name} is missing")
        if expected and _checksum(content) != expected:
            raise self.damaged(f"{name} fails its checksum")
        return content

    def fetch(self, names: Iterable[str]) -> None:
        """Ask for these together, since Zarr would wait for one after another."""
        wanted = list(names)
        self._fetched |= zip(wanted, in_parallel(self.read, wanted, self._folder), strict=True)

    def verify(self) -> None:
        """Read every file, a few at a time."""
        for _ in ahead(self.read, self, self._folder, 16):
            pass

    def damaged(self, fault: str) -> DamagedResultsError:
        return DamagedResultsError.of(self.place, fault)


def _checksum(content: bytes) -> list[int]:
    return [len(content), zlib.crc32(content)]
