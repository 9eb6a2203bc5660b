"""The second phase of a run: a pure function from settings and survey to nodes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product

from daskspk.errors import DaskspkError
from daskspk.settings import Experiment
from daskspk.stages import figures
from daskspk.stages.mixing import mixtures
from daskspk.stages.node import Node, walk
from daskspk.systems.catalogue import System
from daskspk.systems.material import Condition, Material
from daskspk.systems.scoring import calibration, listed, scored
from daskspk.systems.sizes import sized

type Imported = Mapping[tuple[int, str, Condition], Node]  # by seed, system and condition


@dataclass(frozen=True)
class Inputs:
    """All that a plan is made from. A detached run takes this to the cluster."""

    experiment: Experiment
    systems: list[System]
    materials: dict[int, list[Material]]  # by seed, then by fold
    imported: Imported
    packs: list[str]  # the keys of the decoded audio
    skipped: list[str]


@dataclass
class Repeat:
    """The nodes of one seed."""

    folds: list[Material]
    trials: Node
    mixtures: dict[Condition, list[Node]]
    cells: dict[tuple[str, Condition], Node] = field(default_factory=dict)
    pooled: dict[tuple[str, str], Node] = field(default_factory=dict)  # by system and channel
    systems: dict[str, list[System]] = field(default_factory=dict)  # with each fold's sizes


@dataclass
class Plan:
    inputs: Inputs
    conditions: list[Condition]
    repeats: dict[int, Repeat] = field(default_factory=dict)
    records: list[Node] = field(default_factory=list)  # of the training mixtures

    @cached_property
    def targets(self) -> list[Node]:
        found: list[Node] = []
        for repeat in self.repeats.values():
            found += [repeat.trials, *repeat.cells.values(), *repeat.pooled.values()]
            found += chain.from_iterable(repeat.mixtures.values())
        return found + self.records

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.targets)

    def keys(self) -> list[str]:
        """All that a run of this plan keeps in the store."""
        return self.inputs.packs + [node.key for node in self.nodes if node.stage.stored]

    def figures_of(self, system: str) -> Iterator[Node]:
        for repeat in self.repeats.values():
            yield from (repeat.cells[system, condition] for condition in self.conditions)
            yield from (repeat.pooled[system, c] for c in self.inputs.experiment.channel.test)


def conditions_of(experiment: Experiment) -> list[Condition]:
    noise = experiment.noise
    grid = [(None, float("inf")), *product(noise.test, sorted(noise.snr))]
    return [
        Condition(name, snr, channel) for channel in experiment.channel.test for name, snr in grid
    ]


def make_plan(inputs: Inputs) -> Plan:
    plan = Plan(inputs, conditions_of(inputs.experiment))
    for seed, folds in inputs.materials.items():
        records = {
            condition: [
                mixtures(batch=part.batch) for fold in folds for part in fold.tests(condition)
            ]
            for condition in plan.conditions
            if condition.noise
        }
        trials = listed([fold.protocol.trials for fold in folds])
        repeat = plan.repeats[seed] = Repeat(folds, trials, records)
        for system in inputs.systems:
            try:
                _add_system(repeat, system, plan)
            except DaskspkError as error:
                raise DaskspkError(f"{system.name}: {error}") from None
        plan.records += [mixtures(batch=batch) for fold in folds for batch in fold.noisy_training()]
    return plan


def _add_system(repeat: Repeat, system: System, plan: Plan) -> None:
    experiment, name, seed = plan.inputs.experiment, system.name, repeat.folds[0].seed
    repeat.systems[name] = [sized(system, fold) for fold in repeat.folds]
    folds = list(zip(repeat.systems[name], repeat.folds, strict=True))
    calibrations: list[Node] | None = [] if system.members else None
    if system.params.scores:
        scores = [[[plan.inputs.imported[seed, name, c]] for c in plan.conditions]]
    else:
        scores = [
            scored(own, fold, list(map(fold.hearing, plan.conditions))) for own, fold in folds
        ]
        if experiment.protocol.development and not system.members:
            calibrations = [calibration(own, fold) for own, fold in folds]
    shared = {"trials": repeat.trials, "metrics": experiment.metrics}
    for condition, *parts in zip(plan.conditions, *scores, strict=True):
        repeat.cells[name, condition] = figures.cell(
            scores=list(chain(*parts)), calibrations=calibrations, **shared
        )
    for channel in experiment.channel.test:
        noisy = sorted(c for c in plan.conditions if c.noise and c.channel == channel)
        cells = [repeat.cells[name, c] for c in noisy or [Condition(channel=channel)]]
        repeat.pooled[name, channel] = figures.pool(cells=cells, **shared)
