"""Reaching Dask workers: a given client, a scheduler's address, a profile, or this machine.

`distributed` is imported on first use, since a run with nothing to compute should not wait for it.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from dask.system import CPU_COUNT

from daskspk.engine.dask import preflight
from daskspk.engine.dask.driver import Graph, Key, Report
from daskspk.engine.dask.gpus import GPU, sees_gpu
from daskspk.engine.dask.networks import network_of, upload
from daskspk.engine.dask.watch import Watch
from daskspk.engine.progress import Progress
from daskspk.errors import DaskspkError, counted, some
from daskspk.graph.node import Node
from daskspk.networks import Network
from daskspk.networks.gpus import VISIBLE, gpu_names
from daskspk.networks.network import KEPT_LOADED, release
from daskspk.paths import Place, is_url
from daskspk.store import Store

if TYPE_CHECKING:
    from distributed import Client

    from daskspk.engine.dask.profiles import Profile

type Cluster = Client | Place | None

WORKER_BESIDE_NETWORKS = 1.5e9  # bytes: its libraries, its cache, activations, and Dask's margin


class Workers(ExitStack):
    """Starts or connects on first use, and on exit closes only what it opened."""

    def __init__(
        self, store: Store, progress: Progress, cluster: Cluster = None, count: int | None = None
    ) -> None:
        super().__init__()
        if count is not None and (count < 1 or cluster is not None):
            raise DaskspkError("give either a cluster, or a number of local workers from one up")
        self.store, self.progress, self._checked = store, progress, False
        self._on_gpu: set[str] = set()  # the libraries whose networks run on GPUs
        self._given, self._count = cluster, count
        self._client: Client | None = None
        self.is_remote = cluster is not None and not (self.profile and self.profile.is_local)

    @cached_property
    def profile(self) -> Profile | None:
        """None for a client that was given."""
        from distributed import Client

        return None if isinstance(self._given, Client) else _profile(self._given, self._count)

    def client(self) -> Client:
        if self._client is None:
            self._client = (
                self._start(self.profile) if self.profile else cast("Client", self._given)
            )
        if self.is_remote and not self._checked:
            try:
                self._check(self._client)
            except OSError as error:
                raise DaskspkError(f"the scheduler was lost ({error}); see its logs") from None
            self._checked = True
        return self._client

    def _start(self, profile: Profile) -> Client:
        try:
            return self.enter_context(profile.start())
        except DaskspkError:
            raise
        except Exception as error:  # each cluster class has errors of its own
            what = profile.arguments.get("address", profile.kind)
            cause = str(error.__cause__ or "") or str(error) or type(error).__name__
            remedy = "look over the profile, and the cluster's logs"
            if profile.is_standing:
                remedy = "look over the profile, or the address, which is like tcp://HOST:8786"
            raise DaskspkError(f"cannot reach or start {what} ({cause}); {remedy}") from None

    def _check(self, client: Client) -> None:
        from daskspk.engine.dask.resources import OwnWorker

        if not self._present(client):
            self.progress.say("Waiting for the first worker.")
        preflight.check_cluster(client, self.store)
        if self.profile and not self.profile.is_standing:
            client.register_plugin(OwnWorker())

    def schedule(self, graph: Graph, wanted: list[Key], report: Report) -> None:
        from daskspk.engine.dask.dispatch import on_cluster

        watch = Watch(self.client(), self.progress, may_grow=self.is_remote)
        on_cluster(self.client(), graph, wanted, report, watch, self._on_gpu)

    def can_see(self, paths: list[str]) -> bool:
        """Whether the workers share this machine's files."""
        if not self.is_remote:
            return True
        theirs = preflight.on_workers(self.client(), _sizes, paths).values()
        return all(map(_sizes(paths).__eq__, theirs))

    def must_reach(self, place: str, option: str) -> None:
        preflight.must_reach(self.client(), place, option)

    def memory(self) -> float:
        """The bytes that the smallest worker may use."""
        if self.profile and not self.is_remote and not self.profile.arguments:
            return float(_memory_limit() * min(1, 1 / (self.profile.workers or CPU_COUNT)))
        limits = [worker["memory_limit"] for worker in self._present(self.client()).values()]
        return float(min(filter(None, limits), default=float("inf")))

    def must_offer(self, nodes: Sequence[Node]) -> None:
        """Dask would wait for ever for a resource. On this machine, one worker is given it."""
        from daskspk.engine.dask.resources import Offer

        found = filter(None, (network_of(node.params) for node in nodes))
        for network in {id(each): each for each in found}.values():
            self._provide(network)
        for needs in {tuple(node.resources.items()) for node in nodes} - {()}:
            workers = self._present(self.client())
            if any(all(w["resources"].get(k, 0) >= n for k, n in needs) for w in workers.values()):
                continue
            if not self.is_remote:
                self.client().register_plugin(Offer(workers[min(workers)]["name"], dict(needs)))
            elif workers:
                wanted = ",".join(f"{name}={amount:g}" for name, amount in needs)
                raise DaskspkError(
                    f"no worker offers {wanted}; start one with --resources {wanted}"
                )

    def _provide(self, network: Network) -> None:
        """See that the workers have its library and its files, and find them any GPUs."""
        from daskspk.engine.dask.resources import Offer

        client, library = self.client(), network.toolkit
        if self.is_remote:
            ours = release(package := library.packages[0])
            theirs = preflight.on_workers(client, release, package)
            if others := [where for where, own in theirs.items() if own != ours]:
                raise DaskspkError(
                    f"{some(others, 3)} cannot run {network.model}; there, pip install "
                    f"'daskspk[{library.extra}]' {package}=={ours}"
                )
            upload(network.files, self.store)  # workers may come later, and on other machines
        elif not network.files.are_here:
            raise DaskspkError(f"{network.model} changed during the run; run the command again")
        else:
            for number, name in enumerate(gpu_names()):
                client.register_plugin(Offer(number, GPU, {VISIBLE: name}))
        workers = self._present(client)
        if offering := [
            where for where in workers if workers[where]["resources"].get("GPU", 0) >= 1
        ]:
            if all(client.run(sees_gpu, network, workers=offering).values()):
                self._on_gpu.add(str(network.library))
                self.progress.say(f"{network.model} runs on {counted(len(offering), 'GPU')}.")
            else:
                self.progress.say(f"{network.model} runs on CPUs: its library sees no GPU.")

    @staticmethod
    def _present(client: Client) -> dict[str, Any]:
        workers: dict[str, Any] = client.scheduler_info(n_workers=-1)["workers"]
        return workers


