"""A cluster profile: a TOML file that names one of Dask's cluster classes, and its arguments."""

import inspect
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from distributed import Client, LocalCluster, Security
from distributed.utils import silence_logging_cmgr
from pydantic import Field, model_validator

from daskspk import interrupts
from daskspk.engine.dask import local, tls
from daskspk.engine.dask.local import LOOPBACK, PRIVATE
from daskspk.errors import DaskspkError
from daskspk.settings.loading import read_toml
from daskspk.settings.section import Count, Location, Section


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
            inspect.signature(self.cluster_class).bind_partial(**self.arguments)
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
    def cluster_class(self) -> Any:
        # Importing dask-jobqueue makes Ctrl-C exit with status 0.
        with interrupts.handler_kept():
            return resolve_name(self.kind)

    @property
    def is_standing(self) -> bool:
        return self.cluster_class is Client

    @property
    def is_local(self) -> bool:
        return self.cluster_class is LocalCluster

    def settings(self) -> dict[str, Any]:
        """The class's arguments, over safe defaults."""
        kind, given = self.cluster_class, dict(self.arguments)
        if self.tls:
            roles = ("client", "scheduler", "worker")
            files = {f"tls_{r}_{k}": getattr(self.tls, k) for r in roles for k in ("cert", "key")}
            given["security"] = Security(
                require_encryption=True, tls_ca_file=self.tls.ca_file, **files
            )
        if self.is_standing:
            if security := local.RUNNING.get(given.get("address", "")):
                given.setdefault("security", security)
            return given | {"set_as_default": False}
        if self.is_local:
            return local.arguments(self.workers, given)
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
        stack = ExitStack()
        try:
            yield self._connect(stack)
        finally:
            with interrupts.deferred():
                stack.close()

    def _connect(self, stack: ExitStack) -> Client:
        tls.keep_errors_apart()
        if self.is_standing or self.kind.startswith("dask_gateway."):
            # Or a lost scheduler or gateway brings tracebacks before our message.
            for library in ("distributed", "dask_gateway"):
                stack.enter_context(silence_logging_cmgr(logging.CRITICAL, library))
        client: Client
        if self.is_standing:
            client = stack.enter_context(Client(**self.settings()))
            return client
        stack.enter_context(_main_left_alone())
        if self.is_local:
            cluster = local.start(stack, self.settings())
        else:
            cluster = stack.enter_context(self.cluster_class(**self.settings()))
        secure = cluster.scheduler_address.startswith(("tls://", "wss://", "gateway://"))
        # A local cluster is without TLS only if its profile names another protocol.
        chosen = self.is_local and f"//{LOOPBACK}:" in cluster.scheduler_address
        if not (secure or chosen or self.unencrypted):
            raise DaskspkError(
                f"{self.kind} does not use TLS, so anyone who can reach it could run code "
                "there; on a network that you trust, put unencrypted = true in the profile"
            )
        if self.adapt is not None:
            cluster.adapt(**self.adapt)
        elif not self.is_local:
            cluster.scale(self.workers)
        with interrupts.deferred() if self.is_local else nullcontext():
            client = stack.enter_context(Client(cluster, set_as_default=False))
        return client


@contextmanager
def _main_left_alone() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no main guard."""
    main = sys.modules["__main__"]
    before, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before
