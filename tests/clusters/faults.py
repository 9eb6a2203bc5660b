"""The fault campaign: `make faults`, or python tests/clusters/faults.py [FAULT...] [--moments N]

Each fault strikes a run of the command line at a seeded moment. The run must end, by itself or
after a rerun, in the scores of an undisturbed one, and must not redo work that was finished.
A plug-in that goes wrong must fail its own system, and leave the other's results as they were.
"""

import argparse
import faulthandler
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
import services
import xarray as xr

from daskspk import evaluate
from daskspk.api import SystemFailedWarning
from daskspk.corpus.synthetic import write_voices
from daskspk.engine.dask.profiles import Profile
from daskspk.store.results import open_results

EXPERIMENT = """\
task = "identification"
systems = ["gmm-ubm", "sparse-b", "rpca-tvs"]
corpus.path = "voices"
protocol.test = 2
noise = { test = "white", snr = [0, 10], train = "pink", train_snr = 10 }
params = { ubm.iterations = 3, ivector.iterations = 3, background_dictionary.iterations = 2 }
"""
# For the faults that strike often, and to which the systems make no difference.
SHORT = EXPERIMENT.replace(', "sparse-b", "rpca-tvs"', "")
# How to tell that a local run has reached each phase.
PHASES = {
    "loading": lambda _, run: any("numpy" in area.path for area in run.memory_maps()),
    "starting": lambda _, run: run.children(),
    "computing": lambda campaign, _: any(campaign.store.glob("marks/*")),
    "writing": lambda campaign, _: len(campaign.marks()) >= campaign.tasks,
    "closing": lambda campaign, _: (campaign.folder / "out/report.html").exists(),
}


class Campaign(ExitStack):
    def __init__(self, folder, experiment=EXPERIMENT):
        super().__init__()
        self.folder, self.environment, self._cluster = Path(folder), {}, None
        write_voices(self.folder / "voices", 8, 6, 1.5)
        (self.folder / "experiment.toml").write_text(experiment)
        self.store = self.folder / "store"

    def cluster(self):
        """One standing cluster serves until a fault takes it down."""
        if self._cluster is None:
            timeouts = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "3s"}
            own = tempfile.mkdtemp(dir=self.folder)
            self._cluster = services.Standing(own, environment=timeouts | self.environment)
            self.enter_context(self._cluster).start()
        return self._cluster

    @cached_property
    def small_workers(self):
        return self.enter_context(Profile(workers=2, arguments={"memory_limit": "1GB"}).start())

    def drop_cluster(self):
        if self._cluster:
            self._cluster.close()
        self._cluster = None

    @contextmanager
    def start(self, *, local=False, out="out", store="store"):
        where = ["--workers", 2] if local else ["--cluster", self.cluster().profile]
        command = [sys.executable, "-m", "daskspk", "run", "experiment.toml", *where]
        options = {"cwd": self.folder, "env": os.environ | self.environment}
        with services.running(
            [*command, "--out", out, "--store", store], self.folder / "log", **options
        ) as run:
            yield run

    def finish(self, **options):
        with self.start(**options) as run:
            assert run.wait(120) == 0, self.log()

    def log(self):
        return (self.folder / "log").read_text()

    def marks(self):
        """A mark names its attempt, so work that is redone changes it."""
        return {p.name: p.read_bytes() for p in self.store.glob("marks/*") if not p.suffix}

    def undisturbed(self):
        self.finish(out="truth")
        self.tasks = len(self.marks())

    def reach(self, random):
        """Wait for a seeded moment: a number of finished tasks."""
        count = random.integers(1, self.tasks - 10)
        services.wait_for(lambda: len(list(self.store.glob("marks/*"))) >= count)

    @cached_property
    def durations(self):
        """The seconds that an undisturbed local run spends in each phase."""
        times = []
        with self.start(local=True) as run:
            for reached in PHASES.values():
                services.wait_for(partial(reached, self, psutil.Process(run.pid)), 120)
                times.append(time.monotonic())
            assert run.wait(120) == 0, self.log()
            times.append(time.monotonic())
        self.clear()
        return dict(zip(PHASES, np.diff(times), strict=True))

    def clear(self):
        for name in ("store", "out"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / "log").write_text("")

    def strike(self, fault, seed):
        """Returns whether the run needed a rerun."""
        self.clear()
        if (outcome := fault(self, np.random.default_rng(seed))) is None:
            return False  # the fault has checked all that there is to check
        status, finished, options = outcome
        if status:
            self.finish(**options)
        assert "Traceback" not in self.log(), self.log()
        assert finished.items() <= self.marks().items(), "finished work was redone"
        self.check("out")
        return bool(status)

    def check(self, out):
        for group in (None, "scores", "draws"):
            xr.testing.assert_identical(
                *(open_results(self.folder / o, group) for o in (out, "truth"))
            )


