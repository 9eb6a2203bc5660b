"""Reaching Dask workers: a given client, a scheduler's address, or processes on this machine."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from daskspk.errors import DaskspkError

LOOPBACK = "127.0.0.1"


class Workers(ExitStack):
    """Starts or connects on first use, and on exit closes only what it opened."""

    def __init__(self, cluster: Client | str | None = None, count: int | None = None) -> None:
        super().__init__()
        if count is not None and count < 1:
            raise DaskspkError("there must be at least one worker")
        self._cluster, self._count = cluster, count
        self._client = cluster if isinstance(cluster, Client) else None

    @property
    def is_remote(self) -> bool:
        return self._cluster is not None

    def client(self) -> Client:
        if self._client is None:
            where = self._cluster or self.enter_context(local_cluster(self._count or CPU_COUNT))
            try:
                self._client = self.enter_context(Client(where, set_as_default=False))
            except (OSError, ValueError) as error:
                raise DaskspkError(
                    f"cannot reach a Dask scheduler at {where} ({error}); "
                    "an address looks like tcp://HOST:8786"
                ) from None
        return self._client

    def can_see(self, paths: list[str]) -> bool:
        """Whether the workers share this machine's files."""
        if not self.is_remote:
            return True
        return bool(self.client().submit(_sizes, paths, pure=False).result() == _sizes(paths))


@contextmanager
def local_cluster(count: int) -> Iterator[LocalCluster]:
    """Single-threaded worker processes. Nothing listens beyond loopback."""
    with (
        _main_left_alone(),
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host=LOOPBACK,
            protocol="tcp",
            # Even with no dashboard, Dask serves HTTP, and by default on every interface.
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            worker_dashboard_address=f"{LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
            preload=["daskspk.engine.plan"],
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _main_left_alone() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no main guard."""
    main = sys.modules["__main__"]
    before, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before


def _sizes(paths: list[str]) -> list[tuple[int, int] | None]:
    found = (Path(path).stat() if Path(path).exists() else None for path in paths)
    return [status and (status.st_size, int(status.st_mtime)) for status in found]
