import json
import threading
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

from daskspk.corpus.clips import SAMPLES
from daskspk.errors import DaskspkError
from daskspk.graph.batching import shared_out, stable_batches
from daskspk.store import Artefact, DamagedError, Store, ahead, arrays_of, fingerprint

WAVEFORM = np.r_[np.zeros(300_000), np.arange(400_000)].astype(np.float32)


@pytest.fixture
def store():
    store = Store.open("store")
    store.write("key", "stage", {SAMPLES: WAVEFORM, "note": [1, "a"]})
    return store


def test_what_is_written_reads_back_in_any_slices_and_in_xarray(store, random):
    artefact = Artefact(store, "key")
    for start, stop in np.sort(random.integers(len(WAVEFORM) + 1, size=(20, 2))):
        np.testing.assert_array_equal(artefact.rows(SAMPLES, start, stop), WAVEFORM[start:stop])
    assert artefact.notes == {"note": [1, "a"]}
    opened = xr.open_zarr(store.path(artefact.mark["place"]), consolidated=False)
    assert opened.samples.dims == ("sample",)
    np.testing.assert_array_equal(opened.samples, WAVEFORM)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, flip, lambda p: p.write_bytes(b""), lambda p: p.write_bytes(p.read_bytes()[:-9])],
)
@pytest.mark.parametrize("victim", ["stage/*/samples/c/0", "marks/key"])
def test_damage_withdraws_the_mark_and_is_never_read_as_zeros(store, damage, victim):
    damage(next(Path("store").glob(victim)))
    with pytest.raises(DamagedError):
        Artefact(store, "key")[SAMPLES]
    assert not store.finished()


@pytest.mark.parametrize("pipeline", ["BatchedCodecPipeline", "FusedCodecPipeline"])
def test_no_way_of_reading_takes_a_missing_chunk_for_zeros(store, pipeline):
    next(Path("store").glob("stage/*/samples/c/1")).unlink()
    with (
        zarr.config.set({"codec_pipeline.path": f"zarr.core.codec_pipeline.{pipeline}"}),
        pytest.raises(DamagedError, match="missing"),
    ):
        Artefact(store, "key")[SAMPLES]


def test_a_second_attempt_leaves_the_first_one_s_readers_alone(store):
    reader = Artefact(store, "key")
    assert reader.names == [SAMPLES]
    store.write("key", "stage", {SAMPLES: WAVEFORM[:5]})
    assert len(reader[SAMPLES]) == len(WAVEFORM)
    assert len(Artefact(store, "key")[SAMPLES]) == 5


def test_a_newer_store_is_refused(store):
    Path("store/daskspk-store.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(DaskspkError, match="upgrade"):
        Store.open("store")


def test_keys_keep_neighbouring_values_apart():
    values = [["a1", "23"], ["a12", "3"], np.zeros(2, "i4"), np.zeros(1, "i8"), 1, "1", True]
    assert len({fingerprint(value) for value in values}) == len(values)
    assert fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1})


def test_one_new_item_disturbs_few_batches():
    names = [f"item{i:04d}" for i in range(2000)]
    whole = stable_batches(names, str, lambda _: 1, 60)
    assert [name for batch in whole for name in batch] == names
    assert 20 < np.mean([len(batch) for batch in whole]) <= max(map(len, whole)) <= 60
    changed = [
        len(set(whole) - set(stable_batches(names[:i] + names[i + 1 :], str, lambda _: 1, 60)))
        for i in range(0, 2000, 20)
    ]
    assert max(changed) <= 3
    assert np.mean(changed) < 1.2


def test_rows_are_shared_out_once_each_and_evenly(random):
    for _ in range(50):
        lengths, groups = (
            random.integers(1, 30, random.integers(1, 9)).tolist(),
            random.integers(1, 9),
        )
        shares = [
            [(batch, row) for batch, start, stop in share for row in range(start, stop)]
            for share in shared_out(lengths, groups)
        ]
        assert [*chain(*shares)] == [(i, row) for i, n in enumerate(lengths) for row in range(n)]
        assert len(shares) == min(groups, sum(lengths))
        assert np.ptp([len(share) for share in shares]) <= 1


def test_an_object_store_is_read_ahead_in_order_and_not_too_far():
    together, asked = threading.Barrier(4, timeout=20), []

    def read(item):
        asked.append(item)
        if item < 4:
            together.wait()
        return item

    for place, item in enumerate(ahead(read, range(50), Store("memory://store"), most=4)):
        assert item == place
        assert len(asked) <= place + 4
    assert len(asked) == 50


def test_damage_is_found_when_reading_ahead(tmp_path):
    store = Store.open(f"memory:/{tmp_path}")
    for key in "abc":
        store.write(key, "stage", {SAMPLES: np.full(5, ord(key))})
    artefacts = [Artefact(store, key) for key in "abc"]
    store.remove(f"{artefacts[2].mark['place']}/samples/c/0")
    arrays = arrays_of(artefacts, SAMPLES)
    assert [next(arrays)[0], next(arrays)[0]] == [ord("a"), ord("b")]
    with pytest.raises(DamagedError):
        next(arrays)
    assert store.finished() == {"a", "b"}
