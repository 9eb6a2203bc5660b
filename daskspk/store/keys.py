"""Keys: hashes that are the same in every process, on every machine."""

import dataclasses
import hashlib
import json
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel


class Keyed:
    """A dataclass that hashes its fields once, however many keys it goes into."""

    @cached_property
    def key(self) -> str:
        return fingerprint(_fields(self))


def fingerprint(value: object) -> str:
    """Hash JSON-like values, arrays, settings and dataclasses, less `compare=False` fields."""
    text = json.dumps(value, default=_plain, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, Keyed):
        return value.key
    if identity := getattr(value, "identity", None):
        return identity
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return _fields(value)


def _fields(value: Any) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
