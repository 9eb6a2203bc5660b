"""The audio that the systems of some results heard, made again."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from daskspk.api import runs
from daskspk.conditions.base import Condition
from daskspk.conditions.batch import Batch, render
from daskspk.engine.cube_layout import CubeLayout
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.plan import Plan
from daskspk.engine.recalling import enhancer_of, experiment_of, store_of
from daskspk.errors import DaskspkError
from daskspk.paths import Place
from daskspk.store import Store
from daskspk.store.results import open_results


def check_new(folder: Place) -> None:
    if (path := Path(folder)).exists() and (path.is_file() or any(path.iterdir())):
        raise DaskspkError(f"{path} is not an empty folder; choose a new one")


@contextmanager
def replanned(
    out: Place,
    *,
    store: Place | None = None,
    corpus: Place | None = None,
    noise: Place | None = None,
    enhanced_by: str | None = None,
    **cluster: Any,
) -> Iterator[tuple[Plan, Workers]]:
    """The plan of the results' audio, if that is still the same. `cluster` is as in `planning`."""
    if "audio" not in (cube := open_results(out)).attrs:
        raise DaskspkError(
            f"{out} was made by an earlier daskspk, which mixed the audio in another way; "
            "run the experiment again, and use those results"
        )
    experiment = experiment_of(out, cube, corpus=corpus, noise=noise)
    if enhanced_by:
        table = {"enhanced": enhancer_of(cube, enhanced_by)}
        experiment = experiment.model_copy(update={"systems": tuple(table), "system": table})
    with runs.planning(experiment, store=store or store_of(out, cube), **cluster) as (
        ready,
        workers,
    ):
        today = CubeLayout.of(plan := ready.checked()).attributes
        if any(today[name] != cube.attrs[name] for name in ("trials", "audio")):
            raise DaskspkError(
                "the audio would not be what the systems heard: the corpus, the noise or daskspk "
                "has changed. Name the same corpus and noise, or run the experiment again"
            )
        yield plan, workers


def audio_of_trials(
    out: Place, condition: Condition, trials: pd.DataFrame, seed: int | None, **places: Any
) -> list[dict[str, bytes]]:
    """Each trial's "test" and "enrolment", as WAV files. `places` is as in `replanned`."""
    with replanned(out, **places) as (plan, workers):
        folds = plan.repeats[plan.first.seed if seed is None else seed].folds
        tests, models = dict[str, Batch](), dict[str, Batch]()
        claimed, spoken = set(trials.model), set(trials.test)
        for fold in folds:
            for batch, _ in fold.tests(condition):
                alone = replace(batch, mixing=batch.mixing and batch.mixing.of_size(1))
                tests |= {c.id: replace(alone, clips=(c,)) for c in batch.clips if c.id in spoken}
            wanted = [model for model in fold.protocol.trials.models if model.id in claimed]
            enrolments = fold.enrolments(wanted, fold.enrolled_in(condition), alone=True)
            models |= {each.models[0].id: each.batch for each in enrolments}
        store = workers.store
        return [
            {"test": _wav(store, tests[test]), "enrolment": _wav(store, models[model])}
            for model, test in zip(trials.model, trials.test, strict=True)
        ]


def _wav(store: Store, batch: Batch) -> bytes:
    """In 16 bits, which every player reads, and turned down if it would clip."""
    samples = np.concatenate([each.signal.samples for each in render(store, batch)])
    scale = max(1.0, np.abs(samples).max() / 0.999)
    soundfile.write(file := io.BytesIO(), samples / scale, batch.rate, "PCM_16", format="WAV")
    return file.getvalue()