def kill_worker(campaign, random):
    cluster = campaign.cluster()
    with campaign.start() as run:
        campaign.reach(random)
        cluster.workers.pop(random.integers(2)).kill()
        finished = campaign.marks()
        cluster.workers.append(cluster.add_worker())
        assert run.wait(120) == 0, campaign.log()
    return 0, finished, {}


def kill_scheduler(campaign, random):
    with campaign.start() as run:
        campaign.reach(random)
        campaign.cluster().scheduler.kill()
        status = run.wait(120)
    campaign.drop_cluster()
    return status, campaign.marks(), {}


def kill_client(campaign, random):
    with campaign.start() as run:
        campaign.reach(random)
        run.kill()
        return run.wait(), campaign.marks(), {}


def pause_worker(campaign, random):
    """Whatever it was writing, it may write again once it wakes; all else must stand."""
    cluster = campaign.cluster()
    with campaign.start() as run:
        campaign.reach(random)
        finished, timeouts = campaign.marks(), cluster.log().count("failed to heartbeat")
        cluster.workers[0].send_signal(signal.SIGSTOP)
        services.wait_for(lambda: cluster.log().count("failed to heartbeat") > timeouts, 120)
        cluster.workers[0].send_signal(signal.SIGCONT)
        status = run.wait(120)
    campaign.drop_cluster()
    return status, finished, {}


