"""Writing a run's results to its folder, without losing what was there.

Systems of the same experiment join those in the folder. Figures that would be lost are set aside.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import xarray as xr
from zarr.storage import LocalStore

from daskspk.engine.cube import stamped
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.groups import Computed, Saved, Sources, write_groups
from daskspk.engine.merging import joined, loses_figures, updated
from daskspk.engine.plan import Plan
from daskspk.engine.raw_scores import index_of, metadata_of
from daskspk.engine.status import Journal
from daskspk.errors import DaskspkError
from daskspk.paths import moved_with
from daskspk.store import Store, fingerprint, records, replacing, results
from daskspk.store.checksums import DamagedResultsError
from daskspk.store.locking import Lock
from daskspk.store.records import Record
from daskspk.systems.dataset import description_of

# What one run gave to the results: its `systems` that are still there, the `keys` of its work, and
# what `Computed` needs.
type Share = dict[str, Any]


@dataclass(frozen=True)
class Destination:
    store: Store
    out: str | None
    report: Callable[[str], object]  # called on `out` once the results are there
    file: str = ""  # the experiment's, if it has one
    adds_to: str | None = None  # for `score`: the `setup_at` of the results that it read


@dataclass
class Earlier:
    """The results that a run finds in its folder."""

    notes: dict[str, Any]
    records: dict[str, Record]
    cube: xr.Dataset | None = None  # none if they are damaged, and the store cannot mend them
    saved: Saved | None = None  # none if they are damaged
    sources: Sources = field(default_factory=dict)

    def shares(self) -> list[Share]:
        """A record of the first release lists only the keys."""
        for record in self.records.values():
            whole = {"systems": list(self.sources), "keys": record.keys}
            return list(record.details.get("shares", [whole]))
        return []


def setup_at(place: str) -> str:
    """What the systems of some results have in common."""
    notes = results.notes(place)
    return str(notes.get("setup", notes["run"]))


def publish(
    plan: Plan, layout: CubeLayout, new: xr.Dataset, to: Destination, journal: Journal
) -> None:
    def say(text: str) -> None:
        """To `status` too, since a detached run has no terminal."""
        journal.say(text)
        journal.message = f"{journal.message}\n{text}".strip()

    assert to.out
    store, place = to.store, results.location(to.out)
    computed = cache(lambda: Computed.of(plan, layout, new.failure.values.tolist(), store))
    with Lock(place, journal.say) as lock:
        replacing.settle(place)
        old = _earlier(place, store, new)
        cube, notes = _outcome(old, new, _setup(plan, layout), to, place)
        # Metadata is in no key and no figure, but new metadata must still reach the results.
        notes["metadata"] = (
            old.notes.get("metadata") if to.adds_to else fingerprint(metadata_of(plan))
        )
        is_current = bool(old.saved) and notes == old.notes
        record = next((each for each in old.records.values() if each.out == place), None)
        report = record.details.get("report") if record and notes == old.notes else None
        if not (is_current and record and set(record.keys).issuperset(plan.keys())):
            share = {"keys": plan.keys(), "computed": computed().to_json()}
            record = _record(old, cube, notes, share | {"systems": layout.axes["system"]})
        if not is_current:
            index = old.saved.raw if old.saved and to.adds_to else index_of(plan, store)
            own = dict.fromkeys(layout.axes["system"], computed())
            sources = {name: own.get(name) or old.sources[name] for name in cube.system.values}

            def write(draft: LocalStore) -> None:
                replacing.write_group(cube.assign_attrs(checksums="crc32"), draft)
                write_groups(sources, index, draft)

            keep_old = _must_keep(old, cube, place)
            with replacing.drafting(place, write, notes) as draft:
                lock.confirm()
                records.save(store, record)
                replacing.replace(draft, place, keep_old=keep_old, say=say)
            if keep_old and not old.saved:
                say("They are damaged. Run again, or score again, any system that they alone hold.")
            find = records.finder(store)
            for name, each in () if keep_old else old.records.items():
                if place in each.places(store) and not find(each):
                    records.remove(store, name)
        if report != _report_checksum(place):
            to.report(to.out)
        if record.details.get("report") != (report := _report_checksum(place)):
            records.save(store, replace(record, details=record.details | {"report": report}))


def _earlier(place: str, store: Store, new: xr.Dataset) -> Earlier:
    notes = results.notes(place)
    old = Earlier(notes, records.of_run(store, place, notes["run"]))
    with suppress(DamagedResultsError):
        (found := results.Results(place)).verify()
        old.cube = new if notes["run"] == new.attrs["run"] else found.open()  # saves a read
        old.saved = Saved(found)
        old.sources = dict.fromkeys(old.cube.system.values, old.saved)
        return old
    shares = old.shares()
    if shares and all("computed" in share for share in shares):
        details = next(iter(old.records.values())).details
        runs = [(Computed.from_json(s["computed"], store), s["systems"]) for s in shares]
        cube = joined([run.cube().sel(system=names) for run, names in runs], details["systems"])
        # The id is a hash of the figures, so it shows whether the store still has them all.
        if stamped(cube.assign_attrs(details["attributes"])).attrs["run"] == notes["run"]:
            old.cube, old.notes = cube.assign_attrs(details["attributes"]), details["notes"]
            old.sources = {name: run for run, names in runs for name in names}
    return old


def _outcome(
    old: Earlier, new: xr.Dataset, setup: str, to: Destination, place: str
) -> tuple[xr.Dataset, dict[str, Any]]:
    """The cube that the folder is to hold, and the notes on it."""
    cube, file = new, old.notes.get("file", "")
    files = [moved_with(file, old.notes.get("place", ""), place), file]
    if to.adds_to:
        if old.cube is None or not old.saved or setup_at(place) != to.adds_to:
            raise DaskspkError(f"{place} has just changed, or is damaged; run the experiment again")
        if old.cube.attrs["trials"] != new.attrs["trials"]:
            raise DaskspkError(
                f"the corpus does not give the trials of {place}; name the right one with --corpus"
            )
        cube, setup = updated(old.cube, new, adding=True), to.adds_to
    elif old.cube is not None and old.notes.get("setup") == setup and to.file in files:
        cube = updated(old.cube, new, adding=False)
    notes = {"run": cube.attrs["run"], "setup": setup, "place": place, "store": to.store.url}
    return cube, notes | {"file": files[0] if to.adds_to else to.file}


def _setup(plan: Plan, layout: CubeLayout) -> str:
    """A hash of all but the systems. Audio counts by its samples, and not by its place."""
    experiment = plan.inputs.experiment
    places = {"path", "types", "enrolment", "trials"}
    tables = (experiment.protocol, experiment.noise, experiment.channel, experiment.metrics)
    learned_from = []
    for fold in (fold for repeat in plan.repeats.values() for fold in repeat.folds):
        roles = [fold.protocol.background, *(m.utterances for m in fold.protocol.trials.models)]
        speech = [[(u.speaker, u.corpus, fold.clips[u.id].digest) for u in role] for role in roles]
        steps = [description_of(step) for own in fold.train_channels.values() for step in own]
        learned_from.append(fingerprint([speech, dict(fold.train_noises), *steps]))
    return fingerprint(
        [
            [
                layout.attributes[name]
                for name in ("task", "axes", "trials", "audio", "sample_rate")
            ],
            [table.model_dump(exclude=places) for table in tables],
            [source.trains for source in experiment.corpus.background],
            [experiment.seed, experiment.grid],
            learned_from,
        ]
    )


def _must_keep(old: Earlier, cube: xr.Dataset, place: str) -> bool:
    if old.cube is None:
        return results.are_at(place) and old.notes["run"] != cube.attrs["run"]
    # If a system failed, keep the last complete results too.
    return loses_figures(old.cube, cube) or bool(cube.attrs["failed"] and not old.cube.failed)


def _record(old: Earlier, cube: xr.Dataset, notes: dict[str, Any], new: Share) -> Record:
    names, shares = cube.system.values.tolist(), [new]
    others = set(names).difference(new["systems"])
    for share in old.shares():
        if kept := [name for name in share["systems"] if name in others]:
            shares.insert(-1, share | {"systems": kept})
    keys = sorted({key for share in shares for key in share["keys"]})
    details = {"shares": shares, "systems": names, "attributes": cube.attrs, "notes": notes}
    return Record(notes["place"], notes["run"], keys, notes["store"], details)


def _report_checksum(place: str) -> int:
    folder, _, name = results.beside(place, "report.html").rpartition("/")
    return zlib.crc32(Store(folder).get(name) or b"")
