"""Real services on loopback, for the tests, the fault campaign and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
WEED = shutil.which("weed", path=f"{ROOT}/.services/bin{os.pathsep}{os.environ['PATH']}")
SBIN = f"/usr/sbin{os.pathsep}{os.environ['PATH']}"
HAS_SLURM = bool(shutil.which("slurmctld", path=SBIN)) and os.geteuid() == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return found


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def http_status(url, body=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, body, timeout=30) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def running(command, log, **options):
    """A process in a session of its own, all of which is killed on exit."""
    with Path(log).open("ab") as file:
        process = subprocess.Popen(
            list(map(str, command)), stdout=file, stderr=file, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class S3(ExitStack):
    """SeaweedFS, which can be stopped and started again on the same data."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(exist_ok=True)
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        self._ports = [f"-{name}={free_port()}" for name in [*names, "s3.port.grpc"]]
        self.environment = {
            "AWS_ACCESS_KEY_ID": "test-key",
            "AWS_SECRET_ACCESS_KEY": "a-secret-of-the-tests",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
        }

    def start(self):
        command = [
            WEED, "server", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
            "-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=64",
            "-s3", f"-s3.port={self.port}", "-s3.port.iceberg=0", *self._ports,
        ]  # fmt: skip
        environment = os.environ | self.environment
        self.enter_context(running(command, self.folder / "log", env=environment))
        wait_for(lambda: listens(self.port))
        return self

    def make_bucket(self, name):
        code = f"import s3fs; s3fs.S3FileSystem().mkdir({name!r})"
        subprocess.run([sys.executable, "-c", code], env=os.environ | self.environment, check=True)


class Standing(ExitStack):
    """`dask scheduler` and `dask worker` processes, over TLS."""

    def __init__(self, folder, workers=2, environment=None, before_worker=(), options=()):
        super().__init__()
        self.folder, self.port, self.count = Path(folder), free_port(), workers
        self._environment, self._before, self._options = environment or {}, before_worker, options
        script = [ROOT / "cluster/make-certificate.sh", self.folder / "tls"]
        subprocess.run(script, check=True, capture_output=True)
        self.profile = self.folder / "scheduler.toml"
        shipped = (ROOT / "cluster/scheduler.toml").read_text()
        self.profile.write_text(shipped.replace("8786", str(self.port)))

    def start(self):
        self.http_port = free_port()
        arguments = ["scheduler", "--protocol", "tls", "--port", self.port]
        self.scheduler = self._dask(*arguments, http_port=self.http_port)
        self.workers = [self.add_worker() for _ in range(self.count)]
        wait_for(lambda: self.log().count("Registered to") >= self.count)
        return self

    def add_worker(self):
        options = ["--nthreads", 1, "--no-nanny", "--memory-limit", "4GB", *self._options]
        return self._dask("worker", f"tls://127.0.0.1:{self.port}", *options, before=self._before)

    def log(self):
        return (self.folder / "dask.log").read_text()

    def _dask(self, *arguments, before=(), http_port=0):
        command = [
            *before, sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1",
            "--no-dashboard", "--dashboard-address", f"127.0.0.1:{http_port}",
            "--tls-ca-file", "tls/tls.crt", "--tls-cert", "tls/tls.crt", "--tls-key", "tls/tls.key",
        ]  # fmt: skip
        options = {"env": os.environ | self._environment, "cwd": self.folder}
        return self.enter_context(running(command, self.folder / "dask.log", **options))


@contextmanager
def gateway(folder):
    """Dask Gateway with its default commands, which it finds in FOLDER/bin or as the image has them.

    Gives its process and its address.
    """
    port = free_port()
    Path(folder, "gateway.py").write_text(f"""\
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "127.0.0.1:{free_port()}"
c.Proxy.address = "127.0.0.1:{port}"
c.UnsafeLocalBackend.clusters_directory = "{folder}"
c.UnsafeLocalBackend.check_timeouts_period = 1
c.UnsafeLocalBackend.cluster_status_period = 1
c.UnsafeLocalBackend.inherited_environment = {list(os.environ)}
c.ClusterConfig.adaptive_period = 0.5
""")
    folders = [
        f"{folder}/bin",
        ROOT / "cluster/bin",
        Path(sys.executable).parent,
        os.environ["PATH"],
    ]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}
    command, log = ["dask-gateway-server", "--config", "gateway.py"], Path(folder, "log")
    with running(command, log, env=environment, cwd=folder) as server:
        try:
            wait_for(lambda: listens(port))
            wait_for(lambda: http_status(f"http://127.0.0.1:{port}/api/health") == 200)
            yield server, f"http://127.0.0.1:{port}"
        finally:
            with suppress(psutil.NoSuchProcess):  # each has a session of its own
                for process in psutil.Process(server.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


@contextmanager
def slurm(folder):
    """A cluster of this one machine. Gives the environment that its commands need."""
    host, environment = (
        socket.gethostname().partition(".")[0],
        {"SLURM_CONF": f"{folder}/slurm.conf"},
    )
    Path(folder, "slurm.conf").write_text(f"""\
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
SlurmUser=root
AuthInfo=socket={folder}/munge
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
MpiDefault=none
SelectType=select/cons_tres
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES State=UP
""")
    options = {"env": os.environ | environment | {"PATH": SBIN}}
    subprocess.run(["mungekey", "-c", "-k", f"{folder}/key"], check=True, **options)
    files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "log", "seed")]
    with ExitStack() as stack:
        munge = ["munged", "-F", "--force", f"--socket={folder}/munge", *files]
        stack.enter_context(running(munge, f"{folder}/out", **options))
        wait_for(Path(folder, "munge").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running([daemon, "-D"], f"{folder}/out", **options))
        wait_for(
            lambda: b"idle" in subprocess.run(["sinfo"], capture_output=True, **options).stdout
        )
        yield environment
