"""An experiment's channels, each a chain of degradations."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import ceil, prod
from pathlib import Path
from typing import Any

from daskspk.audio.codecs import FORMATS
from daskspk.conditions.bank import Banked, Supply
from daskspk.conditions.base import Degradation
from daskspk.conditions.function import FunctionDegradation
from daskspk.conditions.microphone import Microphone
from daskspk.conditions.noise_entry import NoiseEntry
from daskspk.conditions.room import Room
from daskspk.corpus.clips import Clip
from daskspk.corpus.noises import named_files
from daskspk.errors import DaskspkError, unknown
from daskspk.plugins.code import Code
from daskspk.settings import Experiment
from daskspk.settings.component import Components
from daskspk.settings.plugins import Plugin

type Chain = tuple[Degradation, ...]
type Step = str | dict[str, Any]  # as the experiment file has it

MAX_STEPS = 50


def chains_of(experiment: Experiment, components: Components) -> dict[str, Chain]:
    """By name: those that are tested, that train, or that `channel.steps` only defines."""
    channel, chains = experiment.channel, dict[str, Chain]()
    recorded = named_files(channel.path)
    for name in dict.fromkeys([*channel.steps, *channel.test, *channel.train]):
        where = f"{experiment.file} is not valid for the channel {name}"
        steps = channel.steps.get(name, [name])
        chains[name] = chain_of(steps, components, recorded, where, experiment.folder)
    return chains


def chain_of(
    steps: Sequence[Step],
    components: Components,
    recorded: Collection[str],
    where: str,
    folder: Path,
) -> Chain:
    """`recorded` has the names of the user's impulse responses, in lower case."""
    if len(steps) > MAX_STEPS:
        raise DaskspkError(f"{where}: a chain has at most {MAX_STEPS} steps")
    wanted = (step for step in steps if str(step).lower() != "none")
    chain = tuple(_step(step, components, recorded, where, folder) for step in wanted)
    if sum(isinstance(step, NoiseEntry) for step in chain) > 1:
        raise DaskspkError(f"{where}: the noise enters once; keep one step of that kind")
    if not 0.25 <= prod(step.stretch for step in chain) <= 4:
        raise DaskspkError(f"{where}: its steps together change the speed over four times")
    return chain


def _step(
    step: Step, components: Components, recorded: Collection[str], where: str, folder: Path
) -> Degradation:
    if isinstance(step, str):
        # The user's file called room.wav is that file, whatever else has its name.
        if step.lower() in recorded and step.lower() != "telephone":
            return Room(recorded=step)
        step = {"call" if ":" in step else "kind": step}
    if "call" in step:
        return FunctionDegradation(plugin=Plugin.read(step, where, folder))
    if not isinstance(kind := step.get("kind"), str):
        raise DaskspkError(f'{where}: a step needs a kind or a call, as in {{ kind = "room" }}')
    if known := [name for name in (kind, kind.lower()) if components.offers(Degradation, name)]:
        return components.build(Degradation, step | {"kind": known[0]}, where)
    if kind.lower() in FORMATS:
        return components.build(Degradation, step | {"kind": "codec", "name": kind.lower()}, where)
    files = recorded if len(step) == 1 else ()
    if kind.lower() in files:
        return Room(recorded=kind)
    names = ["none", *components.of_kind(Degradation), *FORMATS, *files]
    hint = "" if recorded else "\n  For recorded rooms, set channel.path to their folder."
    raise DaskspkError(f"{where}: {unknown('channel or degradation', kind, names)}{hint}")


def recordings_of(chains: Iterable[Chain], *kinds: type[Room | Microphone]) -> list[str]:
    """The names of the impulse responses that the chains use, in steps of those kinds or any."""
    steps = (s for chain in chains for s in chain if isinstance(s, kinds or (Room, Microphone)))
    return list(dict.fromkeys(step.recorded for step in steps if step.recorded))


def functions_of(chains: Iterable[Chain]) -> Iterator[Code]:
    return (s.plugin.code for chain in chains for s in chain if isinstance(s, FunctionDegradation))


def supplied(chain: Chain, supply: Supply) -> Chain:
    return tuple(step.supplied(supply) if isinstance(step, Banked) else step for step in chain)


def share_rooms(
    train: Iterable[Chain], test: Iterable[Chain], clips: Mapping[str, Sequence[Clip]]
) -> tuple[dict[str, Sequence[Clip]], dict[str, Sequence[Clip]]]:
    """As with noise: training takes the first half of a room's files, and tests the rest."""
    trained = {n: clips[n][: ceil(len(clips[n]) / 2)] for n in recordings_of(train, Room)}
    taken = {clip.digest for own in trained.values() for clip in own}
    tested = dict[str, Sequence[Clip]]()
    for name in recordings_of(test, Room):
        tested[name] = [clip for clip in clips[name] if clip.digest not in taken]
        if clips[name] and not tested[name]:
            raise DaskspkError(
                f'training uses all the responses of the test room "{name}"; add one, or put '
                "another room in channel.train"
            )
    return trained, tested
