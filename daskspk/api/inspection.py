"""A system's features and dictionaries, as labelled xarray objects. What is missing is computed."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from daskspk.api.runs import planning
from daskspk.conditions.base import Condition
from daskspk.engine.dask.cluster import Cluster, Workers
from daskspk.engine.dask.driver import materialise, with_retries
from daskspk.engine.plan import Repeat
from daskspk.engine.preparation import Prepared
from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError, refuse
from daskspk.graph.node import Node, walk
from daskspk.paths import Place
from daskspk.settings.loading import Config, load
from daskspk.store import LENGTHS, Artefact, Variable
from daskspk.systems.dictionaries import ATOMS, SPEAKER_ATOMS
from daskspk.systems.frames import FRAMES
from daskspk.systems.fusion import Fusion


def open_features(
    config: Config,
    system: str,
    noise: str | None = None,
    snr: float = math.inf,
    *,
    client: Cluster = None,
    store: Place | None = None,
    corpus: Place | None = None,
    max_speakers: int | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> xr.DataArray:
    """Open the features that a system takes from the tests, for the first seed and channel.

    What the store lacks is computed.

    Args:
        config: A TOML file, or a dict of the same shape.
        system: The name of one system, which is neither a sweep nor a fusion.
        noise: The name of one of the experiment's test noises. The default is clean speech.
        snr: One of its SNRs, in dB.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The folder or URL where finished work is kept. The default is `daskspk-store`.
        corpus: A path to use in place of the experiment's `corpus.path`.
        max_speakers: Use at most this many speakers in each role.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.

    Returns:
        A (frame, feature) array, with each frame's `utterance` and `speaker`.
    """
    experiment = load(config, corpus=corpus, systems=[system], max_speakers=max_speakers)
    with planning(experiment, client, store, workers, progress) as (prepared, cluster):
        repeat = _first_repeat(prepared, system)
        channel = repeat.folds[0].experiment.channel.test[0]
        if (system, condition := Condition(noise, snr, channel)) not in repeat.cells:
            raise DaskspkError(f"the experiment does not test {noise} at {snr:g} dB")
        parts = [part for fold in repeat.folds for part in fold.tests(condition)]
        found = _nodes(repeat.cells[system, condition], "mfccs")
        by_batch = {node.params["audio"].batch.key: node for node in found}
        frames, lengths = _arrays([by_batch[p.batch.key] for p in parts], cluster, FRAMES, LENGTHS)
    utterances = [u for part in parts for u in part.utterances]
    labels = {"utterance": [u.id for u in utterances], "speaker": [u.speaker for u in utterances]}
    coordinates = {k: ("frame", np.array(v, object).repeat(lengths)) for k, v in labels.items()}
    return xr.DataArray(frames, coordinates, FRAMES.dims).set_xindex("utterance")


def open_dictionaries(
    config: Config,
    system: str,
    *,
    client: Cluster = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    max_speakers: int | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> xr.Dataset:
    """Open a sparse system's dictionaries, for the first seed and fold.

    What the store lacks is computed.

    Args:
        config: A TOML file, or a dict of the same shape.
        system: The name of one sparse system, which is not a sweep.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The folder or URL where finished work is kept. The default is `daskspk-store`.
        corpus: A path to use in place of the experiment's `corpus.path`.
        noise: A path to use in place of its `noise.path`.
        max_speakers: Use at most this many speakers in each role.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.

    Returns:
        The background's `atoms`, and the `speaker_atoms` of each model.
    """
    experiment = load(
        config, corpus=corpus, noise=noise, systems=[system], max_speakers=max_speakers
    )
    with planning(experiment, client, store, workers, progress) as (prepared, cluster):
        repeat = _first_repeat(prepared, system)
        scoring = _nodes(next(iter(repeat.cells.values())), "score_sparse", "verify_sparse")[0]
        (atoms,), (own,) = (
            _arrays(_nodes(scoring, stage), cluster, name)
            for stage, name in (("level_dictionary", ATOMS), ("gather", SPEAKER_ATOMS))
        )
    models = np.array([model.id for model in repeat.folds[0].protocol.trials.models], object)
    variables = {
        "atoms": (("background_atom", "feature"), atoms),
        "speaker_atoms": (SPEAKER_ATOMS.dims, own),
    }
    return xr.Dataset(variables, {"model": models})


def _first_repeat(prepared: Prepared, system: str) -> Repeat:
    repeat = next(iter(prepared.checked().repeats.values()))
    if system not in repeat.systems or isinstance(repeat.systems[system][0].back_end, Fusion):
        raise DaskspkError(f"{system} is a sweep or a fusion; name a single system")
    return repeat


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
