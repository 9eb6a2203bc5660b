"""Running nodes in this process, with no Dask and nothing on disk."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from daskspk.errors import DaskspkError
from daskspk.graph.cost import unknown
from daskspk.graph.node import Node, Values, stage, walk
from daskspk.graph.threads import one_thread
from daskspk.store import Artefact
from daskspk.store.memory import MemoryStore


@stage("held", cost=unknown)
def held_values(token: str) -> Values:
    raise DaskspkError("these values are in the memory of another process")


class Held(Node):
    """A node whose values are at hand, so that other nodes can read them."""

    def __init__(self, values: Values) -> None:
        super().__init__(held_values, {"token": uuid.uuid4().hex}, {})
        self.artefact = Artefact(MemoryStore(), self.key)
        self.artefact.store.write(self.key, self.stage.name, values)


def values_of(artefact: Artefact) -> Values:
    """What its stage returned."""
    values: Values = {name: artefact.once(name) for name in artefact.names}
    return values | artefact.notes


def compute(
    targets: Sequence[Node], store: MemoryStore, known: Mapping[str, Artefact] | None = None
) -> list[Artefact]:
    """`store` has the audio, and takes the work. The keys in `known` are not computed."""
    results: dict[str, Any] = dict(known or {})
    with one_thread():
        for node in walk(targets, lambda node: node.key in results):
            if isinstance(node, Held):
                results[node.key] = node.artefact
                continue
            inputs = {
                name: results[keys] if isinstance(keys, str) else [results[key] for key in keys]
                for name, keys in node.input_keys().items()
            }
            results[node.key] = values = node.stage.apply(store, {**node.params, **inputs})
            if node.stage.stored:
                store.write(node.key, node.stage.name, values)
                results[node.key] = Artefact(store, node.key)
    return [results[target.key] for target in targets]
