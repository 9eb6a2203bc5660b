"""Results in object storage are updated, kept and guarded as those on a disk are."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import s3fs
import services
import xarray as xr

import daskspk
from daskspk import DaskspkError
from daskspk.store import Store
from daskspk.store.results import open_results

OUT = "s3://bucket/try [1] #2"


@pytest.fixture
def bucket(client, tmp_path, monkeypatch, lacking):
    if not services.WEED:
        lacking("needs SeaweedFS: make services")
    with services.S3(tmp_path / "s3") as server:
        server.start().make_bucket("bucket")
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        # A file system remembers the address of its server.
        s3fs.S3FileSystem.clear_instance_cache()
        yield s3fs.S3FileSystem(use_listings_cache=False)
        s3fs.S3FileSystem.clear_instance_cache()


def test_nothing_is_lost_or_misread(bucket, experiment, evaluate, cli, monkeypatch):
    experiment["systems"] = ["gmm-ubm", "pitch"]
    whole = evaluate(experiment)

    def check(place):
        xr.testing.assert_equal(open_results(place).sel(system=whole.system), whole)
        assert open_results(place, "scores").score.notnull().all()

    with ThreadPoolExecutor(2) as threads:
        list(
            threads.map(lambda s: evaluate(experiment, systems=[s], out=OUT), ["gmm-ubm", "pitch"])
        )
    check(OUT)

    bucket.rm_file(f"{OUT}/results.zarr/scores/is_target/c/0")
    with pytest.raises(DaskspkError, match="is damaged"):
        daskspk.export(OUT, "kaldi", "kaldi")
    evaluate(experiment, systems=["pitch"], out=OUT)
    check(OUT)

    copy = bucket.cp_file

    def interrupted(source, to):
        if to == f"{OUT}/results.zarr/eer/zarr.json":
            monkeypatch.setattr(bucket, "cp_file", copy)
            raise KeyboardInterrupt
        copy(source, to)

    monkeypatch.setattr(bucket, "cp_file", interrupted)
    experiment["noise"]["snr"] = [5]
    with pytest.raises(KeyboardInterrupt):
        evaluate(experiment, systems=["pitch"], out=OUT)
    check(f"{OUT}/previous.zarr")
    assert 5 in open_results(OUT).snr
    assert not [name for name in Store(OUT).sizes() if name.startswith("results.zarr.")]
    assert "Removed 0 artefacts" in cli("store", "clean", "--store", "store")
