"""A system's features and dictionaries, as labelled xarray objects. What is missing is computed."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr

from daskspk.api.runs import planning
from daskspk.conditions.base import Condition
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise, with_retries
from daskspk.engine.plan import Repeat
from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError, refuse
from daskspk.graph.node import Node, walk
from daskspk.settings.loading import Config
from daskspk.store import LENGTHS, Artefact, Variable
from daskspk.systems.dictionaries import ATOMS, SPEAKER_ATOMS
from daskspk.systems.frames import FRAMES
from daskspk.systems.fusion import Fusion


def open_features(
    config: Config, system: str, noise: str | None = None, snr: float = math.inf, **options: Any
) -> xr.DataArray:
    """The (frame, feature) features of the tests in one condition, by utterance and speaker.

    They are those of the first seed and channel. `options` are as in `evaluate`.
    """
    with _planned(config, system, options) as (repeat, workers):
        channel = repeat.folds[0].experiment.channel.test[0]
        if (system, condition := Condition(noise, snr, channel)) not in repeat.cells:
            raise DaskspkError(f"the experiment does not test {noise} at {snr:g} dB")
        parts = [part for fold in repeat.folds for part in fold.tests(condition)]
        found = _nodes(repeat.cells[system, condition], "mfccs")
        by_batch = {node.params["audio"].batch.key: node for node in found}
        frames, lengths = _arrays([by_batch[p.batch.key] for p in parts], workers, FRAMES, LENGTHS)
    utterances = [u for part in parts for u in part.utterances]
    labels = {"utterance": [u.id for u in utterances], "speaker": [u.speaker for u in utterances]}
    coordinates = {k: ("frame", np.array(v, object).repeat(lengths)) for k, v in labels.items()}
    return xr.DataArray(frames, coordinates, FRAMES.dims).set_xindex("utterance")


def open_dictionaries(config: Config, system: str, **options: Any) -> xr.Dataset:
    """A sparse system's background `atoms`, and its `speaker_atoms` by model.

    They are those of the first seed and fold. `options` are as in `evaluate`.
    """
    with _planned(config, system, options) as (repeat, workers):
        scoring = _nodes(next(iter(repeat.cells.values())), "score_sparse", "verify_sparse")[0]
        (atoms,), (own,) = (
            _arrays(_nodes(scoring, stage), workers, name)
            for stage, name in (("level_dictionary", ATOMS), ("gather", SPEAKER_ATOMS))
        )
    models = np.array([model.id for model in repeat.folds[0].protocol.trials.models], object)
    variables = {
        "atoms": (("background_atom", "feature"), atoms),
        "speaker_atoms": (SPEAKER_ATOMS.dims, own),
    }
    return xr.Dataset(variables, {"model": models})


@contextmanager
def _planned(config: Config, system: str, options: Any) -> Iterator[tuple[Repeat, Workers]]:
    with planning(config, systems=[system], **options) as (prepared, workers):
        repeat = next(iter(prepared.checked().repeats.values()))
        if system not in repeat.systems or isinstance(repeat.systems[system][0].back_end, Fusion):
            raise DaskspkError(f"{system} is a sweep or a fusion; name a single system")
        yield repeat, workers


def _nodes(target: Node, *stages: str) -> list[Node]:
    if not (nodes := [node for node in walk([target]) if node.stage.name in stages]):
        raise DaskspkError("this system has none: sparse ones have dictionaries, others features")
    return nodes


def _arrays(nodes: Sequence[Node], workers: Workers, *names: Variable) -> list[np.ndarray]:
    def attempt() -> list[np.ndarray]:
        failures = materialise(nodes, workers.store, workers.schedule, Progress())
        refuse("the system failed", list(dict.fromkeys(map(str, failures.values()))))
        return [np.concatenate([Artefact(workers.store, n.key)[k] for n in nodes]) for k in names]

    return with_retries(attempt, workers.store)
