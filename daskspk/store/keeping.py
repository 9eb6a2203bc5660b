"""Listing, verifying and cleaning a store. A result is kept while it lies where it was written."""

import json
import re
import socket
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daskspk.errors import DaskspkError
from daskspk.places import filesystem, is_url
from daskspk.store import results
from daskspk.store.artefact import Artefact, DamagedError, in_parallel
from daskspk.store.keys import fingerprint
from daskspk.store.schema import SCHEMA
from daskspk.store.store import Store, reaching

LAPSE = 600  # seconds of silence that end a run's claim
_DRAFT = r"(?:\.[0-9a-f]{32})?(?:\.partial)?"
_ATTEMPT = re.compile(
    rf"(?P<place>(?P<stage>[a-z_]+)/(?P<key>[0-9a-f]{{32}})\.[0-9a-f]{{12}})/"
    rf"(?:(?:{'|'.join(SCHEMA)})/)?(?:zarr(?:\.json)?|c(?:/\d+)+){_DRAFT}"
)
_MARK = re.compile(rf"marks/(?P<key>[0-9a-f]{{32}}){_DRAFT}")


@dataclass
class Usage:
    artefacts: int = 0
    bytes: int = 0
    seconds: float = 0.0


def keep(store: Store, out: str, run: str, keys: list[str]) -> None:
    place = results.location(out)
    record = {"out": place, "host": socket.gethostname(), "run": run, "files": _listing(out)}
    store.put(f"kept/{fingerprint(place)}", json.dumps(record | {"keys": keys}).encode())


def is_current(store: Store, out: str, run: str) -> bool:
    """Whether this very run wrote the results, and nothing has touched them since."""
    record = _record(store, fingerprint(results.location(out)))
    return record.get("run") == run and record["files"] == _listing(out)


def kept_results(store: Store) -> dict[str, dict[str, Any]]:
    """By the name of their record. What lies on another machine's disk is taken to be there."""
    records = {name: _record(store, name) for name in store.names("kept")}
    return {
        name: record
        for name, record in records.items()
        if record
        and (
            not (is_url(record["out"]) or record["host"] == socket.gethostname())
            or results.attributes(record["out"])
        )
    }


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


def clean(store: Store, *, dry_run: bool = False) -> Usage:
    """Remove what no kept result and no live run needs."""
    # Listed first: a run that claims later than this is read can only have written later still.
    files, kept = list(_own_files(store)), kept_results(store)
    live, lapsed = _claims(store)
    needed = live.union(*(record["keys"] for record in kept.values()))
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
        records = [f"kept/{n}" for n in store.names("kept") - set(kept) if _record(store, n)]
        for names in (marks, chunks, lapsed, records):
            in_parallel(store.remove, names, store)
        for name in chunks if store.is_local else ():
            with suppress(OSError):  # a folder that still holds something stays
                for folder in Path(name).parents[:-1]:
                    Path(store.path(str(folder))).rmdir()
    return freed


def _claims(store: Store) -> tuple[set[str], list[str]]:
    """The keys that live runs need, and the files of claims that have lapsed."""
    keys: set[str] = set()
    lapsed = []
    for name in (n for n in store.names("live") if re.fullmatch("[0-9a-f]{32}", n)):
        beat, listed = store.get(f"live/{name}"), store.get(f"live/{name}-keys")
        if time.time() - float(beat or 0) > LAPSE:
            lapsed += [f"live/{name}", f"live/{name}-keys"]
        elif listed is None:
            raise DaskspkError("a run is still surveying its audio; clean once it has planned")
        else:
            keys.update(listed.decode().split())
    return keys, lapsed


def _own_files(store: Store) -> Iterator[tuple[str, re.Match[str], int]]:
    """The files whose names only daskspk would make, with their sizes."""
    with reaching():
        root, files = store.files.info(store.url)["name"], store.files.find(store.url, detail=True)
    for path, about in files.items():
        name = path.removeprefix(root).lstrip("/")
        if found := _ATTEMPT.fullmatch(name) or _MARK.fullmatch(name):
            yield name, found, about["size"]


def _marks(store: Store, keys: set[str]) -> dict[str, dict[str, Any]]:
    def mark(key: str) -> dict[str, Any]:
        with suppress(DamagedError):
            return Artefact(store, key).mark
        return {}

    ours = _ours(keys)
    return {k: m for k, m in zip(ours, in_parallel(mark, ours, store), strict=True) if m}


def _ours(keys: set[str]) -> list[str]:
    return sorted(key for key in keys if _MARK.fullmatch(f"marks/{key}"))


def _record(store: Store, name: str) -> dict[str, Any]:
    with suppress(ValueError):
        record: dict[str, Any] = json.loads(store.get(f"kept/{name}") or b"")
        return record
    return {}


def _listing(out: str) -> str:
    with reaching():
        found = [
            filesystem(place).find(place, detail=True)
            for place in (results.location(out), results.beside(out, "report.html"))
        ]
    fields = ("name", "size", "mtime", "ETag")
    return fingerprint([[str(f.get(k)) for k in fields] for each in found for f in each.values()])
