"""A store that lasts as long as its object, for work that one process does and does not keep."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from daskspk.store.store import Store
from daskspk.store.variable import declared


class MemoryStore(Store):
    """Its marks hold the arrays themselves."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self) -> None:
        super().__init__("<memory>")
        self.marks: dict[str, dict[str, Any]] = {}

    def write(self, key: str, stage: str, values: Mapping[str, Any], **about: Any) -> None:
        arrays = {
            name: {
                "values": value.astype(declared(name).dtype, copy=False),
                "shape": value.shape,
                "data_type": declared(name).dtype,
                "dimension_names": declared(name).dims,
            }
            for name, value in values.items()
            if isinstance(value, np.ndarray)
        }
        notes = {name: value for name, value in values.items() if name not in arrays}
        self.marks[key] = {"arrays": arrays, "notes": notes}
