"""A cube before it has figures: its labels, and the keys under which they will be stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np

from daskspk.conditions.base import Condition
from daskspk.conditions.grid import durations_of
from daskspk.corpus.protocol import Trials
from daskspk.engine.plan import Plan
from daskspk.graph.node import Node
from daskspk.results.metrics import described
from daskspk.results.quality import attributes_of
from daskspk.store import fingerprint
from daskspk.store.cube_schema import COMBINED, CONDITION, CUBE_FORMAT, UNDEGRADED
from daskspk.systems.base import BackEnd
from daskspk.systems.dataset import audio_digest
from daskspk.systems.fusion import Fusion

PACKAGES = "daskspk dask distributed numba numpy scipy soundfile soxr zarr"


@dataclass(frozen=True)
class CubeLayout:
    """Plain values, so that JSON can hold it for `show` while a run is under way."""

    axes: dict[str, list[Any]]
    keys: dict[str, list[str]]  # of cells, pools and trials, in the axes' order; "" if untested
    systems: dict[str, list[Any]]  # the coordinates along `system`
    channels: dict[str, list[Any]]  # and along `channel`
    shared_recording: list[float]
    metrics: dict[str, dict[str, Any]]  # as `cube_variables` takes them
    measures: dict[str, dict[str, Any]]  # as `quality_variables` takes them
    attributes: dict[str, Any]

    @classmethod
    def of(cls, plan: Plan) -> CubeLayout:
        experiment, repeats = plan.inputs.experiment, list(plan.repeats.values())
        names, noise = [s.name for s in plan.inputs.systems], experiment.noise
        axes: dict[str, list[Any]] = {
            "system": names,
            "noise": list(noise.test or ["clean"]),
            "snr": [*sorted(noise.snr), np.inf],
            "channel": list(experiment.channel.test),
            "duration": durations_of(experiment),
        }
        grid = [
            Condition(name if snr < np.inf else None, snr, *others)
            for name, snr, *others in product(*(axes[axis] for axis in CONDITION))
        ]
        clean = [Condition(None, np.inf, *c) for c in product(axes["channel"], axes["duration"])]
        keys = {
            "cells": _keys(names, grid, [repeat.cells for repeat in repeats]),
            "pools": _keys(names, clean, [repeat.pooled for repeat in repeats]),
            "quality": _keys(names, grid, [repeat.quality for repeat in repeats]),
            "unprocessed": _keys([None], grid, [repeat.quality for repeat in repeats]),
            "decisions": _keys(names, grid, [repeat.decisions for repeat in repeats]),
            "thresholds": _keys(names, plan.conditions[:1], [r.decisions for r in repeats]),
            "trials": [repeat.trials.key for repeat in repeats],
        }
        trials = [[fold.protocol.trials for fold in repeat.folds] for repeat in repeats]
        speakers = {name for repeat in repeats for name in repeat.trials.params["speakers"]}
        axes |= {"seed": list(experiment.seed), "speaker": sorted(speakers)}
        if rates := experiment.metrics.false_alarm:
            axes["wanted"] = list(rates)
        rate = plan.first.rate
        # The cube's format fixes this hash, so that results of any two releases can be paired.
        labels = [fingerprint(["trial_list", 2, repeat.trials.params, {}]) for repeat in repeats]
        attributes = {
            "daskspk_format": CUBE_FORMAT,
            "task": experiment.task,
            "experiment": experiment.model_dump_json(),
            "folder": str(experiment.folder),
            "axes": " ".join(experiment.axes),
            "versions": json.dumps({name: version(name) for name in PACKAGES.split()}),
            "skipped_files": json.dumps(plan.inputs.skipped),
            "sample_rate": rate.audio,
            "corpus_rate": rate.corpus,
            "audio": fingerprint(
                [audio_digest(r.folds, c) for r in repeats for c in plan.conditions]
            ),
            "trials": fingerprint([labels, [_ids(t) for each in trials for t in each]]),
        }
        calibrated = (
            any(isinstance(s.back_end, Fusion) for s in plan.inputs.systems)
            or experiment.protocol.development
        )
        metrics = {
            metric.name: described(metric, experiment.metrics.costs)
            for metric in plan.inputs.metrics
            if calibrated or metric.needs != "calibration"
        }
        shared = list(map(_shared_recordings, trials))
        measures = {each.name: attributes_of(each) for each in plan.inputs.measures}
        return cls(
            axes, keys, _describe(plan), _channels(plan), shared, metrics, measures, attributes
        )


def _keys(
    systems: Sequence[str | None], grid: list[Condition], seeds: list[dict[Any, Node]]
) -> list[str]:
    cells = product(systems, grid, seeds)
    return [nodes[name, c].key if (name, c) in nodes else "" for name, c, nodes in cells]


def _ids(trials: Trials) -> list[list[str]]:
    return [[test.id for test in trials.tests], [model.id for model in trials.models]]


def _describe(plan: Plan) -> dict[str, list[Any]]:
    systems = plan.inputs.systems
    resolved = [[own for r in plan.repeats.values() for own in r.systems[s.name]] for s in systems]
    rate = plan.first.rate
    closed = plan.inputs.experiment.task == "identification"
    coordinates: dict[str, list[Any]] = {
        "base": [system.base for system in systems],
        "closed_set": [closed] * len(systems),
        "heard_rate": [
            min(_own_rate(each[0].back_end) or rate.audio, rate.audio, rate.corpus)
            for each in resolved
        ],
        "settings": [json.dumps(_merged([s.settings() for s in each])) for each in resolved],
        "departures": [json.dumps(each[0].departures()) for each in resolved],
    }
    for key in dict.fromkeys(key for system in systems for key in system.swept):
        coordinates[key.replace(".", "_")] = coordinate(
            [s[0].settings().get(key) for s in resolved]
        )
    return coordinates


def _channels(plan: Plan) -> dict[str, list[Any]]:
    channel, chains = plan.inputs.experiment.channel, plan.first.channels
    kinds = [{step.family for step in chains.get(name, ())} - {"noise"} for name in channel.test]
    families = [COMBINED if len(own) > 1 else min(own, default=UNDEGRADED) for own in kinds]
    return {"family": families} | {k: coordinate(v) for k, v in channel.coordinates().items()}


def coordinate(values: list[Any]) -> list[Any]:
    """A setting's values as numbers with NaN for None, or else as text."""
    if all(value is None or type(value) in (int, float) for value in values):
        return [np.nan if value is None else value for value in values]
    return ["" if value is None else str(value) for value in values]


def _own_rate(back_end: BackEnd) -> int:
    """Zero for imported scores, which were made from the audio as it is."""
    if isinstance(back_end, Fusion):
        return max(map(_own_rate, back_end.back_ends.values()))
    return getattr(back_end, "sample_rate", 0)


def _merged(settings: list[dict[str, Any]]) -> dict[str, Any]:
    """A size that differs between seeds or folds becomes a list."""
    lists = {key: [each[key] for each in settings] for key in settings[0]}
    return {key: v[0] if v.count(v[0]) == len(v) else v for key, v in lists.items()}


def _shared_recordings(folds: list[Trials]) -> float:
    """The share of target trials whose test comes from a recording that enrolled the model."""
    if not all(any(test.recording for test in trials.tests) for trials in folds):
        return np.nan
    shared = np.concatenate([trials.within_recording for trials in folds])
    return float(shared.sum() / max(len(shared), 1))
