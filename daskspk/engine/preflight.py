"""Before any work: does the cluster have this daskspk, and can its workers use the store?"""

import uuid
from collections.abc import Callable
from typing import Any

from distributed import Client

from daskspk.errors import DaskspkError, some
from daskspk.places import filesystem, is_url
from daskspk.sources import CODE
from daskspk.store import Store
from daskspk.store.store import put, reaching


def check_cluster(client: Client, store: Store) -> None:
    def code() -> str:
        """Nested, so that it travels whole, to machines that may have no daskspk."""
        try:
            from daskspk.sources import CODE
        except Exception as error:
            return f"cannot import daskspk ({error})"
        return CODE

    _same({"the scheduler": client.run_on_scheduler(code)})
    _same(on_workers(client, code))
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
    return found or {"the first worker": client.submit(function, *arguments, pure=False).result()}


def _same(codes: dict[str, str]) -> None:
    if others := {where: code for where, code in codes.items() if code != CODE}:
        first = next(iter(others.values()))
        raise DaskspkError(
            f"{some(list(others), 3)}: {first if ' ' in first else 'has another daskspk'}. Install "
            "there the very code that runs here, and restart the scheduler and the workers."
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
