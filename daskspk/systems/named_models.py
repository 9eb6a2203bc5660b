"""How a system's table names its embedder or enhancer: as a plug-in, or as a pretrained network."""

from collections.abc import Callable, Collection
from typing import Any

from pydantic import ValidationInfo

from daskspk.networks import Network
from daskspk.settings.plugins import named


def is_network(value: Any) -> bool:
    return isinstance(value, dict) and "call" not in value and bool({"library", "model"} & {*value})


def plugin_or_network(
    kind: str, built_in: Collection[str] = ()
) -> Callable[[Any, ValidationInfo], Any]:
    plugin = named(kind, built_in)

    def read(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, Network) or is_network(value):
            return Network.model_validate(value, context=info.context)
        return plugin(value, info)

    return read
