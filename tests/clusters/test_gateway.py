"""A real Dask Gateway on loopback, with the shipped profile."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import services
import xarray as xr

from daskspk.store.results import open_results

RUN = [sys.executable, "-m", "daskspk", "run", "experiment.toml", "--cluster", "gateway.toml"]


@pytest.fixture
def gateway(tmp_path, root, voices):
    Path("experiment.toml").write_text(f"""
        task = "identification"
        systems = ["gmm-ubm"]
        corpus.path = "{voices}"
        protocol.test = 2
        params.ubm.iterations = 2
    """)
    Path("gateway/bin").mkdir(parents=True)
    with services.gateway(tmp_path / "gateway") as (server, address):
        shipped = (root / "cluster/gateway.toml").read_text().replace("128", "1")
        Path("gateway.toml").write_text(shipped.replace("https://gateway.example.org", address))
        yield psutil.Process(server.pid)


def break_command(name, script):
    (command := Path("gateway/bin", name)).write_text(f"#!/bin/sh\n{script}")
    command.chmod(0o755)


def refusal():
    with services.running(RUN, "said") as run:
        assert run.wait(120) == 1
    said = Path("said").read_text()
    assert "Traceback" not in said
    return said


def test_a_run_with_the_image_s_commands(gateway, evaluate, root):
    assert "COPY cluster/bin /usr/local/bin" in (root / "cluster/Dockerfile").read_text()
    assert "!cluster/bin" in (root / "cluster/Dockerfile.dockerignore").read_text()
    before = gateway.children()
    subprocess.run([*RUN, "--out", "out"], check=True, timeout=180)
    xr.testing.assert_equal(open_results("out"), evaluate("experiment.toml"))
    services.wait_for(lambda: gateway.children() == before)


def test_a_scheduler_that_cannot_start(gateway):
    break_command("dask-scheduler", "exit 1")
    assert "failed to start" in refusal()


def test_a_cluster_that_stops_before_any_worker_comes(gateway):
    break_command("dask-scheduler", f'echo $$ > {Path.cwd()}/pid; exec dask scheduler "$@"')
    break_command(
        "dask-worker",
        f"cd {Path.cwd()}; until grep -q Waiting said; do sleep 1; done; sleep 1; kill -KILL $(cat pid)",
    )
    assert "logs" in refusal()


def test_a_gateway_that_is_down(gateway):
    for process in (*gateway.children(), gateway):
        process.kill()
    assert "cannot reach or start http://127.0.0.1" in refusal()
