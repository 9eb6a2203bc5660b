"""A results folder: replaced only by a complete new one, and opened with its format checked."""

import json
import tempfile
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr
import zarr

from daskspk.errors import DaskspkError
from daskspk.places import Place, absolute, filesystem, is_url
from daskspk.store.cube_schema import CUBE_FORMAT
from daskspk.store.store import GROUP, StorageError, put, reaching

NAME = "results.zarr"
BESIDE = ("status.json", "partial.json", "report.html")
HALF_WRITTEN = {"daskspk_format": CUBE_FORMAT, "half_written": True}


def location(out: Place) -> str:
    """The cube's path or URL, from its own or that of its folder."""
    place = absolute(out)
    return place if place.endswith(".zarr") else f"{place}/{NAME}"


def beside(out: Place, name: str) -> str:
    """The place of a file that goes with the cube."""
    place = location(out)
    return place.removesuffix(NAME) + name if place.endswith(f"/{NAME}") else place[:-4] + name


def attributes(out: Place) -> dict[str, Any]:
    """The cube's attributes; none if daskspk wrote no cube there."""
    place = location(out)
    try:
        with reaching(FileNotFoundError, NotADirectoryError):
            content = filesystem(place).cat_file(f"{place}/zarr.json")
        found: dict[str, Any] = json.loads(content)["attributes"]
    except FileNotFoundError, NotADirectoryError, ValueError, KeyError:
        return {}
    return found if "daskspk_format" in found else {}


def check_writable(out: Place) -> None:
    """Find out before the work, not after it."""
    place = location(out)
    files = filesystem(place)
    try:
        with reaching():
            taken = files.exists(place) and files.ls(place)
        if taken and not attributes(place):
            raise DaskspkError(
                f"{place} was not written by daskspk; move it, or choose another folder"
            )
        for name in (beside(out, name) for name in BESIDE):
            with reaching():
                foreign = files.isfile(name) and b"daskspk" not in files.head(name, 300)
            if foreign:
                raise DaskspkError(f"{name} was not written by daskspk; move it first")
        put(probe := f"{place}.{uuid.uuid4().hex}", b"")
        files.rm_file(probe)
    except StorageError as error:
        raise DaskspkError(
            f"cannot write results to {out} ({error}); choose another place"
        ) from None


@contextmanager
def replacing(out: Place, *, keep_old: bool = False) -> Iterator[Path]:
    """A local path to write a Zarr group to, which then takes the old results' place."""
    place = location(out)
    files, near = filesystem(place), None if is_url(place) else Path(place).parent
    try:
        with tempfile.TemporaryDirectory(prefix=".daskspk-", dir=near) as scratch:
            yield (draft := Path(scratch) / NAME)
            with warnings.catch_warnings():
                # Without it, a plain xarray.open_zarr warns.
                warnings.filterwarnings("ignore", "Consolidated metadata")
                zarr.consolidate_metadata(draft)
            with reaching():
                if keep_old and attributes(place):
                    if attributes(previous := beside(place, "previous.zarr")):
                        files.rm(previous, recursive=True)
                    files.copy(place, previous, recursive=True)
                _swap(draft, place) if near else _upload(draft, place)
    except OSError as error:
        raise StorageError(f"{place}: {error}") from None


def _swap(draft: Path, place: str) -> None:
    if Path(place).exists():
        Path(place).rename(draft.with_name("old"))
    draft.rename(place)


def _upload(draft: Path, place: str) -> None:
    """Object stores cannot rename. The root says so for as long as the copy is under way."""
    files, staged = filesystem(place), f"{place}.{uuid.uuid4().hex}"
    names = [p.relative_to(draft).as_posix() for p in draft.rglob("*") if p.is_file()]
    names.remove("zarr.json")
    uploaded = [f"{staged}/{name}" for name in names]
    files.put([str(draft / name) for name in names], uploaded)
    put(f"{place}/zarr.json", json.dumps(GROUP | {"attributes": HALF_WRITTEN}).encode())
    if old := set(files.find(place)) - set(files.find(f"{place}/zarr.json")):
        files.rm(list(old))
    files.copy(uploaded, [f"{place}/{name}" for name in names])
    put(f"{place}/zarr.json", (draft / "zarr.json").read_bytes())
    files.rm(staged, recursive=True)


def open_results(out: Place, group: str | None = None) -> xr.Dataset:
    """The cube, or a group beside it: "scores", "draws" or "cost". Their arrays load when used."""
    place = location(out)
    try:
        if not (found := attributes(place)):
            raise DaskspkError(f"there are no results at {out}; give the --out folder of a run")
        if (written := found["daskspk_format"]) > CUBE_FORMAT:
            raise DaskspkError(f"{place} has results format {written}; upgrade daskspk to read it")
        if found == HALF_WRITTEN:
            raise StorageError("it is half written")
        with reaching():
            opened: xr.Dataset = xr.open_zarr(place, group=group, chunks=None)
            return opened if group else opened.load()
    except StorageError as error:
        raise DaskspkError(f"cannot read {place} ({error}); run the experiment again") from None
