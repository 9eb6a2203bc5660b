"""The second phase of a run: a pure function from settings and ingested audio to nodes."""

import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby

from daskspk.conditions.base import Condition
from daskspk.conditions.batch import noise_draws
from daskspk.conditions.grid import conditions_of
from daskspk.errors import DaskspkError
from daskspk.graph.node import Node, walk
from daskspk.metrics.base import Metric
from daskspk.metrics.signal import SignalMetric
from daskspk.results.cells import cell, pool
from daskspk.results.quality import quality_cell
from daskspk.results.thresholds import at_thresholds
from daskspk.results.trials import listed
from daskspk.settings import Experiment
from daskspk.systems.audio import FrontEnd
from daskspk.systems.base import Recogniser
from daskspk.systems.catalogue import System
from daskspk.systems.dataset import Dataset
from daskspk.systems.fusion import CALIBRATION, Fusion, train_regression
from daskspk.systems.imported import Imported
from daskspk.systems.quality import quality, variable_of
from daskspk.systems.thresholds import thresholds_of

type ImportedScores = Mapping[tuple[int, str, Condition], Node]  # by seed, system and condition


@dataclass(frozen=True)
class Inputs:
    """All that a plan is made from. A detached run takes this to the cluster."""

    experiment: Experiment
    systems: list[System]
    metrics: tuple[Metric, ...]
    measures: tuple[SignalMetric, ...]
    datasets: dict[int, list[Dataset]]  # by seed, then by fold
    imported: ImportedScores
    packs: list[str]  # the keys of the decoded audio
    skipped: list[str]


@dataclass
class Repeat:
    """The nodes of one seed."""

    folds: list[Dataset]
    trials: Node
    mixtures: dict[Condition, list[Node]]
    cells: dict[tuple[str, Condition], Node] = field(default_factory=dict)
    # By system, and by the clean condition of their channel and duration.
    pooled: dict[tuple[str, Condition], Node] = field(default_factory=dict)
    # By system, or under None for the audio before any enhancer.
    quality: dict[tuple[str | None, Condition], Node] = field(default_factory=dict)
    decisions: dict[tuple[str, Condition], Node] = field(default_factory=dict)  # at thresholds
    systems: dict[str, list[System]] = field(default_factory=dict)  # with each fold's sizes


@dataclass
class Plan:
    inputs: Inputs
    conditions: list[Condition]
    repeats: dict[int, Repeat] = field(default_factory=dict)
    records: list[Node] = field(default_factory=list)  # of the training mixtures

    @property
    def first(self) -> Dataset:
        """Of the first seed and fold, for what all of them share."""
        return next(iter(self.repeats.values())).folds[0]

    @cached_property
    def targets(self) -> list[Node]:
        found: list[Node] = []
        for repeat in self.repeats.values():
            found += [repeat.trials, *repeat.cells.values(), *repeat.pooled.values()]
            found += chain(
                repeat.quality.values(), repeat.decisions.values(), *repeat.mixtures.values()
            )
        return found + self.records

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.targets)

    def keys(self) -> list[str]:
        """All that a run of this plan keeps in the store."""
        return self.inputs.packs + [node.key for node in self.nodes if node.stage.stored]

    def figures_of(self, system: str) -> Iterator[Node]:
        for repeat in self.repeats.values():
            for nodes in (repeat.cells, repeat.pooled):
                yield from (nodes[system, c] for c in self.conditions if (system, c) in nodes)

    @cached_property
    def pools(self) -> dict[Condition, list[Condition]]:
        """For each clean condition, the noisy ones of its channel and duration, or else itself."""
        runs = [list(own) for _, own in groupby(self.conditions, lambda c: (c.channel, c.duration))]
        return {clean: sorted(noisy) or [clean] for clean, *noisy in runs}


def make_plan(inputs: Inputs) -> Plan:
    plan = Plan(inputs, conditions_of(inputs.experiment))
    for seed, folds in inputs.datasets.items():
        records = {
            condition: [
                noise_draws(batch=part.batch) for fold in folds for part in fold.tests(condition)
            ]
            for condition in plan.conditions
            if condition.noise or folds[0].tests(condition)[0].batch.records
        }
        trials = listed([fold.protocol.trials for fold in folds])
        repeat = plan.repeats[seed] = Repeat(folds, trials, records)
        _add_quality(repeat, None, FrontEnd(folds[0].rate.audio), plan)
        for system in inputs.systems:
            try:
                _add_system(repeat, system, plan)
            except DaskspkError as error:
                raise DaskspkError(f"{system.name}: {error}") from None
            except Exception as error:
                if not plan.inputs.experiment.extensions:
                    raise
                # The trace shows the line of the user's back end that went wrong.
                place = traceback.extract_tb(error.__traceback__)[-2:]
                raise DaskspkError(
                    f"{system.name}: {error!r}, at\n{''.join(traceback.format_list(place))}"
                ) from None
        plan.records += [
            noise_draws(batch=batch) for fold in folds for batch in fold.noisy_training()
        ]
    return plan


def _add_system(repeat: Repeat, system: System, plan: Plan) -> None:
    experiment, name, seed = plan.inputs.experiment, system.name, repeat.folds[0].seed
    folds = [(system.back_end.sized(fold), fold) for fold in repeat.folds]
    repeat.systems[name] = [replace(system, back_end=own) for own, _ in folds]
    calibrations: list[Node] | None = [] if isinstance(system.back_end, Fusion) else None
    if isinstance(system.back_end, Imported):
        scores = [[[plan.inputs.imported[seed, name, c]] for c in plan.conditions]]
    else:
        scores = [
            own.scorer(fold).scores(fold, list(map(fold.test_set, plan.conditions)))
            for own, fold in folds
        ]
        if experiment.protocol.development and calibrations is None:
            calibrations = [train_regression([own], fold, CALIBRATION) for own, fold in folds]
    shared = {
        "trials": repeat.trials,
        "metrics": plan.inputs.metrics,
        "costs": experiment.metrics.costs,
    }
    for condition, *parts in zip(plan.conditions, *scores, strict=True):
        repeat.cells[name, condition] = cell(
            scores=list(chain(*parts)), calibrations=calibrations, **shared
        )
    for clean, members in plan.pools.items():
        repeat.pooled[name, clean] = pool(cells=[repeat.cells[name, c] for c in members], **shared)
    if experiment.metrics.false_alarm and not isinstance(system.back_end, Imported):
        thresholds = [thresholds_of(own, fold) for own, fold in folds]
        for c in plan.conditions:
            repeat.decisions[name, c] = at_thresholds(
                cell=repeat.cells[name, c], trials=repeat.trials, thresholds=thresholds
            )
    if isinstance(first := folds[0][0], Recogniser):
        _add_quality(repeat, name, first.front, plan)


def _add_quality(repeat: Repeat, name: str | None, front: FrontEnd, plan: Plan) -> None:
    measures = plan.inputs.measures
    for condition in plan.conditions if measures else ():
        parts = [n for fold in repeat.folds for n in quality(fold, front, condition, measures)]
        repeat.quality[name, condition] = quality_cell(
            parts=parts, trials=repeat.trials, measures=list(map(variable_of, measures))
        )
