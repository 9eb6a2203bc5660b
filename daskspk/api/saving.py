"""From some results to one of their systems as a file."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import xarray as xr

from daskspk.api.runs import planning
from daskspk.arrays import Array
from daskspk.engine import reuse
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.dask.cluster import Cluster, Workers
from daskspk.engine.dask.driver import materialise, missing, with_retries
from daskspk.engine.plan import Plan
from daskspk.engine.progress import Progress
from daskspk.engine.recalling import experiment_of, file_behind, store_of
from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.graph.node import Node
from daskspk.metrics.calibration import bayes_threshold
from daskspk.paths import Place
from daskspk.plugins.objects import MODULE
from daskspk.plugins.secrets import HIDDEN, texts_in
from daskspk.results.trials import FUSION
from daskspk.saved.documents import decoded, encoded, nodes_in
from daskspk.saved.file import check_replaceable, local, write_file
from daskspk.saved.measuring import Measured
from daskspk.saved.probe import TOLERANCE, Probe
from daskspk.saved.scorers import detached
from daskspk.saved.user_code import Named, UserCode
from daskspk.settings import Experiment
from daskspk.settings.component import Components
from daskspk.store import SCORES, Artefact
from daskspk.store.results import Results
from daskspk.systems.base import BackEnd
from daskspk.systems.catalogue import networks_in
from daskspk.systems.dataset import Dataset
from daskspk.systems.fusion import CALIBRATION, train_regression
from daskspk.systems.settings_table import Settings, back_end_of

AGAIN = "run the experiment again, and save from those results"
CHANGED = (
    "the corpus, the noise, a plug-in or daskspk has changed since the run. Name the same files "
    f"with --corpus and --noise, or {AGAIN}"
)


def save(
    out: Place,
    system: str,
    file: Place,
    *,
    seed: int | None = None,
    fold: int = 0,
    plugins: Named | Sequence[Named] = (),
    client: Cluster = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    workers: int | None = None,
    progress: Progress | bool | None = None,
) -> None:
    """Write a system of some results as one file, which `load` opens. Nobody is enrolled in it.

    What the store lacks is trained again. It must then give the scores that the results hold.

    Args:
        out: The results folder.
        system: The name of one of its systems.
        file: The file to write. It replaces only a saved system in which nobody is enrolled.
        seed: Each seed trains a model of its own. The default is the first.
        fold: So does each fold. They count from 0.
        plugins: As in `load`, for plug-ins whose arguments or code the results do not hold. The
            default is the experiment's file.
        client: A Dask client, a scheduler's address or a cluster profile. The default is local
            workers.
        store: The store to use. The default is that of the run.
        corpus: Where the run's corpus is now, if it has moved.
        noise: Where its noise is now, if that has moved.
        workers: How many local worker processes to start. The default is one for each core.
        progress: Whether to show progress bars, as in `evaluate`.
    """
    check_replaceable(path := local(file))
    (results := Results.at(out)).verify()
    cube = results.open()
    if system not in (names := cube.system.values.tolist()):
        raise DaskspkError(unknown("system", system, names))
    row = cube.sel(system=system)
    if (settings := json.loads(row.settings.item()))["back_end"] == "imported":
        raise DaskspkError(f"{system} is another toolkit's scores, and has no models to save")
    if "audio" not in cube.attrs:
        raise DaskspkError(
            f"{out} was made by an earlier daskspk, whose models this one cannot use; {AGAIN}"
        )
    if cause := row.failure.item():
        raise DaskspkError(f"{system} failed in {cause}; mend that, and {AGAIN}")
    experiment = experiment_of(out, cube, corpus=corpus, noise=noise)
    seed, folds = experiment.seed[0] if seed is None else seed, experiment.protocol.folds
    if seed not in experiment.seed or fold not in range(folds):
        raise DaskspkError(f"the seeds are {list(experiment.seed)}, and the folds 0 to {folds - 1}")
    place = experiment.seed.index(seed) * folds + fold
    settings = _of_fold(settings, place, len(experiment.seed) * folds)
    components = Components(experiment.extensions, experiment.folder)
    named = cache(lambda: UserCode.of(plugins or file_behind(out, cube) or (), system))
    back_end = _back_end(settings, experiment, components, named, Counter())
    code = UserCode(list(back_end.plugins()), components.codes, networks_in([back_end]))
    store = store or store_of(out, cube)
    with planning(experiment, client, store, workers, progress) as (prepared, cluster):
        if CubeLayout.of(plan := prepared.checked()).attributes["trials"] != cube.attrs["trials"]:
            raise DaskspkError(f"the trials are not those of {out}: {CHANGED}")
        codes = [*components.codes, *(plugin.code for plugin in back_end.plugins())]
        reuse.choose_revisions(codes, cluster.store, cluster)
        datasets = [data for repeat in plan.repeats.values() for data in repeat.folds]
        ends = list(accumulate((len(data.protocol.trials) for data in datasets), initial=0))
        raw = results.open("scores").sel(system=system).isel(trial=slice(*ends[place:][:2]))
        data = datasets[place]
        training = Training(back_end.sized(data), data, Measured(raw), cluster)
        content, calibration, spread = with_retries(
            lambda: training.finish(plan, code), cluster.store
        )
    about = {"system": system, "settings": _less_plugins(settings), "fold": fold}
    about |= _about(training, row, calibration)
    restored, probe = decoded(content, code), None
    with suppress(DaskspkError):  # a plug-in may rightly refuse a sound that is not speech
        probe = Probe.of(restored, data.rate.audio, spread)
    write_file(path, {"about": encoded(about), "system": content, "probe": encoded(probe)})


@dataclass(frozen=True)
class Training:
    """One system in one fold, and its scores there."""

    back_end: BackEnd
    data: Dataset
    measured: Measured
    workers: Workers

    @property
    def is_calibrated(self) -> bool:
        """By the evaluation, on development trials."""
        return self.back_end.is_calibrated or bool(self.data.experiment.protocol.development)

    def finish(self, plan: Plan, code: UserCode) -> tuple[bytes, Array, float]:
        """The system's document, its calibration, and the spread of its scores."""
        data, scorer = self.data, self.back_end.scorer(self.data)
        system = detached(scorer, data)
        place, expected, _ = max(self.measured.cells(), key=lambda cell: len(cell[1]))
        sample = scorer.scores(data, [data.test_set(plan.conditions[place])])[0][0]
        scores = self._computed([sample, *nodes_in(system)])[SCORES]
        # Another processor rounds in another way, and training magnifies that.
        spread = float(expected.std())
        if not np.allclose(scores, expected[: len(scores)], atol=TOLERANCE * spread):
            raise DaskspkError(f"the system does not give the scores in the results: {CHANGED}")
        return encoded(system, self.workers.store, code), self._calibration(), spread

    def _calibration(self) -> Array:
        if self.back_end.is_calibrated:
            return np.array([1.0, 0.0])
        if not self.is_calibrated:
            return self.measured.calibration()
        return self._computed([train_regression([self.back_end], self.data, CALIBRATION)])[FUSION]

    def _computed(self, nodes: list[Node]) -> Artefact:
        """Returns the first."""
        workers, stored = self.workers, [node for node in nodes if node.stage.stored]
        if lacking := missing(stored, workers.store):
            workers.must_offer(lacking)
        failures = materialise(stored, workers.store, workers.schedule, workers.progress)
        refuse("the system failed", list(dict.fromkeys(map(str, failures.values()))))
        return Artefact(workers.store, nodes[0].key)


