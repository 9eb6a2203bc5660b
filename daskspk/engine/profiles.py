"""A cluster profile: a TOML file that names one of Dask's cluster classes, and its arguments."""

import inspect
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security
from distributed.utils import silence_logging_cmgr
from pydantic import Field, model_validator

from daskspk.errors import DaskspkError
from daskspk.settings.loading import read_toml
from daskspk.settings.section import Count, Location, Section

LOOPBACK = "127.0.0.1"
# Even with no dashboard, Dask serves HTTP, and by default on every interface.
PRIVATE = f"{LOOPBACK}:0"
# What feeds only the dashboard, and on one machine takes its time from the workers.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}
BRISK = {
    # With one heap, the threads that read, receive and compute use what one another have freed.
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    # With a task waiting behind each one, partial sums would pile up before they were added.
    "distributed.scheduler.worker-saturation": 1.0,
}


class Tls(Section):
    ca_file: Location
    cert: Location
    key: Location


class Profile(Section):
    kind: str = Field("distributed.LocalCluster", alias="class")
    arguments: dict[str, Any] = Field(default_factory=dict)
    workers: Count | None = None
    adapt: dict[str, Any] | None = None
    tls: Tls | None = None
    unencrypted: bool = False

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            inspect.signature(resolve_name(self.kind)).bind_partial(**self.arguments)
        except (ImportError, AttributeError) as error:
            raise ValueError(f"cannot import {self.kind} ({error}); install its package") from None
        except TypeError as error:
            raise ValueError(f"[arguments] do not fit {self.kind}: {error}") from None
        if not (self.is_standing or self.is_local or self.workers or self.adapt is not None):
            raise ValueError("say how many workers to start, with `workers` or [adapt]")
        return self

    @classmethod
    def load(cls, path: Path) -> Profile:
        return cls.read(read_toml(path), f"{path} is not a valid profile", path.absolute().parent)

    @property
    def is_standing(self) -> bool:
        return resolve_name(self.kind) is Client

    @property
    def is_local(self) -> bool:
        return resolve_name(self.kind) is LocalCluster

    def settings(self) -> dict[str, Any]:
        """The class's arguments, over safe defaults."""
        kind, given = resolve_name(self.kind), dict(self.arguments)
        if self.tls:
            roles = ("client", "scheduler", "worker")
            files = {f"tls_{r}_{k}": getattr(self.tls, k) for r in roles for k in ("cert", "key")}
            given["security"] = Security(
                require_encryption=True, tls_ca_file=self.tls.ca_file, **files
            )
        if self.is_standing:
            return given | {"set_as_default": False}
        if self.is_local:
            return {
                "n_workers": self.workers or CPU_COUNT,
                "threads_per_worker": 1,
                "host": LOOPBACK,
                "protocol": "tls" if "security" in given else "tcp",
                "dashboard_address": PRIVATE,
                "scheduler_kwargs": {"dashboard": False},
                "worker_dashboard_address": PRIVATE,
                "silence_logs": logging.CRITICAL,
                "preload": ["daskspk.engine.preload"],
            } | given
        known = inspect.signature(kind).parameters
        if "security" in known and not self.unencrypted:
            given.setdefault("security", True)
        if "shared_temp_directory" in known:  # dask-jobqueue's classes
            given.setdefault("shared_temp_directory", str(Path.home()))
            given["scheduler_options"] = {"dashboard_address": PRIVATE} | given.get(
                "scheduler_options", {}
            )
            given["worker_extra_args"] = [
                "--dashboard-address",
                PRIVATE,
                *given.get("worker_extra_args", []),
            ]
        return given

    @contextmanager
    def start(self) -> Iterator[Client]:
        with _main_left_alone(), self._opened() as cluster:
            if self.is_standing:
                yield cluster
                return
            secure = cluster.scheduler_address.startswith(("tls://", "wss://", "gateway://"))
            private = self.is_local and f"//{LOOPBACK}:" in cluster.scheduler_address
            if not (secure or private or self.unencrypted):
                raise DaskspkError(
                    f"{self.kind} does not use TLS, so anyone who can reach it could run code "
                    "there; on a network that you trust, put unencrypted = true in the profile"
                )
            if self.adapt is not None:
                cluster.adapt(**self.adapt)
            elif not self.is_local:
                cluster.scale(self.workers)
            with Client(cluster, set_as_default=False) as client:
                yield client

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """The class's instance: a cluster, or a standing scheduler's client."""
        with ExitStack() as while_open:
            with ExitStack() as while_starting:
                if self.is_local:
                    while_open.enter_context(dask.config.set(QUIET | BRISK))
                    while_open.enter_context(_environment_restored())
                    while_starting.enter_context(_deaf_to_ctrl_c())
                if self.is_standing:  # or a lost scheduler brings tracebacks before our message
                    while_open.enter_context(silence_logging_cmgr(logging.CRITICAL))
                cluster = while_open.enter_context(resolve_name(self.kind)(**self.settings()))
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


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask sets the workers' variables in this process, whose later children would get them."""
    added = set(dask.config.get("distributed.nanny.pre-spawn-environ")) - set(os.environ)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started here stay deaf, so the client stops them, and they print no tracebacks."""
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread may set a handler
            before = signal.signal(signal.SIGINT, signal.SIG_IGN)
            stack.callback(signal.signal, signal.SIGINT, before)
        yield
