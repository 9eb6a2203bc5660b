"""Finding and opening results. What is missing or damaged is refused, and never read as data."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np
import xarray as xr
from zarr.storage import MemoryStore

from daskspk.errors import DaskspkError
from daskspk.paths import Place, absolute, filesystem
from daskspk.store import first_release
from daskspk.store.checksums import CHECKSUMS, CheckedFiles, DamagedResultsError, read_checksums
from daskspk.store.cube_schema import CUBE_FORMAT
from daskspk.store.store import StorageError, Store, put, reaching

NAME = "results.zarr"
ROOT = "zarr.json"  # nothing opens without it, so it is removed first and written last
GROUPS = ("scores", "draws", "cost")
COMPUTED = "daskspk_run"  # in the encoding of a cube from `evaluate`: its store and its layout
BESIDE = ("status.json", "partial.json", "report.html")


def location(out: Place) -> str:
    """The cube's path or URL, from its own or that of its folder."""
    place = absolute(out)
    return place if place.endswith(".zarr") else f"{place}/{NAME}"


def beside(out: Place, name: str) -> str:
    """The place of a file that goes with the cube."""
    place = location(out)
    return place.removesuffix(NAME) + name if place.endswith(f"/{NAME}") else place[:-4] + name


def earlier(place: str) -> list[str]:
    """The results that runs into this place have set aside."""
    return _matching(beside(place, "previous"), r"(-\d+)?\.zarr")


def drafts(place: str) -> list[str]:
    """The results that are being written for this place, or that a killed run left behind."""
    return _matching(place, r"\.draft-[0-9a-f]{32}")


def _matching(start: str, rest: str) -> list[str]:
    folder, _, first = start.rpartition("/")
    names = sorted(Store(folder).entries(""))
    return [f"{folder}/{name}" for name in names if re.fullmatch(re.escape(first) + rest, name)]


def attributes(place: str) -> dict[str, Any]:
    """The cube's attributes, unchecked; none if there is no cube of daskspk's to read."""
    with suppress(ValueError, KeyError, TypeError):
        found = dict(json.loads(Store(place).get(ROOT) or b"")["attributes"])
        if isinstance(found["daskspk_format"], int):
            return found
    return {}


def notes(place: str) -> dict[str, Any]:
    """What the run noted beside the checksums. Without that, only the id `run` can be known."""
    return read_checksums(place).get("notes") or {"run": attributes(place).get("run")}


def are_at(place: str) -> bool:
    """Whether daskspk wrote results there, however damaged they are now."""
    folder = Store(place)
    return bool(
        attributes(place)
        or read_checksums(place)
        or all(folder.get(f"{group}/zarr.json") for group in GROUPS)
    )


def check_writable(out: Place) -> None:
    """Find out before the work, not after it."""
    place = location(out)
    files = filesystem(place)
    try:
        with reaching():
            taken = not are_at(place) and (Store(place).sizes() or files.isfile(place))
        if taken and not due_draft(place):
            raise DaskspkError(
                f"{place} was not written by daskspk; move it, or choose another folder"
            )
        for name in (beside(out, name) for name in BESIDE):
            with reaching():
                start = files.head(name, 300) if files.isfile(name) else b""
            if start and b"daskspk" not in start:
                raise DaskspkError(f"{name} was not written by daskspk; move it first")
        put(probe := f"{place}.{uuid.uuid4().hex}", b"")
        files.rm_file(probe)
    except StorageError as error:
        raise DaskspkError(
            f"cannot write results to {out} ({error}); choose another place"
        ) from None


class Results:
    """A results.zarr in which no file is missing. Each is checked further as it is read."""

    def __init__(self, place: str) -> None:
        self._place, self._files = place, (files := CheckedFiles(place))
        if ROOT not in files:
            raise files.damaged(f"{ROOT} is missing")
        with self._decoding(ROOT):
            files.fetch([ROOT])
            root = json.loads(files.read(ROOT))
            if (written := root["attributes"]["daskspk_format"]) > CUBE_FORMAT:
                raise DaskspkError(
                    f"{place} has results format {written}; upgrade daskspk to read it"
                )
            if not files.has_checksums:
                if "checksums" in root["attributes"]:
                    raise files.damaged(f"{CHECKSUMS} is missing")
                first_release.check_files(files, root)

    @classmethod
    def at(cls, out: Place) -> Results:
        """While new results are moving into place, they are read from their draft."""
        place = location(out)
        try:
            return cls(place)
        except DamagedResultsError:
            if draft := due_draft(place):
                return cls(draft)
            if are_at(place):
                raise
        raise DaskspkError(f"there are no results at {out}; give the --out folder of a run")

    def open(self, group: str | None = None) -> xr.Dataset:
        """Only the arrays of "scores" wait to be loaded until they are used."""
        files = self._files
        store = MemoryStore(cast(Any, files), read_only=True)
        with self._decoding(group or "the cube"):
            if group != "scores":
                files.fetch(name for name in files if "/c" in name and _group_of(name) == group)
            opened: xr.Dataset = xr.open_zarr(store, group=group, chunks=None, zarr_format=3)
            if group == "scores" and not files.has_checksums:
                first_release.check_scores(files, self.open(), opened)
            opened.attrs.pop("checksums", None)  # it describes the folder, and not the cube
            # xarray cannot put NaN beside NumPy's own strings, as `idxmin` and `where` need to.
            texts = {
                n: opened[n].astype(object) for n in opened.xindexes if opened[n].dtype.kind in "TU"
            }
            opened = opened.assign_coords(texts)
            if group == "scores" and "duration" not in opened.coords:  # format 1
                opened = opened.assign_coords(
                    duration=("condition", np.full(opened.snr.size, np.inf))
                )
            opened.encoding["source"] = self._place  # as xarray.open_zarr notes it
            return opened if group == "scores" else opened.load()

    def verify(self) -> None:
        """Read everything now."""
        self._files.verify()
        for group in () if self._files.has_checksums else GROUPS:
            self.open(group)

    @contextmanager
    def _decoding(self, part: str) -> Iterator[None]:
        """Each codec has errors of its own for bytes that make no sense."""
        try:
            yield
        except DaskspkError, MemoryError:
            raise
        except Exception as error:
            raise self._files.damaged(f"{part} cannot be decoded: {error!r}") from None


def _group_of(name: str) -> str | None:
    return top if (top := name.partition("/")[0]) in GROUPS else None


def due_draft(place: str) -> str | None:
    """A whole draft for which the old results have already made way."""
    for draft in () if Store(place).get(ROOT) is not None else drafts(place):
        with suppress(DamagedResultsError):
            Results(draft)
            return draft
    return None


def open_results(out: Place, group: str | None = None) -> xr.Dataset:
    """The cube, or a group beside it: "scores", "draws" or "cost"."""
    try:
        return Results.at(out).open(group)
    except StorageError as error:
        raise DaskspkError(f"cannot read {location(out)} ({error}); try again") from None