def _about(training: Training, row: xr.Dataset, calibration: Array) -> dict[str, Any]:
    data, (slope, offset) = training.data, calibration.tolist()
    experiment, trials = data.experiment, data.protocol.trials
    threshold = bayes_threshold(**experiment.metrics.costs)
    evaluated = {model.speaker for model in trials.models}
    known = any(test.recording for test in trials.tests)
    return {
        "daskspk": version("daskspk"),
        "task": experiment.task,
        "seed": data.seed,
        "sample_rate": data.rate.audio,
        "heard_rate": int(row.heard_rate),
        "calibration": {
            "slope": slope,
            "offset": offset,
            "fitted_on": "development" if training.is_calibrated else "evaluation",
        },
        "costs": experiment.metrics.costs,
        "threshold": threshold,
        "n_speakers": len(evaluated),
        "trained_on_them": not evaluated.isdisjoint(u.speaker for u in data.protocol.background),
        "shared_recording": float(trials.within_recording.mean()) if known else None,
        "enrolment_files": median(len(model.utterances) for model in trials.models),
        "enrolment_seconds": median(data.seconds(model.utterances) for model in trials.models),
        "test_seconds": median(data.seconds([test]) for test in trials.tests),
        "snr_measure": experiment.noise.measure,
        "rates": training.measured.rates(slope, offset, threshold),
    }


def _of_fold(settings: Settings, place: int, count: int) -> Settings:
    """A setting that differs between seeds or folds is a list of each one's value."""

    def own(key: str, value: Any) -> Any:
        differs = isinstance(value, list) and len(value) == count > 1 and key != "members"
        return value[place] if differs else value

    return {key: own(key, value) for key, value in settings.items()}


def _is_plugin(value: Any) -> bool:
    return isinstance(value, dict) and "call" in value


def _less_plugins(value: Any) -> Any:
    """With only the call of each: the rest may be paths on this machine."""
    if not isinstance(value, dict):
        return value
    return value["call"] if _is_plugin(value) else {k: _less_plugins(v) for k, v in value.items()}


def _back_end(
    settings: Settings,
    experiment: Experiment,
    components: Components,
    named: Callable[[], UserCode],
    calls: Counter[str],
) -> BackEnd:
    """From the settings that the results record. `calls` counts the plug-ins so far."""
    given, members = {}, {}
    for key, value in settings.items():
        if key.startswith("members."):
            member = _back_end(value, experiment, components, named, calls)
            members[key.removeprefix("members.")] = member
            continue
        if _is_plugin(value):
            call, args = value["call"], value["args"]
            moved = not all(Path(path).exists() for path in value["files"])
            if moved or HIDDEN in texts_in(args) or call.startswith(f"{MODULE}:"):
                rest = {name: value[name] for name in ("batch", "window") if name in value}
                value = named().plugin(call, args, calls[call], key).model_copy(update=rest)
            calls[call] += 1
        given[key] = value
    where = "the settings in these results are not valid"
    back_end = back_end_of(given, components, where, experiment.folder)
    return back_end.model_copy(update={"back_ends": members}) if members else back_end
