"""Pretrained networks on a cluster: their files reach workers through the store."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskspk.errors import DamagedError, DaskspkError
from daskspk.networks import Network
from daskspk.networks.files import COPIER, Files
from daskspk.store import Artefact, Store, Variable, fingerprint

CONTENT = Variable("content", "byte", "uint8", "one file of a network")


def network_of(params: Mapping[str, Any]) -> Network | None:
    """The one that a task runs, as an embedder or in an enhancer."""
    found = (getattr(value, "__dict__", {}).get("network", value) for value in params.values())
    return next((each for each in found if isinstance(each, Network)), None)


def upload(files: Files, store: Store) -> None:
    for name, (size, _) in files.stamps.items():
        # A detached run gets here again on a worker, which has only the store's copy.
        if size and not store.has(key := _key(files, name)):
            if not files.are_here:
                raise DaskspkError(f"{files.folder} has changed or is gone; run the command again")
            store.write(key, "weights", {CONTENT: np.memmap(files.folder / name, mode="r")})


@contextmanager
def files_from(store: Store) -> Iterator[None]:
    """Around a stage, whose networks may not be on this machine."""
    with COPIER.set(partial(_download, store)):
        yield


def _download(store: Store, files: Files, folder: Path) -> None:
    for name, (size, _) in files.stamps.items():
        (path := folder / name).parent.mkdir(exist_ok=True, parents=True)
        if size and not store.has(_key(files, name)):
            raise DamagedError(f"{name} of {files.folder} has changed, and is not in the store")
        with path.open("wb") as copy:
            artefact = Artefact(store, _key(files, name))
            for start in range(0, size, step := 4 * CONTENT.chunk_bytes):
                copy.write(artefact.rows(CONTENT, start, min(start + step, size)).data)


def _key(files: Files, name: str) -> str:
    return fingerprint(["weights", files.revision, name])
