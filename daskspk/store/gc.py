"""Listing, verifying and cleaning a store."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from daskspk.errors import DamagedError, DaskspkError
from daskspk.paths import Place
from daskspk.store import records
from daskspk.store.artefact import Artefact, in_parallel
from daskspk.store.store import Store

LAPSE = 600  # seconds of silence that end a run's claim
_DRAFT = r"(?:\.[0-9a-f]{32})?(?:\.partial)?"
_ATTEMPT = re.compile(
    rf"(?P<place>(?P<stage>\w+)/(?P<key>[0-9a-f]{{32}})\.[0-9a-f]{{12}})/"
    rf"(?:(?!c/)\w+/)?(?:zarr(?:\.json)?|c(?:/\d+)+){_DRAFT}"
)
_MARK = re.compile(rf"marks/(?P<key>[0-9a-f]{{32}}){_DRAFT}")


@dataclass
class Usage:
    artefacts: int = 0
    bytes: int = 0
    seconds: float = 0.0


class Kept(NamedTuple):
    record: records.Record
    found_at: str | None


def kept_results(store: Store) -> dict[str, Kept]:
    """By the name of their record."""
    find, kept = records.finder(store), {}
    for name, record in records.read_all(store).items():
        if record is None:
            raise DaskspkError(
                f"{store.path(f'kept/{name}')} is damaged, so the work that some results need is "
                "not known; delete that file, and run those experiments again before you clean"
            )
        kept[name] = Kept(record, find(record))
    return kept


def usage(store: Store) -> dict[str, Usage]:
    """By stage."""
    stages: dict[str, Usage] = defaultdict(Usage)
    for mark in _marks(store, store.finished()).values():
        stages[mark["stage"]].artefacts += 1
        stages[mark["stage"]].seconds += mark.get("seconds", 0)
    for _, found, size in _own_files(store):
        if found.re is _ATTEMPT:
            stages[found["stage"]].bytes += size
    return dict(sorted(stages.items()))


def verify(store: Store) -> list[str]:
    """Read everything. What is damaged is withdrawn, so that the next run makes it again."""

    def fault(key: str) -> str:
        try:
            Artefact(store, key).verify()
        except DamagedError as error:
            return str(error)
        return ""

    return list(filter(None, in_parallel(fault, _ours(store.finished()), store)))


def clean(store: Store, *, forget: Sequence[Place] = (), dry_run: bool = False) -> Usage:
    """Remove what no results and no live run need.

    Results that cannot be found may have moved, so their work stays unless `forget` names them.
    """
    # Listed first: a run that claims later than this is read can only have written later still.
    files = list(_own_files(store))
    # A run makes its record before it gives up its claim, so in this order one of them is seen.
    (live, lapsed), kept = _claims(store), kept_results(store)
    forgotten = {name for out in forget for name in _lost(out, kept, store)}
    needed = live.union(*(kept[name].record.keys for name in kept.keys() - forgotten))
    places = {mark["place"] for mark in _marks(store, (needed - live) & store.finished()).values()}
    marks: list[str] = []
    chunks: list[str] = []
    freed = Usage()
    for name, found, size in files:
        is_mark = name == f"marks/{found['key']}"
        in_use = found["key"] in needed if is_mark else found.groupdict().get("place") in places
        if not in_use and found["key"] not in live:
            (marks if is_mark else chunks).append(name)
            freed.artefacts += is_mark
            freed.bytes += size
    if not dry_run:
        for names in (marks, chunks, lapsed, [f"kept/{name}" for name in forgotten]):
            in_parallel(store.remove, names, store)
        for name in chunks if store.is_local else ():
            with suppress(OSError):  # a folder that still holds something stays
                for folder in Path(name).parents[:-1]:
                    Path(store.path(str(folder))).rmdir()
    return freed


def _lost(out: Place, kept: dict[str, Kept], store: Store) -> list[str]:
    """The records of the results that were at `out`, and are there no longer."""
    named, lost = False, []
    for name, (record, found_at) in kept.items():
        here = [records.is_named(out, place) for place in record.places(store)]
        named |= any(here)
        # In a copy of a project, the results may be gone though the original still has its own.
        if (here[0] and not records.is_named(out, found_at)) if found_at else any(here):
            lost.append(name)
    if lost:
        return lost
    if named:
        raise DaskspkError(f"the results at {out} are still there; delete them first")
    raise DaskspkError(f"the store keeps nothing for {out}; `daskspk store list` shows the names")


def _claims(store: Store) -> tuple[set[str], list[str]]:
    """The keys that live runs need, and the files of claims that have lapsed."""
    keys: set[str] = set()
    lapsed = []
    for name in (n for n in store.names("live") if re.fullmatch("[0-9a-f]{32}", n)):
        beat, listed = store.get(f"live/{name}"), store.get(f"live/{name}-keys")
        if time.time() - float(beat or 0) > LAPSE:
            lapsed += [f"live/{name}", f"live/{name}-keys"]
        elif listed is None:
            raise DaskspkError("a run is still decoding its audio; clean once it has planned")
        else:
            keys.update(listed.decode().split())
    return keys, lapsed


def _own_files(store: Store) -> Iterator[tuple[str, re.Match[str], int]]:
    """The files whose names only daskspk would make, with their sizes."""
    for name, size in store.sizes().items():
        if found := _ATTEMPT.fullmatch(name) or _MARK.fullmatch(name):
            yield name, found, size


def _marks(store: Store, keys: set[str]) -> dict[str, dict[str, Any]]:
    def mark(key: str) -> dict[str, Any]:
        with suppress(DamagedError):
            return Artefact(store, key).mark
        return {}

    ours = _ours(keys)
    return {k: m for k, m in zip(ours, in_parallel(mark, ours, store), strict=True) if m}


def _ours(keys: set[str]) -> list[str]:
    return sorted(key for key in keys if _MARK.fullmatch(f"marks/{key}"))
