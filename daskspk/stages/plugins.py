"""Users' functions as stages. They may be costly, so what they return is stored."""

import json
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from daskspk.arrays import Hertz
from daskspk.errors import DaskspkError
from daskspk.plugins import calling
from daskspk.plugins.code import Code
from daskspk.plugins.inputs import Inputs
from daskspk.plugins.loading import Loaded
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact, DamagedError, Store, fingerprint

RECORDS = "loaded"  # a folder of the store
NEVER_TRUE = {"file:": "withdrawn"}  # a record that ends its revision


@stage("enhance")
def enhanced_audio(store: Store, batch: Batch, code: Code, rate: Hertz | None) -> Values:
    front, plugin = FrontEnd.plain(rate), Loaded.of(code)
    waveforms = [
        calling.enhanced(plugin, w, front.rate(batch)) for w in front.heard(store, batch, ())
    ]
    record_inputs(store, code, plugin.inputs())
    return {
        "samples": np.concatenate(waveforms),
        "lengths": np.array([len(waveform) for waveform in waveforms]),
        "ids": [clip.id for clip in batch.clips],
    }


@stage("embed")
def embeddings(
    store: Store, batch: Batch, front: FrontEnd, code: Code, audio: Sequence[Artefact] = ()
) -> Values:
    vectors, plugin = [], Loaded.of(code)
    for waveform in front.waveforms(store, batch, audio):
        vectors.append(calling.embedded(plugin, waveform, front.rate(batch)))
        if len(vectors[-1]) != len(vectors[0]):
            raise DaskspkError(
                f"{code.call} returned {len(vectors[0])} values, then {len(vectors[-1])}; "
                "an embedder's vectors are all of one length"
            )
    record_inputs(store, code, plugin.inputs())
    return {"vectors": np.array(vectors)}


def record_inputs(store: Store, code: Code, inputs: Inputs) -> None:
    """Written before the artefact, so that none is in the store without its record."""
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


@stage("score")
def given_scores(digest: str) -> Values:
    """Another toolkit's scores. The survey puts them in the store, so this runs only if lost."""
    raise DamagedError(f"the imported scores {digest} are not in the store")
