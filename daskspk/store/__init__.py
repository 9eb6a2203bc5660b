"""Artefacts in Zarr, each under a key that hashes everything that it depends on."""

from daskspk.errors import DamagedError
from daskspk.store.artefact import Artefact, ahead, arrays_of
from daskspk.store.keys import fingerprint
from daskspk.store.store import StorageError, Store
from daskspk.store.variable import LENGTHS, SCORES, Variable

__all__ = [
    "LENGTHS",
    "SCORES",
    "Artefact",
    "DamagedError",
    "StorageError",
    "Store",
    "Variable",
    "ahead",
    "arrays_of",
    "fingerprint",
]
