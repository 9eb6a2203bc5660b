"""From settings to the data of each seed and fold, or to a list of all that is wrong."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import Any

from daskspk.conditions.bank import Role, Supply
from daskspk.conditions.channels import (
    Chain,
    chains_of,
    functions_of,
    recordings_of,
    share_rooms,
    supplied,
)
from daskspk.conditions.grid import conditions_of, durations_of
from daskspk.conditions.noise import noise_from_speech, share_out
from daskspk.corpus.clips import Clip
from daskspk.corpus.layouts import read_corpus
from daskspk.corpus.listed import listed_trials
from daskspk.corpus.manifest import by_speaker
from daskspk.corpus.noises import FROM_SPEECH, find_noises, find_rooms
from daskspk.corpus.protocol import Protocol
from daskspk.corpus.roles import limit_speakers, make_protocols
from daskspk.engine import checks, reuse
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise, on_threads
from daskspk.engine.imported import import_scores
from daskspk.engine.ingest import Ingested, Wanted, ingest
from daskspk.engine.plan import Inputs, Plan, make_plan
from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.graph.node import Node
from daskspk.metrics.base import Metric
from daskspk.metrics.signal import SignalMetric
from daskspk.plugins.code import Code
from daskspk.results.metrics import metrics_of
from daskspk.seeding import shuffled
from daskspk.settings import Experiment
from daskspk.settings.component import Components
from daskspk.store import Artefact, StorageError, Store
from daskspk.systems.catalogue import System, resolve
from daskspk.systems.dataset import Dataset
from daskspk.systems.quality import signal_metrics_of

MAX_CELLS = 100_000
MAX_TRAINING_COPIES = 1_000
MAX_TALKS = 1_000
MAX_TALKERS = 100  # utterances; each task that hears them carries the list


@dataclass(frozen=True)
class Request:
    """All that can be known, and checked, without opening any audio."""

    experiment: Experiment
    systems: list[System]
    channels: dict[str, Chain]  # before they have their rooms and talkers
    metrics: tuple[Metric, ...]
    measures: tuple[SignalMetric, ...]
    codes: list[Code]  # of the extensions, and of the channels' functions
    wanted: Wanted
    problems: list[str]
    redo: list[System]  # emptied once their finished work is withdrawn

    @classmethod
    def of(cls, experiment: Experiment, redo: Sequence[str] = ()) -> Request:
        components, noise = Components(experiment.extensions, experiment.folder), experiment.noise
        systems, channels = resolve(experiment, components), chains_of(experiment, components)
        metrics = metrics_of(experiment, components)
        measures = signal_metrics_of(experiment, components)
        problems: list[str] = []
        names = {name for system in systems for name in (system.name, system.listed_as)}
        refuse(
            "cannot redo", [unknown("system", name, names) for name in redo if name not in names]
        )
        axes = systems, experiment.channel.test, durations_of(experiment), experiment.seed
        cells = prod(map(len, axes)) * (1 + len(noise.test) * len(noise.snr))
        if cells > MAX_CELLS:
            raise DaskspkError(f"the grid has {cells:,} cells, over {MAX_CELLS:,}; split the run")
        conditions_of(experiment)  # it refuses a wrong grid
        if len(noise.train) * len(noise.train_snr) > MAX_TRAINING_COPIES:
            raise DaskspkError(f"noise.train × train_snr is over {MAX_TRAINING_COPIES:,} pairs")
        manifest, rules = read_corpus(experiment.corpus), experiment.protocol
        if rules.trials or rules.enrolment:
            with _noting(problems):
                listed_trials([u for u in manifest if u.corpus == 0], rules)
        if not problems:
            manifest = limit_speakers(manifest, experiment)
        again = [system for system in systems if {system.name, system.listed_as} & set(redo)]
        used = [channels[name] for name in (*experiment.channel.test, *experiment.channel.train)]
        recorded = experiment.channel.model_copy(update={"test": recordings_of(used), "train": ()})
        wanted = Wanted(manifest, find_noises(noise), find_rooms(recorded, ()))
        codes = [*components.codes, *functions_of(used)]
        return cls(experiment, systems, channels, metrics, measures, codes, wanted, problems, again)


@dataclass(frozen=True)
class Prepared:
    experiment: Experiment
    ingested: Ingested
    plan: Plan | None
    problems: list[str]

    def checked(self) -> Plan:
        if self.plan is None:
            raise DaskspkError("\n".join(self.problems))
        return self.plan


def prepare(request: Request, store: Store, workers: Workers, progress: Progress) -> Prepared:
    experiment, problems = request.experiment, list(request.problems)
    found = ingest(experiment, request.wanted, store, workers, progress)
    if experiment.corpus.skip_bad_files:
        found = checks.without_copies(found)
        for kind, files in (
            (found.noises, request.wanted.noises),
            (found.rooms, request.wanted.rooms),
        ):
            problems += [
                f'no file of "{name}" is usable' for name in kind if files[name] and not kind[name]
            ]
    else:
        bad = [*found.bad_files, *checks.shared_audio(found)]
        heading = "mend or remove these files, or set corpus.skip_bad_files = true"
        with _noting(problems):
            refuse(heading, bad, most=None)
    reuse.retire_plugins(request.redo, store)
    reuse.choose_revisions([*request.codes, *reuse.plugins_of(request.systems)], store, workers)
    datasets = {}
    for seed in () if request.problems else experiment.seed:
        with _noting(problems):
            protocols = make_protocols(found.manifest, experiment, seed)
            problems += [leak for protocol in protocols for leak in checks.leaks(found, protocol)]
            datasets[seed] = [_dataset(request, seed, p, found, store, progress) for p in protocols]
    plan = None
    with _noting(problems):
        imported = import_scores(experiment, request.systems, datasets, store)
        packs = [node.key for node in (*found.packs, *imported.values())]
        plan = make_plan(
            Inputs(
                experiment,
                request.systems,
                request.metrics,
                request.measures,
                datasets,
                imported,
                packs,
                found.bad_files,
            )
        )
    if plan and not problems:
        reuse.withdraw_work(request.redo, plan, store)
        request.redo.clear()
    return Prepared(experiment, found, None if problems else plan, list(dict.fromkeys(problems)))


def _dataset(
    request: Request,
    seed: int,
    protocol: Protocol,
    found: Ingested,
    store: Store,
    progress: Progress,
) -> Dataset:
    def notes_of(node: Node, name: str) -> dict[str, Any]:
        failures = materialise([node], store, on_threads, progress)
        refuse(f"cannot make {name}", list(map(str, failures.values())))
        found.packs.append(node)
        return Artefact(store, node.key).notes

    def rooms_of(node: Node) -> list[Clip]:
        return [Clip("room", pack=node.key, **clip) for clip in notes_of(node, "rooms")["clips"]]

    experiment, noises = request.experiment, dict(found.noises)
    for name, files in request.wanted.noises.items():
        if not files and name.lower() in FROM_SPEECH:
            node = _noise_from_speech(name.lower(), seed, protocol, found)
            noises[name] = [Clip(name.lower(), pack=node.key, **notes_of(node, name)["clip"])]
    train, test = share_out(experiment.noise, noises)
    trained, tested = _channels(request, seed, protocol, found, rooms_of)
    return Dataset(
        experiment, found.rate, seed, protocol, found.clips, train, test, tested, trained
    )


def _channels(
    request: Request,
    seed: int,
    protocol: Protocol,
    found: Ingested,
    made: Callable[[Node], Sequence[Clip]],
) -> Iterator[dict[str, Chain]]:
    """Training's and then the tests', which share no room and, given two, no talker."""
    channel = request.experiment.channel
    train, test = ({n: request.channels[n] for n in own} for own in (channel.train, channel.test))
    rooms = share_rooms(train.values(), test.values(), found.rooms)
    trials = protocol.trials
    evaluated = {model.speaker for model in trials.models} | {u.speaker for u in trials.tests}
    others = by_speaker([u for u in protocol.background if u.speaker not in evaluated])
    order = shuffled(others, seed, "talkers")
    roles: tuple[Role, Role] = "train", "test"
    talkers = order[1::2] or order, order[::2]
    for role, chains, own, speakers in zip(roles, (train, test), rooms, talkers, strict=True):
        names = shuffled((u.id for name in speakers for u in others[name]), seed, "talkers")
        talks = [found.clips[name] for name in names[:MAX_TALKERS]]
        supply = Supply(found.rate.audio, seed, role, own, found.rooms, talks, made)
        yield {name: supplied(chain, supply) for name, chain in chains.items()}


def _noise_from_speech(kind: str, seed: int, protocol: Protocol, found: Ingested) -> Node:
    enrolled = {model.speaker for model in protocol.trials.models}
    strangers = [u.id for u in protocol.background if u.speaker not in enrolled]
    if not strangers:
        raise DaskspkError(
            f"noise.path has no {kind}, and making it needs speakers who are not evaluated; run "
            "`daskspk fetch mini-librispeech` and add it to corpus.background"
        )
    clips = [found.clips[name] for name in shuffled(strangers, seed, "talk")[:MAX_TALKS]]
    return noise_from_speech(kind=kind, clips=clips, rate=found.rate.audio, seed=seed)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except DaskspkError as error:
        problems.append(str(error))