def workers_for(networks: Collection[Network]) -> int | None:
    """Fewer local workers than cores, if that many copies of the networks would not fit."""
    each = WORKER_BESIDE_NETWORKS + sum(sorted(n.memory for n in networks)[-KEPT_LOADED:])
    return max(1, min(CPU_COUNT, int(_memory_limit() // each))) if networks else None


def _memory_limit() -> int:
    from distributed.system import MEMORY_LIMIT

    return MEMORY_LIMIT


def _profile(cluster: Place | None, count: int | None) -> Profile:
    from daskspk.engine.dask.profiles import Profile

    if cluster is None or cluster == "local":
        return Profile.read({"workers": count}, "workers")
    if is_url(cluster) or re.fullmatch(r"[\w.-]+:\d+", str(cluster)):
        table = {"class": "distributed.Client", "arguments": {"address": str(cluster)}}
        return Profile.read(table, str(cluster))
    short = Path("cluster", f"{cluster}.toml")
    return Profile.load(short if short.is_file() and not Path(cluster).is_file() else Path(cluster))


def _sizes(paths: list[str]) -> list[tuple[int, int] | None]:
    found = (Path(path).stat() if Path(path).exists() else None for path in paths)
    return [status and (status.st_size, int(status.st_mtime)) for status in found]
