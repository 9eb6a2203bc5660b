"""The raw scores and the record of each mixture, written beside the cube a cell at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
import xarray as xr
import zarr
from zarr.storage import LocalStore

from daskspk.arrays import Array
from daskspk.conditions.base import Condition
from daskspk.conditions.batch import DRAWS, NOISE_FILE, NOISE_GAIN, NOISE_OFFSET
from daskspk.corpus.manifest import Utterance
from daskspk.engine.plan import Plan, Repeat
from daskspk.results.trials import IS_TARGET, TRIAL_MODEL, TRIAL_TEST
from daskspk.store import Artefact, Store
from daskspk.store.replacing import write_group

CHUNK = 2**21


def write_scores(
    index: xr.Dataset, systems: list[str], read: Callable[[str, slice], Array], to: LocalStore
) -> None:
    """The group `scores`. `read` gives a system's scores in some of the conditions."""
    index = index.drop_dims("system", errors="ignore")
    write_group(index.assign_coords(system=np.array(systems, object)), to, "scores")
    shape = (len(systems), index.sizes["condition"], index.sizes["trial"])
    size = -(-shape[2] // -(-shape[2] // CHUNK))
    scores = zarr.open_group(to, path="scores").create_array(
        "score",
        shape=shape,
        dtype="float32",
        chunks=(1, together := min(shape[1], max(1, CHUNK // size)), size),
        fill_value=np.nan,
        compressors=[zarr.codecs.Crc32cCodec()],
        dimension_names=("system", "condition", "trial"),
    )
    for i, system in enumerate(systems):
        for start in range(0, shape[1], together):
            conditions = slice(start, start + together)
            scores[i, conditions] = read(system, conditions)


def index_of(plan: Plan, store: Store) -> xr.Dataset:
    """All of the group but the scores. The tests, models and trials of all seeds lie end to end."""
    parts, tests, models = [], 0, 0
    for seed, repeat in plan.repeats.items():
        trials, listed = (
            Artefact(store, repeat.trials.key),
            [f.protocol.trials for f in repeat.folds],
        )
        own_tests = [test for each in listed for test in each.tests]
        own_models = [model for each in listed for model in each.models]
        records = _records(repeat, plan.conditions, store)
        clips, rate = repeat.folds[0].clips, repeat.folds[0].rate.audio
        parts.append(
            {
                "trial_test": ("trial", trials[TRIAL_TEST] + tests),
                "trial_model": ("trial", trials[TRIAL_MODEL] + models),
                "is_target": ("trial", trials[IS_TARGET]),
                "test_id": ("test", np.array([u.id for u in own_tests], object)),
                "test_speaker": ("test", np.array([u.speaker for u in own_tests], object)),
                "test_seed": ("test", np.full(len(own_tests), seed)),
                "test_duration": (
                    "test",
                    np.array([clips[u.id].samples / rate for u in own_tests]),
                ),
                "test_estimated_snr": ("test", np.array([clips[u.id].snr for u in own_tests])),
                "model_id": ("model", np.array([m.id for m in own_models], object)),
                "model_speaker": ("model", np.array([m.speaker for m in own_models], object)),
                **{str(name): (("condition", "test"), each) for name, each in records.items()},
            }
        )
        tests, models = tests + len(own_tests), models + len(own_models)
    noises, snrs, channels, durations = zip(*plan.conditions, strict=True)
    return xr.Dataset(
        {
            name: (name.partition("_")[0], np.array(each, object))
            for name, each in metadata_of(plan).items()
        }
        | {
            name: (dims, np.concatenate([p[name][1] for p in parts], axis=-1))
            for name, (dims, _) in parts[0].items()
        },
        {
            "noise": ("condition", np.array([name or "clean" for name in noises], object)),
            "snr": ("condition", np.array(snrs)),
            "channel": ("condition", np.array(channels, object)),
            "duration": ("condition", np.array(durations)),
        },
    )


def metadata_of(plan: Plan) -> dict[str, list[str]]:
    """`test_NAME` and `model_NAME`, for each name that some test or model has a value for."""
    listed = [fold.protocol.trials for repeat in plan.repeats.values() for fold in repeat.folds]
    tests = _columns([test for each in listed for test in each.tests])
    models = [model.utterances for each in listed for model in each.models]
    enrolled = _columns([utterance for own in models for utterance in own])
    spans = list(pairwise(accumulate(map(len, models), initial=0)))
    found = {}
    for name, values in tests.items():
        if any(values) or any(enrolled[name]):
            found[f"test_{name}"] = values
            # A model has a value only where all its utterances agree.
            distinct = (set(enrolled[name][start:stop]) for start, stop in spans)
            found[f"model_{name}"] = [own.pop() if len(own) == 1 else "" for own in distinct]
    return found


def _columns(utterances: Sequence[Utterance]) -> dict[str, list[str]]:
    columns = defaultdict(list)
    for utterance in utterances:
        for name, value in utterance.metadata.items():
            columns[name].append(value)
    return columns


def _records(repeat: Repeat, conditions: list[Condition], store: Store) -> dict[str, Array]:
    """(condition, test) arrays of all that was drawn. A step's are NaN where it is not used."""
    shape = len(conditions), sum(len(fold.protocol.trials.tests) for fold in repeat.folds)
    found = defaultdict[str, Array](lambda: np.full(shape, np.nan, np.float32))
    found |= {NOISE_FILE: np.full(shape, "", object), NOISE_OFFSET: np.zeros(shape, int)}
    found[NOISE_GAIN] = np.zeros(shape)
    for row, condition in enumerate(conditions):
        stop = 0
        for node in repeat.mixtures.get(condition, []):
            batch, record = node.params["batch"], Artefact(store, node.key)
            tests = slice(stop, stop := stop + len(batch.clips))
            is_stored = store.has(node.key)
            stretches = batch.mixing.noises[0].stretches if batch.mixing else ()
            files = np.array([*(stretch.clip.id for stretch in stretches), ""], object)
            for name in (*DRAWS, *batch.records):
                own = found[name][row]
                if is_stored:
                    own[tests] = files[record[name]] if name == NOISE_FILE else record[name]
    return found
