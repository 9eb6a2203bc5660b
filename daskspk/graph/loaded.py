"""The store's record of what users' code has loaded, under each revision of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from daskspk.plugins.code import Code
from daskspk.plugins.inputs import Inputs
from daskspk.plugins.loading import task_plugins
from daskspk.store import Store, fingerprint

RECORDS = "loaded"  # a folder of the store
NEVER_TRUE = {"file:": "withdrawn"}  # a record that ends its revision


@contextmanager
def recording_inputs(store: Store) -> Iterator[None]:
    """Around a stage. Records come before the artefact, so none is in the store without them."""
    with task_plugins(ignored=store.url) as used:
        yield
    for plugin in used.values():
        record_inputs(store, plugin.code, plugin.inputs())


def record_inputs(store: Store, code: Code, inputs: Inputs) -> None:
    name = f"{_family(code)}-{code.revision}-{fingerprint(inputs)}"
    if name not in store.names(RECORDS):
        store.put(f"{RECORDS}/{name}", json.dumps(inputs).encode())


def recorded_inputs(store: Store, code: Code) -> dict[int, list[tuple[str, str]]]:
    """By revision, the names and digests of all that a plug-in has loaded."""
    found: dict[int, list[tuple[str, str]]] = {}
    for name in store.names(RECORDS):
        if name.startswith(_family(code)):
            _, revision, digest = name.split("-")
            inputs = {}
            with suppress(ValueError):
                inputs = json.loads(store.get(f"{RECORDS}/{name}") or b"")
            whole = inputs if fingerprint(inputs) == digest else NEVER_TRUE
            found.setdefault(int(revision), []).extend(whole.items())
    return found


def _family(code: Code) -> str:
    return fingerprint([code.call, code.digest])
