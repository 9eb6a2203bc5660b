"""The second phase of a run: a pure function from settings and survey to nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, product

from daskspk.corpus.protocol import numbered
from daskspk.errors import DaskspkError
from daskspk.settings import Experiment, Params
from daskspk.stages import results
from daskspk.stages.mixing import mixtures
from daskspk.stages.node import Node
from daskspk.systems.back_end import scores
from daskspk.systems.catalogue import BACK_ENDS, System
from daskspk.systems.material import Condition, Material
from daskspk.systems.sizes import sized


@dataclass
class Repeat:
    """The nodes of one seed."""

    folds: list[Material]
    trials: Node
    mixtures: dict[Condition, list[Node]]
    cells: dict[tuple[str, Condition], Node] = field(default_factory=dict)
    pooled: dict[tuple[str, str], Node] = field(default_factory=dict)  # by system and channel
    params: dict[str, list[Params]] = field(default_factory=dict)  # by system, then by fold


@dataclass
class Plan:
    experiment: Experiment
    systems: list[System]
    conditions: list[Condition]
    repeats: dict[int, Repeat] = field(default_factory=dict)
    records: list[Node] = field(default_factory=list)  # of the training mixtures

    def figures(self) -> Iterator[Node]:
        for repeat in self.repeats.values():
            yield from (repeat.trials, *repeat.cells.values(), *repeat.pooled.values())

    def targets(self) -> Iterator[Node]:
        yield from self.figures()
        for repeat in self.repeats.values():
            yield from chain.from_iterable(repeat.mixtures.values())
        yield from self.records


def conditions_of(experiment: Experiment) -> list[Condition]:
    noise = experiment.noise
    grid = [(None, float("inf")), *product(noise.test, sorted(noise.snr))]
    return [
        Condition(name, snr, channel) for channel in experiment.channel.test for name, snr in grid
    ]


def make_plan(
    experiment: Experiment, systems: list[System], materials: dict[int, list[Material]]
) -> Plan:
    plan = Plan(experiment, systems, conditions_of(experiment))
    for seed, folds in materials.items():
        records = {
            condition: [
                mixtures(batch=part.batch) for fold in folds for part in fold.tests(condition)
            ]
            for condition in plan.conditions
            if condition.noise
        }
        repeat = plan.repeats[seed] = Repeat(folds, _trial_list(folds), records)
        for system in systems:
            try:
                _add_system(repeat, system, plan)
            except DaskspkError as error:
                raise DaskspkError(f"{system.name}: {error}") from None
        plan.records += [mixtures(batch=batch) for fold in folds for batch in fold.noisy_training()]
    return plan


def _add_system(repeat: Repeat, system: System, plan: Plan) -> None:
    repeat.params[system.name] = [sized(system.params, fold) for fold in repeat.folds]
    folds = [
        scores(BACK_ENDS[params.back_end](params, fold), params.norm, fold, plan.conditions)
        for params, fold in zip(repeat.params[system.name], repeat.folds, strict=True)
    ]
    shared = {"trials": repeat.trials, "metrics": plan.experiment.metrics}
    for condition, *parts in zip(plan.conditions, *folds, strict=True):
        repeat.cells[system.name, condition] = results.cell(scores=list(chain(*parts)), **shared)
    for channel in plan.experiment.channel.test:
        noisy = sorted(c for c in plan.conditions if c.noise and c.channel == channel)
        cells = [repeat.cells[system.name, c] for c in noisy or [Condition(channel=channel)]]
        repeat.pooled[system.name, channel] = results.pool(cells=cells, **shared)


def _trial_list(folds: list[Material]) -> Node:
    trials = [fold.protocol.trials for fold in folds]
    numbers = numbered(*(side for each in trials for side in (each.tests, each.models)))
    sides = zip(numbers[::2], numbers[1::2], trials, strict=True)
    return results.trial_list(folds=[results.Labels(t, m, each.pairs) for t, m, each in sides])
