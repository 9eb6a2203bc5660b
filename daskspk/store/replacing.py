"""Putting new results in the place of old ones, so that one or the other is always whole.

The new results are first written in full as a draft beside the old. If the run stops before it has
touched the old ones, the draft is dropped. If it stops later, the draft takes their place.
The caller holds the lock.
"""

import shutil
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer import Buffer
from zarr.storage import LocalStore, MemoryStore

from daskspk.paths import filesystem, is_url
from daskspk.store import results
from daskspk.store.artefact import in_parallel
from daskspk.store.checksums import write_checksums
from daskspk.store.results import ROOT
from daskspk.store.store import StorageError, Store, reaching


def write_group(values: xr.Dataset, to: LocalStore, group: str | None = None) -> None:
    plain, codecs = values.drop_encoding(), {"compressors": [ZstdCodec(), Crc32cCodec()]}
    encoding = {name: dict(codecs) for name in plain.variables}
    # Labels have a fixed width. Text of any width comes back as NumPy's StringDType, on which
    # xarray's `idxmin` fails.
    texts = [name for name in plain.xindexes if plain[name].dtype.kind in "OT"]
    labels = {n: (n, np.array(plain[n].values.tolist(), str), plain[n].attrs) for n in texts}
    # On disk, Zarr would take twice as long over so many small arrays.
    memory = MemoryStore(files := dict[str, Buffer]())
    plain.assign_coords(labels).to_zarr(memory, consolidated=False, encoding=encoding)
    for name, content in files.items():
        (path := to.root / (group or "") / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.to_bytes())


@contextmanager
def drafting(
    place: str, write: Callable[[LocalStore], None], notes: dict[str, Any]
) -> Iterator[str]:
    """Gives a whole draft of what `write` writes, for `replace` to move into place."""
    draft = _draft_name(place)
    try:
        if is_url(place):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                _write(Path(scratch), write, notes)
                _copy(scratch, draft, filesystem(place).put_file)
        else:
            _write(Path(draft), write, notes)
        yield draft
    except BaseException as error:
        # An error in tidying up must not take the place of Ctrl-C: the run would try again.
        with suppress(StorageError):
            if results.due_draft(place) == draft:
                _move(draft, place)
            _remove(draft)
        if isinstance(error, OSError):
            raise StorageError(f"{place}: {error}") from None
        raise


def replace(draft: str, place: str, *, keep_old: bool, say: Callable[[str], None]) -> None:
    if keep_old:
        previous, taken = results.beside(place, "previous.zarr"), results.earlier(place)
        if Store(previous).sizes():
            names = (results.beside(place, f"previous-{number}.zarr") for number in count(1))
            _move(previous, older := next(name for name in names if name not in taken))
            say(f"What was in {previous} is now in {older}")
        (_copy if is_url(place) else _move)(place, previous)
        say(f"The earlier results are kept in {previous}")
    _move(draft, place)


def settle(place: str) -> None:
    """Finish or undo the replacement of a run that was killed."""
    if draft := results.due_draft(place):
        _move(draft, place)
    for draft in results.drafts(place):
        _remove(draft)


def _draft_name(place: str) -> str:
    return f"{place}.draft-{uuid.uuid4().hex}"


def _write(folder: Path, write: Callable[[LocalStore], None], notes: dict[str, Any]) -> None:
    write(store := LocalStore(folder))
    with warnings.catch_warnings():
        # Without it, a plain xarray.open_zarr warns.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(store)
    write_checksums(folder, notes)


def _move(source: str, to: str) -> None:
    """Whatever was at `to` goes. Object stores cannot rename, so they copy."""
    if is_url(to):
        _remove(to)
        _copy(source, to)
        _remove(source)
        return
    # Deleting takes longer than renaming, and so is left until the new results are in place.
    rubbish = Path(_draft_name(to))
    try:
        with reaching():
            if Path(to).exists():
                rubbish.mkdir()
                Path(to).rename(rubbish / "old")
            Path(source).rename(to)
    finally:
        _remove(str(rubbish))


def _copy(source: str, to: str, copy_file: Callable[[str, str], object] | None = None) -> None:
    """File by file, since fsspec's calls on many files take `[`, `*` and `?` for patterns."""
    names, copy = Store(source).sizes().keys(), copy_file or filesystem(to).cp_file
    with reaching():
        for some in (names - {ROOT}, names & {ROOT}):
            in_parallel(lambda name: copy(f"{source}/{name}", f"{to}/{name}"), some, Store(to))


def _remove(place: str) -> None:
    if is_url(place):
        (folder := Store(place)).remove(ROOT)
        in_parallel(folder.remove, folder.sizes(), folder)
    else:
        shutil.rmtree(place, ignore_errors=True)
