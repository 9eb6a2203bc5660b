"""Artefacts in Zarr, each under a key that hashes everything that it depends on."""

from daskspk.store.artefact import Artefact, DamagedError, ahead, arrays_of
from daskspk.store.keys import fingerprint
from daskspk.store.store import StorageError, Store

__all__ = ["Artefact", "DamagedError", "StorageError", "Store", "ahead", "arrays_of", "fingerprint"]
