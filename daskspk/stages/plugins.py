"""Users' functions as stages. They may be costly, so what they return is stored."""

from collections.abc import Sequence

import numpy as np

from daskspk.arrays import Hertz
from daskspk.errors import DaskspkError
from daskspk.plugins import calling
from daskspk.plugins.code import Code
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact, DamagedError, Store


@stage("enhance")
def enhanced_audio(store: Store, batch: Batch, code: Code, rate: Hertz | None) -> Values:
    front = FrontEnd.plain(rate)
    waveforms = [
        calling.enhanced(code, w, front.rate(batch)) for w in front.heard(store, batch, ())
    ]
    return {
        "samples": np.concatenate(waveforms),
        "lengths": np.array([len(waveform) for waveform in waveforms]),
        "ids": [clip.id for clip in batch.clips],
    }


@stage("embed")
def embeddings(
    store: Store, batch: Batch, front: FrontEnd, code: Code, audio: Sequence[Artefact] = ()
) -> Values:
    vectors = []
    for waveform in front.waveforms(store, batch, audio):
        vectors.append(calling.embedded(code, waveform, front.rate(batch)))
        if len(vectors[-1]) != len(vectors[0]):
            raise DaskspkError(
                f"{code.call} returned {len(vectors[0])} values, then {len(vectors[-1])}; "
                "an embedder's vectors are all of one length"
            )
    return {"vectors": np.array(vectors)}


@stage("score")
def given_scores(digest: str) -> Values:
    """Another toolkit's scores. The survey puts them in the store, so this runs only if lost."""
    raise DamagedError(f"the imported scores {digest} are not in the store")
