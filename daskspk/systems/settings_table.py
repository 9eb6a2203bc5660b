"""From a table of dotted settings to a back end."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, create_model

from daskspk.enhance.base import Enhancer
from daskspk.enhance.function import FunctionEnhancer
from daskspk.enhance.network import NetworkEnhancer
from daskspk.errors import DaskspkError, refuse
from daskspk.networks import Network
from daskspk.settings.component import Components
from daskspk.settings.section import Section, dotted, nested
from daskspk.systems.base import BackEnd
from daskspk.systems.named_models import plugin_or_network

type Settings = dict[str, Any]


def check_table(table: Settings, components: Components, where: str, folder: Path) -> None:
    """Refuse a key that no component has, or a value that does not suit its key."""
    for kind, key in ((BackEnd, "back_end"), (Enhancer, "enhancer")):
        if isinstance(name := table.get(key), str):
            components.offers(kind, name)
    every_setting(components).read(nested(table), where, folder)


def every_setting(components: Components) -> type[Section]:
    """One table with the settings of all the back ends and enhancers, none of them required."""
    return _every_setting(*(tuple(components.of_kind(k).values()) for k in (BackEnd, Enhancer)))


def back_end_of(given: Settings, components: Components, where: str, folder: Path) -> BackEnd:
    """Settings that its back end and its enhancer lack are passed over."""
    try:
        kind = components.get(BackEnd, str(given["back_end"]))
    except DaskspkError as error:
        raise DaskspkError(f"{where}: {error}") from None
    values = _settings_of(kind, given)
    name = values.pop("enhancer", "none")
    if isinstance(name, str) and components.offers(Enhancer, name):
        own = {k.removeprefix(f"{name}."): v for k, v in given.items() if k.startswith(f"{name}.")}
        enhancer = components.get(Enhancer, name)
        values["enhancer"] = enhancer.read(_settings_of(enhancer, own), where, folder)
    elif name != "none":
        found = dict(every_setting(components).read({"enhancer": name}, where, folder))["enhancer"]
        if isinstance(found, Network):
            values["enhancer"] = NetworkEnhancer(network=found)
        else:
            values["enhancer"] = FunctionEnhancer(plugin=found)
    back_end = kind.read(values, where, folder)
    refuse(where, list(back_end.conflicts()))
    return back_end


def _settings_of(kind: type[Section], given: Mapping[str, Any]) -> Settings:
    """The given values of its fields, over the class's own defaults for its sections."""
    defaults = {
        n: f.default.model_dump()
        for n, f in kind.model_fields.items()
        if isinstance(f.default, Section)
    }
    own = {key: v for key, v in given.items() if key.partition(".")[0] in kind.model_fields}
    return nested(dotted(defaults) | own)


@cache
def _every_setting(
    back_ends: tuple[type[BackEnd], ...], enhancers: tuple[type[Enhancer], ...]
) -> type[Section]:
    fields: dict[str, Any] = {"back_end": (str, None)}
    for kind in (*back_ends, *enhancers):
        own = {n: f.rebuild_annotation() for n, f in kind.model_fields.items() if not f.exclude}
        if issubclass(kind, Enhancer):
            optional: Any = {name: (each, None) for name, each in own.items()}
            own = {kind.name: create_model(kind.name, __base__=Section, **optional)}
        for name, annotation in own.items():
            # Where two give a key different meanings, each checks its own.
            agreed = fields.get(name, (annotation,))[0] == annotation or not kind.extension
            fields[name] = (annotation if agreed else Any, None)
    names = ["none", *(kind.name for kind in enhancers)]
    fields["enhancer"] = (
        Annotated[Any, PlainValidator(plugin_or_network("enhancer", names))],
        None,
    )
    return create_model("Settings", __base__=Section, **fields)
