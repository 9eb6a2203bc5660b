"""Workers that die or pause, and clusters that other people share."""

import ctypes
import inspect
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import cloudpickle
import dask.config
import pytest
import services
from dask.task_spec import Task

import daskspk
from daskspk import DaskspkError
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.dispatch import _Queued
from daskspk.engine.dask.driver import materialise
from daskspk.engine.dask.profiles import Profile
from daskspk.engine.progress import Progress
from daskspk.graph.node import Stage
from daskspk.store import Store

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file


def kills_its_worker():
    time.sleep(0.3)  # so that the other tasks are waiting behind it
    os.kill(os.getpid(), signal.SIGKILL)


def innocent(number, after=None):
    return {"number": number}


class LocalStage(Stage):
    """It travels with its function, so that workers need not know it by name."""

    source = ""

    def __init__(self, function, label):
        names = frozenset(inspect.signature(function).parameters)
        super().__init__(function, function.__name__, label, True, names, frozenset())

    def __reduce__(self):
        return LocalStage, (self.function, self.label)


def test_tasks_that_only_waited_on_a_dying_worker_are_not_blamed():
    guilty = LocalStage(kills_its_worker, "guilty")()
    stage = LocalStage(innocent, "innocent")
    first = stage(number=0)
    others = [first, stage(number=1, after=first)]
    store, dependant = Store.open("store"), stage(number=2, after=guilty)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        Workers(store, Progress(), count=1) as workers,
    ):
        failures = materialise([dependant, *others], store, workers.schedule, Progress())
    assert set(failures) == {guilty.key, dependant.key}
    assert "workers died" in str(failures[dependant.key])
    assert all(store.has(node.key) for node in others)


def test_a_cluster_whose_workers_have_all_paused_is_not_waited_for(experiment, monkeypatch):
    monkeypatch.setattr("daskspk.engine.dask.watch.PATIENCE", 0)
    with (
        dask.config.set({"distributed.worker.memory.pause": 0.001}),
        pytest.raises(DaskspkError, match="paused for lack of memory"),
    ):
        daskspk.evaluate(experiment, workers=1)


def test_a_local_cluster_with_no_worker_left_is_not_waited_for(monkeypatch):
    monkeypatch.setattr("daskspk.engine.dask.watch.PATIENCE", 0)
    store, node = Store.open("store"), LocalStage(innocent, "innocent")(number=0)
    Path("none.toml").write_text("arguments.n_workers = 0")
    with (
        Workers(store, Progress(), "none.toml") as workers,
        pytest.raises(DaskspkError, match="no worker is running"),
    ):
        materialise([node], store, workers.schedule, Progress())


def maps_large_blocks():
    """Whether malloc gives 30 MB a mapping of its own, as it does until it is retuned."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    block = libc.malloc(30_000_000)
    is_mapped = ctypes.c_size_t.from_address(block - ctypes.sizeof(ctypes.c_size_t)).value & 2
    libc.free(ctypes.c_void_p(block))
    return bool(is_mapped)


def test_malloc_is_retuned_on_our_workers_alone(experiment, client, tmp_path):
    environment = {"MALLOC_MMAP_THRESHOLD_": "131072"}  # or glibc moves it by itself
    with (
        services.Standing(tmp_path, workers=1, environment=environment) as cluster,
        Profile.load(cluster.start().profile).start() as shared,
    ):
        daskspk.evaluate(experiment, shared)
        assert all(shared.run(maps_large_blocks).values())
    assert not any(client.run(maps_large_blocks).values())


def test_a_scheduler_with_another_python_is_refused_and_lives_on(voices, cli, lacking):
    names = [f"python3.{minor}" for minor in range(16, 10, -1) if minor != sys.version_info.minor]
    # Dask is pure Python, or has a fallback, so this environment's copy runs there too.
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    works = (
        name
        for name in filter(shutil.which, names)
        if not subprocess.run(
            [name, "-Bc", "import distributed"], env=environment, capture_output=True
        ).returncode
    )
    python, port = (
        next(works, None) or lacking("needs a second version of Python"),
        services.free_port(),
    )
    command = [python, "-Bm", "dask", "scheduler", "--host", "127.0.0.1", "--port", port]
    cli("init", voices)
    with services.running(
        [*command, "--dashboard-address", "127.0.0.1:0"], "log", env=environment
    ) as scheduler:
        services.wait_for(lambda: services.listens(port))
        run = [
            sys.executable,
            "-m",
            "daskspk",
            "run",
            "experiment.toml",
            "--cluster",
            f"127.0.0.1:{port}",
        ]
        done = subprocess.run(run, capture_output=True, text=True, timeout=60)
        assert f"the scheduler has Python {python.removeprefix('python')}, but" in done.stderr
        assert "Traceback" not in done.stderr
        assert "Run out-of-band function" not in Path("log").read_text()
        assert scheduler.poll() is None


def test_dask_holds_back_a_task_that_is_marked_as_a_data_producer(client):
    """It is an internal of Dask's, and without it partial sums would pile up in memory."""

    def waits_in_the_scheduler(kind):
        keys = [f"{kind.__name__}{letter}" for letter in "ghijkl"]  # each in a group of its own
        client.get({key: kind(key, time.sleep, 0.05) for key in keys}, keys)
        return any("queued" in step for step in client.story(*keys))

    assert waits_in_the_scheduler(_Queued)
    assert not waits_in_the_scheduler(Task)
