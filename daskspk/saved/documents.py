"""Settings, arrays and the frozen dataclasses that hold them, as NumPy archives with no pickle.

A document is an .npz file. Its entry `json` is the value, and the others are the arrays that it
names. A node is saved as its values, and comes back `Held`. A class of ours goes by `saved_name`
and not by its module, so it may move. A field that is added later needs a default.
"""

import dataclasses
import io
import json
import math
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.clips import SAMPLES
from daskspk.errors import DaskspkError
from daskspk.graph.local import Held, values_of
from daskspk.graph.node import Node, Source, Values
from daskspk.networks import Network
from daskspk.plugins.code import Code
from daskspk.saved.user_code import UserCode
from daskspk.settings.component import Component
from daskspk.settings.plugins import Plugin
from daskspk.settings.section import Section
from daskspk.store import Artefact, DamagedError, Store, Variable

PACKAGES = ("daskspk.systems", "daskspk.enhance", "daskspk.saved")  # whose classes a file may name


def saved_name(kind: type) -> str:
    """A class that is renamed keeps its old name as `saved_as`, since files have that."""
    if issubclass(kind, Component) and kind.name:
        return f"{kind.kind} {kind.name}"
    return str(vars(kind).get("saved_as", kind.__name__))


def nodes_in(value: Any) -> Iterator[Node]:
    """Those that `encoded` will read."""
    if isinstance(value, Node):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from nodes_in(each)
    elif fields := value if isinstance(value, Mapping) else _fields(value):
        yield from nodes_in(list(fields.values()))


def encoded(value: Any, store: Store | None = None, code: UserCode | None = None) -> bytes:
    """`store` has the work of the nodes that are not `Held`."""
    arrays: dict[str, Array] = {}
    numbers: dict[str, int] = {}
    parts: list[Any] = []

    def part(node: Node) -> Any:
        if not node.stage.stored:
            raise _unsaved("partial sums")
        artefact = node.artefact if isinstance(node, Held) else Artefact(_known(store), node.key)
        if SAMPLES in artefact.names:
            raise _unsaved("audio")
        values = values_of(artefact)
        named = [[name, " ".join(name.dims), plain(values[name])] for name in artefact.names]
        return {"arrays": named, "notes": artefact.notes}

    def plain(value: Any) -> Any:
        match value:
            case np.generic():
                return plain(value.item())
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | str() | int() | float():
                return value
            case np.ndarray() if not value.dtype.hasobject:
                arrays[name := str(len(arrays))] = value
                return {"array": name}
            case Node():
                if value.key not in numbers:
                    numbers[value.key] = len(parts)
                    parts.append(part(value))
                return {"part": numbers[value.key]}
            case Plugin():
                return {"plugin": _known(code).describe(value.code)}
            case Network():
                return {"network": value.pinned().model_dump(mode="json")}
            case Code():
                return {"code": _known(code).describe(value)}
            case _ if (fields := _fields(value)) is not None:
                return _class_label(type(value)) | {"fields": plain(fields)}
            case list():
                return list(map(plain, value))
            case tuple():
                return {"tuple": list(map(plain, value))}
            case Mapping():
                return {"table": [[plain(key), plain(each)] for key, each in value.items()]}
        raise _unsaved(f"a {type(value).__name__}")

    text = json.dumps({"value": plain(value), "parts": parts})
    np.savez(file := io.BytesIO(), json=np.bytes_(text), **arrays, allow_pickle=False)
    return file.getvalue()


def decoded(content: bytes, code: UserCode | None = None) -> Any:
    """Raises `DamagedError` if the checksums, or anything else, are wrong."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        document = json.loads(arrays["json"].item())
    except Exception as error:  # zipfile, NumPy and json each have their own
        raise DamagedError(repr(error)) from None

    def part(arrays: list[Any], notes: Values) -> Held:
        read = [(name, dims, built(array)) for name, dims, array in arrays]
        return Held({Variable(n, dims, a.dtype.name): a for n, dims, a in read} | notes)

    def built(value: Any) -> Any:
        match value:
            case list():
                return list(map(built, value))
            case {"float": text}:
                return float(text)
            case {"array": name}:
                return arrays[name]
            case {"part": number}:
                return parts[number]
            case {"plugin": described}:
                return _known(code).plugin(**described)
            case {"network": described}:
                return _known(code).network(described)
            case {"code": described}:
                return _known(code).plugin(**described).code
            case {"class": name, "module": module, "fields": fields}:
                return _instance(_known(code).class_of(module, name), built(fields))
            case {"class": name, "fields": fields}:
                if name not in _classes():
                    raise DaskspkError(f"this daskspk has no {name}; upgrade it")
                return _instance(_classes()[name], built(fields))
            case {"tuple": items}:
                return tuple(map(built, items))
            case {"table": items}:
                return {built(key): built(each) for key, each in items}
        return value

    parts = [part(**each) for each in document["parts"]]
    return built(document["value"])


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Section):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None


def _is_record(kind: Any) -> bool:
    if not isinstance(kind, type) or issubclass(kind, Source | Plugin):
        return False
    return issubclass(kind, Section | tuple) or dataclasses.is_dataclass(kind)


def _class_label(kind: type) -> dict[str, str]:
    if not kind.__module__.startswith("daskspk."):
        return {"class": kind.__name__, "module": kind.__module__}
    if _classes().get(name := saved_name(kind)) is not kind:
        raise _unsaved("audio" if issubclass(kind, Source) else f"a {kind.__name__}")
    return {"class": name}


def _instance(kind: type, fields: dict[str, Any]) -> Any:
    try:
        if not _is_record(kind):
            raise TypeError("it is not a dataclass")
        return kind.model_validate(fields) if issubclass(kind, Section) else kind(**fields)
    except (TypeError, ValueError) as error:
        remedy = "upgrade daskspk" if kind.__module__.startswith("daskspk.") else "save it again"
        raise DaskspkError(f"the saved {kind.__name__} does not fit ({error}); {remedy}") from None


@cache
def _classes() -> dict[str, type]:
    return {saved_name(kind): kind for kind in records()}


def records() -> set[type]:
    """The classes of ours that a file may name."""
    modules = [
        import_module(found.name)
        for name in PACKAGES
        for found in pkgutil.iter_modules(import_module(name).__path__, f"{name}.")
    ]
    kinds = (each for module in modules for each in vars(module).values() if _is_record(each))
    return {kind for kind in kinds if kind.__module__.startswith(PACKAGES)}


def _known[T](value: T | None) -> T:
    assert value is not None, "only the system's document has stored nodes and users' code"
    return value


def _unsaved(what: str) -> DaskspkError:
    return DaskspkError(
        f"this system cannot be saved, since its trained form holds {what}. That may hold only "
        "numbers, text, arrays, stored nodes, and lists, tuples, dicts and dataclasses of those"
    )
