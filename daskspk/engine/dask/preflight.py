"""Before any work: does the cluster have this Python and daskspk, and can it use the store?"""

import platform
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from daskspk.engine.dask.tls import keep_errors_apart
from daskspk.errors import DaskspkError, some
from daskspk.paths import filesystem, is_url
from daskspk.sources import CODE
from daskspk.store import Store
from daskspk.store.store import put, reaching

if TYPE_CHECKING:
    from distributed import Client

DIGEST = "daskspk.sources:CODE"
FIRST = "the first worker"


def check_cluster(client: Client, store: Store) -> None:
    """Every function travels by name: bytecode can crash a process with another Python."""
    versions: Any = client.get_versions()
    hosts = {"the scheduler": versions["scheduler"], **versions["workers"]}
    _same_python({where: found["host"]["python"] for where, found in hosts.items()})
    _same_code({"the scheduler": _or_error(client.run_on_scheduler, resolve_name, DIGEST)})
    client.run_on_scheduler(keep_errors_apart)
    if not versions["workers"]:
        _same_python(on_workers(client, platform.python_version))
    found = client.run(resolve_name, DIGEST, on_error="return")
    # A worker that has just left gives a connection error, and is no cause for refusal.
    _same_code(
        {where: code for where, code in found.items() if not isinstance(code, OSError)}
        or {FIRST: _or_error(_on_first_worker, client, resolve_name, DIGEST)}
    )
    client.run(keep_errors_apart, on_error="ignore")
    store.put(probe := f"live/{uuid.uuid4().hex}.probe", b"")
    try:
        must_reach(client, store.path(probe), "--store")
    finally:
        store.remove(probe)


def must_reach(client: Client, place: str, option: str) -> None:
    """Refuse unless the workers see a file that this machine wrote, and can write beside it."""
    if faults := {w: f for w, f in on_workers(client, _fault, place).items() if f}:
        remedy = f"give {option} a URL such as s3://BUCKET/PATH, or a folder on a shared disk"
        if is_url(place):
            remedy = "give them its credentials in their environment, and its package, such as s3fs"
        raise DaskspkError(
            f"the workers cannot use {place.rpartition('/')[0].removesuffix('/live')} "
            f"({next(iter(faults.values()))}): {remedy}. They are {some(list(faults), 3)}"
        )


def on_workers(client: Client, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """On all the workers that have come, or else on the first to come."""
    found = client.run(function, *arguments, on_error="ignore")
    return found or {FIRST: _on_first_worker(client, function, *arguments)}


def _on_first_worker(client: Client, function: Callable[..., Any], *arguments: Any) -> Any:
    from distributed import KilledWorker

    try:
        return client.submit(function, *arguments, pure=False).result()
    except CancelledError:
        raise DaskspkError("the cluster stopped before any worker came; see its logs") from None
    except KilledWorker:
        raise DaskspkError("the cluster's workers die as they start; see their logs") from None


def _or_error(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (ImportError, AttributeError, SyntaxError) as error:
        return error


def _same_python(versions: dict[str, str]) -> None:
    ours = "{}.{}".format(*sys.version_info)
    theirs = {where: ".".join(version.split(".")[:2]) for where, version in versions.items()}
    if others := [f"{where} has Python {own}" for where, own in theirs.items() if own != ours]:
        raise DaskspkError(
            f"{some(others, 3)}, but this is Python {ours}. Use one version for the client, the "
            "scheduler and the workers."
        )


def _same_code(codes: dict[str, str | Exception]) -> None:
    if others := {where: code for where, code in codes.items() if code != CODE}:
        first = next(iter(others.values()))
        fault = (
            "has another daskspk" if isinstance(first, str) else f"cannot import daskspk ({first})"
        )
        raise DaskspkError(
            f"{some(list(others), 3)}: {fault}. Install there the very code that runs here, and "
            "restart the scheduler and the workers."
        )


def _fault(place: str) -> str:
    try:
        with reaching():
            filesystem(place).cat_file(place)
            put(probe := f"{place}.{uuid.uuid4().hex}", b"")
            filesystem(place).rm_file(probe)
    except DaskspkError as error:
        return str(error)
    return ""
