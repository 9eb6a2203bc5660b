"""The store's record of each set of results, and of the work that they need.

A record goes by the id `run` that the results carry, and not only by their place. So it outlives a
move, and other results that are later written to the same place.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from daskspk.errors import DaskspkError
from daskspk.paths import Place, absolute, moved_with
from daskspk.store import results
from daskspk.store.artefact import in_parallel
from daskspk.store.keys import fingerprint
from daskspk.store.store import Store


@dataclass(frozen=True)
class Record:
    out: str  # where the results were written
    run: str
    keys: list[str]
    store: str = ""  # where the store was then
    details: dict[str, Any] = field(default_factory=dict)  # for the next run into these results

    @property
    def name(self) -> str:
        return fingerprint([self.out, self.run])

    def places(self, store: Store) -> list[str]:
        """The results may have moved along with the store."""
        return list(dict.fromkeys([moved_with(self.out, self.store, store.url), self.out]))


def is_named(out: Place, place: str) -> bool:
    """Whether `out` is that place, one for results that are set aside there, or a folder above."""

    def main(path: str) -> str:
        path = re.sub(r"/previous(-\d+)?\.zarr$", f"/{results.NAME}", path)
        return re.sub(r"\.previous(-\d+)?\.zarr$", ".zarr", path) + "/"

    return main(place).startswith(main(absolute(out)))


def save(store: Store, record: Record) -> None:
    store.put(f"kept/{record.name}", json.dumps(vars(record)).encode())


def remove(store: Store, name: str) -> None:
    store.remove(f"kept/{name}")


def read(store: Store, name: str) -> Record | None:
    with suppress(ValueError, TypeError, AttributeError):
        found = json.loads(store.get(f"kept/{name}") or b"")
        return Record(**{k: v for k, v in found.items() if k in [f.name for f in fields(Record)]})
    return None


def read_all(store: Store) -> dict[str, Record | None]:
    """By name; None for one that is damaged."""
    names = sorted(name for name in store.names("kept") if re.fullmatch("[0-9a-f]{32}", name))
    return dict(zip(names, in_parallel(lambda name: read(store, name), names, store), strict=True))


def of_run(store: Store, place: str, run: str | None) -> dict[str, Record]:
    """By name. All records are read only if the results were not written at this place."""
    if not run:
        return {}
    if own := read(store, name := fingerprint([place, run])):
        return {name: own}
    return {
        name: record for name, record in read_all(store).items() if record and record.run == run
    }


def finder(store: Store) -> Callable[[Record], str | None]:
    """Gives a function that says where a record's results are now, if they can be found."""

    @cache
    def runs_at(place: str) -> dict[str, str]:
        with suppress(DaskspkError):  # the disk or the bucket may be out of reach
            return {results.notes(each)["run"]: each for each in [*results.earlier(place), place]}
        return {}

    def find(record: Record) -> str | None:
        return next(filter(None, (runs_at(p).get(record.run) for p in record.places(store))), None)

    return find
