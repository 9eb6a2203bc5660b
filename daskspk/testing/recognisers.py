"""The check of a recogniser, whose nodes run in this process on a few synthetic voices."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from daskspk.arrays import Array
from daskspk.conditions.base import CLEAN
from daskspk.corpus.protocol import Pairs, numbered
from daskspk.corpus.synthetic import write_voices
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import Graph, Key, Report, materialise, on_threads
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError, refuse
from daskspk.metrics import eer
from daskspk.settings import load
from daskspk.settings.component import Components
from daskspk.store import SCORES, Artefact, Store
from daskspk.systems.base import BackEnd, Recogniser
from daskspk.systems.dataset import Dataset
from daskspk.systems.recipes import RECIPES
from daskspk.testing.subjects import Settings, built, case, require, same

WORST_EER = 0.4


def check_recogniser(
    recogniser: str | Recogniser | type[Recogniser], settings: Settings = None
) -> None:
    """Train a recogniser on a few synthetic voices, and check its scores.

    There must be a finite score for each trial, higher for the right speaker. A second training
    must give the same scores, and a score must not depend on which other trials are listed.

    Args:
        recogniser: A `Recogniser` class or instance, its "module:Class", or the name of a built-in
            system or back end. As in an experiment, the class must be in a module.
        settings: What its `[system.NAME]` table would hold.

    Raises:
        ContractError: With the step that failed, and how.
    """
    config = _experiment(recogniser, dict(settings or {}))
    with tempfile.TemporaryDirectory(prefix="daskspk-") as folder:
        write_voices(voices := Path(folder, "voices"), speakers=20, utterances=5, duration=1.5)
        request = Request.of(load(config, corpus=voices))
        if len(request.systems) > 1:
            raise DaskspkError("these settings are a sweep; check one value of each at a time")
        back_end = request.systems[0].back_end
        store, other = (Store.open(Path(folder, name)) for name in ("first", "second"))
        with case("trials of every test against every model"):
            scores = _scores(back_end, data := _dataset(request, store), store)
            tests, models = numbered(data.protocol.trials.tests, data.protocol.trials.models)
            rate = eer(scores, np.equal.outer(tests, models).ravel())
            require(
                rate <= WORST_EER, f"its EER is {rate:.0%}; the right speaker must score higher"
            )
        with case("a second training"):
            again = _scores(back_end, _dataset(request, other), other)
            require(same(scores, again), "its scores changed; seed random numbers from data.seed")
        with case("a list of some of the trials"):
            every = Pairs.full(len(tests), len(models))
            kept = (every.tests + every.models) % 3 == 0
            trials = replace(
                data.protocol.trials, pairs=Pairs(every.tests[kept], every.models[kept])
            )
            fewer = replace(data, protocol=replace(data.protocol, trials=trials))
            require(
                same(scores[kept], _scores(back_end, fewer, store)),
                "its scores changed; a score must depend only on its model and its test",
            )


def _experiment(subject: Any, settings: dict[str, Any]) -> dict[str, Any]:
    extensions = []
    if isinstance(subject, str) and ":" not in subject:
        table = {"base" if subject in RECIPES else "back_end": subject}
    else:
        found = built(subject, Recogniser, None)
        require(isinstance(found, Recogniser), "a recogniser must be a subclass of Recogniser")
        table = {"back_end": found.name} | found.model_dump(exclude_defaults=True)
        if Components().of_kind(BackEnd).get(found.name) is not type(found):
            extensions = [type(found).__module__]
    return {
        "task": "verification",
        "systems": ["checked"],
        "extensions": extensions,
        "protocol": {"speakers": 10, "enrol": 3},
        "noise": {"test": ["white"], "snr": [10]},
        "system": {"checked": table | settings},
    }


class _Threads(Workers):
    def schedule(self, graph: Graph, wanted: list[Key], report: Report) -> None:
        on_threads(graph, wanted, report)


def _dataset(request: Request, store: Store) -> Dataset:
    plan = prepare(request, store, _Threads(store, Progress()), Progress()).checked()
    return plan.repeats[0].folds[0]


def _scores(back_end: BackEnd, data: Dataset, store: Store) -> Array:
    (nodes,) = back_end.sized(data).scorer(data).scores(data, [data.test_set(CLEAN)])
    failures = materialise(nodes, store, on_threads, Progress())
    refuse("a stage failed", list(dict.fromkeys(map(str, failures.values()))))
    scores = np.concatenate([Artefact(store, node.key)[SCORES] for node in nodes])
    size = len(data.protocol.trials)
    require(scores.shape == (size,), f"it gave {scores.size:,} scores for {size:,} trials")
    require(np.isfinite(scores).all(), "it gave NaN or infinity")
    return scores