def _interrupt(phase, number=signal.SIGINT):
    def fault(campaign, random):
        """The signal goes to the whole process group, some way into a phase of a local run."""
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
        name = phase or random.choice(list(PHASES))
        delay = random.uniform(0, campaign.durations[name])
        while True:
            with campaign.start(local=True) as run:
                services.wait_for(partial(PHASES[name], campaign, psutil.Process(run.pid)), 120)
                time.sleep(delay)
                # Stopped, it cannot end between the look at it and the signal.
                os.kill(run.pid, signal.SIGSTOP)
                state = os.waitid(os.P_PID, run.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if state.si_code == os.CLD_STOPPED:
                    family = psutil.Process(run.pid).children(recursive=True)
                    os.killpg(run.pid, number)
                    os.kill(run.pid, signal.SIGCONT)
                    status = run.wait(60)
                    assert status, "it exited 0"
                    for process in family:
                        services.wait_for(partial(services.is_gone, process), 10)
                    break
            campaign.clear()
            delay /= 2
        assert not list(campaign.store.glob("live/*"))
        return status, campaign.marks(), {}

    return fault


def _plug_in(name, cause):
    def fault(campaign, random):
        """It goes wrong after a seeded number of calls, so its system can never finish."""
        shutil.copy(Path(__file__).with_name("unruly.py"), campaign.folder)
        config = campaign.folder / "struck.toml"
        embedder = f'{{ call = "unruly:{name}", args.after = {random.integers(16)} }}'
        config.write_text(f"{EXPERIMENT}system.struck.embedder = {embedder}")
        client = campaign.small_workers
        workers = set(client.nthreads())
        faulthandler.dump_traceback_later(120, exit=True)  # a hang ends the campaign
        with warnings.catch_warnings(action="ignore", category=SystemFailedWarning):
            cube = evaluate(config, client, store=campaign.store, systems=["struck", "gmm-ubm"])
        faulthandler.cancel_dump_traceback_later()
        failure = cube.failure.sel(system="struck").item()
        assert re.search(rf"of voice\d+/take\d+: unruly:{name} {cause}", failure), failure
        truth = open_results(campaign.folder / "truth")
        xr.testing.assert_equal(*(each.sel(system="gmm-ubm") for each in (cube, truth)))
        assert set(client.nthreads()) == workers, "a worker died"

    return fault


def _damage(how):
    def fault(campaign, random):
        """In a store that is half done, under workers that remember none of it."""
        kill_client(campaign, random)
        campaign.drop_cluster()
        finished = campaign.marks()
        chunks = sorted(p for p in campaign.store.glob("*/*/*/c/**/*") if p.is_file())
        victim = chunks[random.integers(len(chunks))]
        finished.pop(victim.relative_to(campaign.store).parts[1].partition(".")[0], None)
        how(victim, bytearray(victim.read_bytes()), random)
        campaign.finish()
        return 0, finished, {}

    return fault


def _flip(path, content, random):
    content[random.integers(len(content))] ^= 1 << random.integers(8)
    path.write_bytes(content)


def full_disk(campaign, random):
    """Needs root, to mount a small file system."""
    campaign.store.mkdir()
    size = f"size={random.integers(300, 2500)}k"
    subprocess.run(["mount", "-t", "tmpfs", "-o", size, "tmpfs", campaign.store], check=True)
    try:
        with campaign.start() as run:
            assert run.wait(120) == 1
        assert "No space left" in campaign.log()
        shutil.copytree(campaign.store, campaign.folder / "moved")
    finally:
        subprocess.run(["umount", campaign.store], check=True)
    (campaign.folder / "moved").replace(campaign.store)
    return 1, campaign.marks(), {}


def s3_away(campaign, random):
    campaign.drop_cluster()
    with services.S3(tempfile.mkdtemp(dir=campaign.folder)) as s3:
        s3.start().make_bucket("bucket")
        campaign.environment, status = s3.environment, campaign.folder / "out/status.json"
        with campaign.start(store="s3://bucket/store") as run:
            services.wait_for(lambda: status.exists() and "features" in status.read_text())
            time.sleep(random.uniform(0, 2))
            s3.close()
            time.sleep(random.uniform(5, 15))
            s3.start()
            assert run.wait(300) == 0, campaign.log()
    campaign.drop_cluster()
    campaign.environment = {}
    return 0, {}, {}


def two_at_once(campaign, random):
    with campaign.start() as first:
        campaign.reach(random)
        finished = campaign.marks()
        campaign.finish(out="second")
        assert first.wait(120) == 0
    campaign.check("second")
    return 0, finished, {}


FAULTS = {
    "kill-worker": kill_worker,
    "kill-scheduler": kill_scheduler,
    "kill-client": kill_client,
    "pause-worker": pause_worker,
    "sigterm": _interrupt(None, signal.SIGTERM),
    "delete-chunk": _damage(lambda path, *_: path.unlink()),
    "truncate-chunk": _damage(
        lambda path, content, _: path.write_bytes(content[: len(content) // 2])
    ),
    "flip-bit": _damage(_flip),
    "full-disk": full_disk,
    "s3-away": s3_away,
    "two-at-once": two_at_once,
    **{f"ctrl-c-{phase}": _interrupt(phase) for phase in PHASES},
    "plug-in-crashes": _plug_in("crashes", "crashed"),
    "plug-in-leaks": _plug_in("leaks", "took .* of memory"),
    "plug-in-hoards": _plug_in("hoards", "took .* of memory"),
}
# By how a fault's name starts. The kills share 20 moments and one more, and the phases share 20.
OFTEN = {"kill": 7, "sigterm": 5, "ctrl": 4, "plug": 20}
MOMENTS = {name: OFTEN.get(name.partition("-")[0], 1) for name in FAULTS}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=list(FAULTS))
    parser.add_argument("--moments", type=int, help="how often to strike with each fault")
    arguments = parser.parse_args()
    print("| Fault | Strikes | Ended by itself | After a rerun |\n|" + " --- |" * 4)
    for short, names in groupby(arguments.faults, lambda n: n.startswith(("ctrl", "sig", "plug"))):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Campaign(scratch, SHORT if short else EXPERIMENT) as whole,
        ):
            whole.undisturbed()
            for name in names:
                count = arguments.moments or MOMENTS[name]
                seeds = [[list(FAULTS).index(name), i] for i in range(count)]
                reruns = sum(whole.strike(FAULTS[name], seed) for seed in seeds)
                print(f"| {name} | {count} | {count - reruns} | {reruns} |", flush=True)
