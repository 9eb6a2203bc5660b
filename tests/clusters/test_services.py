"""The same experiment on SLURM, and on a standing TLS cluster with S3."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest
import services
import xarray as xr

import daskspk
from daskspk.engine.progress import Progress
from daskspk.store.results import open_results


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("DASKSPK_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


@pytest.fixture
def config(voices):
    Path("experiment.toml").write_text(f"""
        task = "identification"
        systems = ["gmm-ubm", "sparse-a"]
        corpus.path = "{voices}"
        protocol.test = 2
        noise = {{ test = "white", snr = 10 }}
        params = {{ ubm.iterations = 2, background_dictionary.iterations = 2 }}
    """)
    return "experiment.toml"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    require(services.WEED, "SeaweedFS: make services")
    with (
        services.S3(tmp_path_factory.mktemp("s3")) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.start().make_bucket("bucket")
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="module")
def standing(s3, voices, tmp_path_factory):
    """Its workers have an empty folder mounted over the corpus."""
    hide = f'mount -t tmpfs tmpfs "{voices}" && exec "$@"'
    blind = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh"]
    require(shutil.which("unshare") and not subprocess.call([*blind, "true"]), "mount namespaces")
    with services.Standing(tmp_path_factory.mktemp("dask"), before_worker=blind) as cluster:
        yield cluster.start()


def test_slurm(config, evaluate, root, tmp_path_factory, monkeypatch):
    require(services.HAS_SLURM, "root, and Debian's slurmctld, slurmd, slurm-client and munge")
    shipped = (root / "cluster/slurm.toml").read_text().replace("= 8", "= 2").replace("32GB", "8GB")
    local = (
        'scheduler_options.host = "127.0.0.1"\nworker_extra_args = ["--host", "127.0.0.1"]\n[adapt]'
    )
    Path("slurm.toml").write_text(shipped.replace("[adapt]", local))
    with services.slurm(tmp_path_factory.mktemp("slurm")) as environment:
        monkeypatch.setenv("SLURM_CONF", environment["SLURM_CONF"])
        command = [sys.executable, "-m", "daskspk", "run", config, "--cluster", "slurm.toml"]
        subprocess.run([*command, "--out", "out"], check=True, timeout=180)
        services.wait_for(lambda: not subprocess.check_output(["squeue", "-h", "-t", "PD,R"]), 10)
    assert "Registered to:" in (log := next(Path().glob("slurm-*.out")).read_text())
    assert "tcp://" not in log
    xr.testing.assert_equal(open_results("out"), evaluate(config))


@pytest.mark.slow
def test_a_detached_run_on_s3_with_workers_that_cannot_see_the_corpus(
    config, evaluate, standing, s3, cli
):
    places = ("--store", "s3://bucket/store", "--out", "s3://bucket/out")
    command = [
        sys.executable,
        "-m",
        "daskspk",
        "run",
        config,
        "--cluster",
        standing.profile,
        *places,
    ]
    said = subprocess.run(
        [*command, "--detach"], check=True, capture_output=True, text=True, timeout=120
    )
    assert daskspk.status("s3://bucket/out").state in ("submitted", "running")
    assert "UNFINISHED" in cli("show", "s3://bucket/out")
    services.wait_for(
        lambda: daskspk.status("s3://bucket/out").state not in ("submitted", "running"), 120
    )
    assert cli("status", "s3://bucket/out").startswith("finished")
    xr.testing.assert_equal(daskspk.open_cube("s3://bucket/out"), evaluate(config))
    assert "Computed 0 tasks" in cli("run", config, "--cluster", standing.profile, *places)

    files, secret = fsspec.filesystem("s3"), s3.environment["AWS_SECRET_ACCESS_KEY"]
    assert files.exists("bucket/out/report.html")
    assert secret not in said.stdout + said.stderr + standing.log()
    assert not any(
        secret.encode() in content for content in files.cat(files.find("bucket")).values()
    )

    # Forgetting deleted results frees what only they needed.
    files.rm("bucket/out/results.zarr", recursive=True)
    cli("run", config, "--system", "gmm-ubm", *places)
    assert open_results("s3://bucket/out", "scores").score.shape[0] == 1
    files.rm("bucket/store/live", recursive=True)  # the hand-over's claim would lapse in minutes
    forget = ("--store", "s3://bucket/store", "--forget", "s3://bucket/out")
    assert "Removed 0 " not in cli("store", "clean", *forget)
    assert "Nothing is damaged" in cli("store", "verify", "--store", "s3://bucket/store")
    assert "Computed 0 tasks" in cli("run", config, "--system", "gmm-ubm", *places)


@pytest.mark.slow
def test_workers_read_a_corpus_and_noise_in_object_storage(
    experiment, evaluate, voices, standing, write_audio, random
):
    write_audio("noise/hum.wav", random.normal(0, 0.1, 30_000))
    fsspec.filesystem("s3").put(str(voices), "bucket/voices", recursive=True)
    fsspec.filesystem("s3").put("noise", "bucket/noise", recursive=True)
    experiment["noise"] = {"path": "noise", "test": "hum", "snr": 5}
    remote = {"corpus": "s3://bucket/voices", "noise": "s3://bucket/noise"}
    found = daskspk.evaluate(experiment, standing.profile, store="s3://bucket/second", **remote)
    xr.testing.assert_equal(found, evaluate(experiment))
    rows = [f"{p.relative_to(voices)},{p.parent.name}" for p in voices.glob("*/*")]
    fsspec.filesystem("s3").pipe(
        "bucket/voices/list.csv", "\n".join(["path,speaker", *rows]).encode()
    )
    remote["store"] = "s3://bucket/second"
    listed = remote | {"corpus": "s3://bucket/voices/list.csv"}
    xr.testing.assert_equal(daskspk.evaluate(experiment, standing.profile, **listed), found)
    # A changed object is decoded again.
    fsspec.filesystem("s3").put(
        str(write_audio("other.wav", random.normal(0, 0.1, 30_000))), "bucket/noise/hum.wav"
    )
    daskspk.evaluate(experiment, standing.profile, progress=(progress := Progress()), **remote)
    assert progress.computed["decode"] == 1


def test_a_store_that_the_workers_cannot_reach_is_refused(config, standing, voices, cli):
    try:
        said = cli(
            "run", config, "--cluster", standing.profile, "--store", voices / ".store", status=1
        )
    finally:
        shutil.rmtree(voices / ".store")
    assert "the workers cannot use" in said
    assert "shared disk" in said
    assert json.loads(Path("results/experiment/status.json").read_text())["state"] == "failed"


def test_another_daskspk_is_refused(config, root, tmp_path, cli):
    shutil.copytree(
        root / "daskspk", tmp_path / "other/daskspk", ignore=shutil.ignore_patterns("__pycache__")
    )
    with (tmp_path / "other/daskspk/errors.py").open("a") as file:
        file.write("# changed\n")
    with services.Standing(tmp_path / "other", workers=0) as cluster:
        cluster.start()
        assert "has another daskspk" in cli("run", config, "--cluster", cluster.profile, status=1)
