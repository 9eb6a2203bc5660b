"""A cube before it has figures: its labels, and the keys under which they will be stored."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np

from daskspk.conditions.base import Condition
from daskspk.corpus.protocol import Trials
from daskspk.engine.plan import Plan
from daskspk.results.metrics import described
from daskspk.store import fingerprint
from daskspk.store.cube_schema import CUBE_FORMAT
from daskspk.systems.base import BackEnd
from daskspk.systems.dataset import audio_digest
from daskspk.systems.fusion import Fusion

PACKAGES = "daskspk dask distributed numba numpy scipy soundfile soxr zarr"


@dataclass(frozen=True)
class CubeLayout:
    """Plain values, so that JSON can hold it for `show` while a run is under way."""

    axes: dict[str, list[Any]]
    keys: dict[str, list[str]]  # of cells, pools and trial lists, in the order of the axes
    systems: dict[str, list[Any]]  # the coordinates along `system`
    shared_recording: list[float]
    metrics: dict[str, dict[str, Any]]  # as `cube_variables` takes them
    attributes: dict[str, Any]

    @classmethod
    def of(cls, plan: Plan) -> CubeLayout:
        experiment, repeats = plan.inputs.experiment, list(plan.repeats.values())
        names, channels = [s.name for s in plan.inputs.systems], list(experiment.channel.test)
        noises, snrs = (
            list(experiment.noise.test or ["clean"]),
            [*sorted(experiment.noise.snr), np.inf],
        )
        keys = {
            "cells": [
                repeat.cells[name, Condition(noise if snr < np.inf else None, snr, channel)].key
                for name, noise, snr, channel, repeat in product(
                    names, noises, snrs, channels, repeats
                )
            ],
            "pools": [r.pooled[n, c].key for n, c, r in product(names, channels, repeats)],
            "trials": [repeat.trials.key for repeat in repeats],
        }
        trials = [[fold.protocol.trials for fold in repeat.folds] for repeat in repeats]
        speakers = {name for repeat in repeats for name in repeat.trials.params["speakers"]}
        axes: dict[str, list[Any]] = {
            "system": names,
            "noise": noises,
            "snr": snrs,
            "channel": channels,
        }
        axes |= {"seed": list(experiment.seed), "speaker": sorted(speakers)}
        rate = repeats[0].folds[0].rate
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
            any(s.back_end.is_calibrated for s in plan.inputs.systems)
            or experiment.protocol.development
        )
        metrics = {
            metric.name: described(metric, experiment.metrics.costs)
            for metric in plan.inputs.metrics
            if calibrated or metric.needs != "calibration"
        }
        shared = list(map(_shared_recordings, trials))
        return cls(axes, keys, _describe(plan), shared, metrics, attributes)


def _ids(trials: Trials) -> list[list[str]]:
    return [[test.id for test in trials.tests], [model.id for model in trials.models]]


def _describe(plan: Plan) -> dict[str, list[Any]]:
    systems = plan.inputs.systems
    resolved = [[own for r in plan.repeats.values() for own in r.systems[s.name]] for s in systems]
    rate = next(iter(plan.repeats.values())).folds[0].rate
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
        swept = [each[0].settings().get(key) for each in resolved]
        if all(value is None or type(value) in (int, float) for value in swept):
            coordinates[key.replace(".", "_")] = [np.nan if v is None else v for v in swept]
        else:
            coordinates[key.replace(".", "_")] = ["" if v is None else str(v) for v in swept]
    return coordinates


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
