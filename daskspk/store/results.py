"""A results folder: replaced only by a complete new one, and opened with its format checked."""

import json
import shutil
import tempfile
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import fsspec
import xarray as xr
import zarr

from daskspk.errors import DaskspkError
from daskspk.store.cube_schema import CUBE_FORMAT

NAME = "results.zarr"


def location(out: str | PathLike[str]) -> str:
    """The cube's path or URL, from its own or that of its folder."""
    place = str(out).removeprefix("file://").rstrip("/")
    place = place if "://" in place else str(Path(place).expanduser())
    return place if place.endswith(".zarr") else f"{place}/{NAME}"


def check_writable(out: str | PathLike[str]) -> None:
    """Find out before the work, not after it."""
    place = location(out)
    try:
        files = fsspec.url_to_fs(place)[0]
        if files.exists(place) and files.ls(place) and not _is_ours(files, place):
            raise DaskspkError(
                f"{place} was not written by daskspk; move it, or choose another folder"
            )
        files.makedirs(place.rpartition("/")[0] or ".", exist_ok=True)
        files.pipe_file(probe := f"{place}.{uuid.uuid4().hex}", b"")
        files.rm_file(probe)
    except (OSError, ValueError, ImportError) as error:
        raise DaskspkError(
            f"cannot write results to {out} ({error}); choose another place"
        ) from None


@contextmanager
def replacing(out: str | PathLike[str]) -> Iterator[Path]:
    """A local path to write a Zarr group to, which then takes the old results' place."""
    place = location(out)
    remote = "://" in place
    with tempfile.TemporaryDirectory(
        prefix=".daskspk-", dir=None if remote else Path(place).parent
    ) as scratch:
        yield (draft := Path(scratch) / NAME)
        with warnings.catch_warnings():
            # Without it, a plain xarray.open_zarr warns.
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(draft)
        if remote:
            files, staged = fsspec.url_to_fs(place)[0], f"{place}.{uuid.uuid4().hex}"
            files.put(str(draft), staged, recursive=True)
            if files.exists(place):
                files.rm(place, recursive=True)
            files.mv(staged, place, recursive=True)
        else:
            if Path(place).exists():
                shutil.move(place, Path(scratch) / "old")
            draft.rename(place)


def open_results(out: str | PathLike[str], group: str | None = None) -> xr.Dataset:
    """The cube, or one of the groups beside it, such as "scores". Arrays load when used."""
    place = location(out)
    try:
        files = fsspec.url_to_fs(place)[0]
        if not _is_ours(files, place):
            raise DaskspkError(f"there are no results at {out}; give the --out folder of a run")
        cube = xr.open_zarr(place, chunks=None)
        if (written := cube.attrs["daskspk_format"]) > CUBE_FORMAT:
            raise DaskspkError(f"{place} has results format {written}; upgrade daskspk to read it")
        opened: xr.Dataset = xr.open_zarr(place, group=group, chunks=None) if group else cube.load()
        return opened
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise DaskspkError(f"cannot read {place} ({error}); run the experiment again") from None


def _is_ours(files: fsspec.AbstractFileSystem, place: str) -> bool:
    try:
        return "daskspk_format" in json.loads(files.cat_file(f"{place}/zarr.json"))["attributes"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        return False
