"""The first phase of a run: bring the audio into the store, and learn what it is."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import nsmallest
from pathlib import Path
from statistics import median_high
from typing import Any

from daskspk.arrays import Hertz, Seconds
from daskspk.audio.decoding import Origin
from daskspk.corpus.clips import NARROWBAND, Clip, Kind, decode_pack, probe_rates
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.stamps import stamps_of
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise, on_threads
from daskspk.engine.progress import Progress
from daskspk.errors import refuse
from daskspk.graph.batching import stable_batches
from daskspk.graph.node import Node
from daskspk.paths import is_url
from daskspk.seeding import draw
from daskspk.settings import Experiment
from daskspk.store import Artefact, Store
from daskspk.store.artefact import marks_of
from daskspk.systems.rates import Rates

PACK_BYTES = 2**24
MAX_IN_PACK = 500
MAX_PROBED = 25  # files of a corpus, from which its bandwidth is judged
BYTES_PER_SECOND = 32_000

type Notes = dict[str, list[dict[str, Any]]]  # on each file, by the key of its pack
type File = tuple[str, Origin, dict[str, Any]]  # its pack's key, where it is, and its notes


@dataclass
class Ingested:
    rate: Rates
    manifest: list[Utterance] = field(default_factory=list)  # the good utterances, as cut
    clips: dict[str, Clip] = field(default_factory=dict)
    noises: dict[str, list[Clip]] = field(default_factory=dict)
    rooms: dict[str, list[Clip]] = field(default_factory=dict)
    file_rates: Counter[Hertz] = field(default_factory=Counter)
    bad_files: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)  # files, by the noise's name
    packs: list[Node] = field(default_factory=list)


@dataclass(frozen=True)
class Wanted:
    """The audio that an experiment names."""

    manifest: list[Utterance]
    noises: dict[str, list[str]]
    rooms: dict[str, list[str]]


def ingest(
    experiment: Experiment, wanted: Wanted, store: Store, workers: Workers, progress: Progress
) -> Ingested:
    sources, corpora = [experiment.corpus, *experiment.corpus.background], defaultdict(list)
    for utterance in wanted.manifest:
        corpora[utterance.corpus].append(utterance)
    probes = [_probe(corpora[number]) for number in sorted(corpora)]
    rates = Rates.of(experiment, _filled_rates(probes, store, progress))
    rate = rates.audio
    speech = {
        n: _packs([u.origin for u in own], rate, "speech", sources[n].segment)
        for n, own in corpora.items()
    }
    noises = {
        name: _packs(list(map(Origin, files)), rate, "noise")
        for name, files in wanted.noises.items()
    }
    rooms = {
        name: _packs(list(map(Origin, files)), rate, "room") for name, files in wanted.rooms.items()
    }
    result = Ingested(
        rates,
        packs=[p for kind in (speech, noises, rooms) for packs in kind.values() for p in packs],
    )
    notes = _decode(result.packs, store, workers, progress)
    result.packs += [probe for probe in probes if store.has(probe.key)]

    for number, utterances in corpora.items():
        for utterance, (pack, origin, file) in zip(
            utterances, _files(speech[number], notes), strict=True
        ):
            result.bad_files += [f"{origin} {file['problem']}"] if "problem" in file else []
            result.file_rates.update([file["rate"]] if "rate" in file else [])
            pieces = file.get("clips", [])
            for i, piece in enumerate(pieces):
                cut = utterance
                if len(pieces) > 1:  # the pieces of a file are one recording
                    cut = replace(cut, id=f"{cut.id}@{i:04d}", recording=cut.recording or cut.id)
                result.manifest.append(cut)
                result.clips[cut.id] = Clip(cut.id, pack=pack, **piece)
    for found, kind in ((result.noises, noises), (result.rooms, rooms)):
        for name, packs in kind.items():
            found[name] = _clips(name, list(_files(packs, notes)), result)
    return result


def _probe(utterances: Sequence[Utterance]) -> Node:
    origins = [u.origin for u in nsmallest(MAX_PROBED, utterances, key=lambda u: draw(u.id))]
    return probe_rates(origins=origins, stamps=list(stamps_of(origins).values()))


def _filled_rates(probes: Sequence[Node], store: Store, progress: Progress) -> list[Hertz]:
    """For each corpus, the rate that most of its files fill."""
    failures = materialise(probes, store, on_threads, progress)
    refuse("decoding failed", [str(failure) for failure in failures.values()])
    notes = [Artefact(store, probe.key).notes for probe in probes]
    for probe, found in zip(probes, notes, strict=True):
        if found["retry"]:
            store.withdraw(probe.key)
    return [median_high(found["rates"] or [NARROWBAND]) for found in notes]


def _packs(
    origins: list[Origin], rate: Hertz, kind: Kind, segment: Seconds | None = None
) -> list[Node]:
    stamps = stamps_of(origins)

    def size(origin: Origin) -> float:
        whole = sum(stamp[0] for stamp in stamps[origin.path])
        each = 2 if origin.in_samples else BYTES_PER_SECOND
        part = whole if origin.end is None else (origin.end - origin.start) * each
        return max(part, PACK_BYTES / MAX_IN_PACK)

    return [
        decode_pack(
            origins=run, stamps=[stamps[o.path] for o in run], rate=rate, kind=kind, segment=segment
        )
        for run in stable_batches(origins, str, size, PACK_BYTES)
    ]


def _decode(packs: list[Node], store: Store, workers: Workers, progress: Progress) -> Notes:
    finished = store.finished()
    marks = marks_of(store, finished & {pack.key for pack in packs})
    for key, mark in marks.items():
        if any(file.get("retry") for file in mark["notes"]["files"]):
            store.withdraw(key)
            finished.discard(key)
    needed = [pack for pack in packs if pack.key not in finished]
    local = [p for p in needed if not all(is_url(o.path) for o in p.params["origins"])]
    origins = [pack.params["origins"][0] for pack in local]
    # A command may rest on this machine's programs and working folder.
    here = workers.is_remote and any(o.is_command for p in local for o in p.params["origins"])
    if local and (here or not workers.can_see([origin.path for origin in origins[:1000]])):
        failures = materialise(local, store, on_threads, progress)
        refuse("decoding failed", [str(failure) for failure in failures.values()])
    if needed:
        failures = materialise(needed, store, workers.schedule, progress)
        refuse("decoding failed", [str(failure) for failure in failures.values()])
    marks |= marks_of(store, {pack.key for pack in needed})
    return {key: mark["notes"]["files"] for key, mark in marks.items()}


def _files(packs: Sequence[Node], notes: Notes) -> Iterator[File]:
    for pack in packs:
        for origin, file in zip(pack.params["origins"], notes[pack.key], strict=True):
            yield pack.key, origin, file


def _clips(name: str, files: list[File], result: Ingested) -> list[Clip]:
    """Of a noise or a room. A noise that has other files does without those that are silence."""
    clips = [
        Clip(Path(origin.path).name, pack=pack, **file["clips"][0])
        for pack, origin, file in files
        if "clips" in file
    ]
    for _, origin, file in files:
        if clips and file.get("sparse"):
            result.passed_over[name] += 1
        elif "problem" in file:
            result.bad_files.append(f"{origin} {file['problem']}")
    return clips
