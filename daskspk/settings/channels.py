"""The table `[channel]`, and its lists of values as one channel each."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, Literal

from pydantic import Field, model_validator

from daskspk.settings.section import Location, Section, Several

type Steps = list[str | dict[str, Any]]

MAX_SWEPT = 1000
NOT_SWEPT = ("kind", "call", "args", "files", "resources")


class Channel(Section):
    path: Location | None = None
    steps: dict[str, Steps] = Field(default_factory=dict)
    test: Several[str] = Field(default=("none",), min_length=1)
    train: Several[str] = ()
    applies_to: Literal["test", "both"] = "test"

    @model_validator(mode="before")
    @classmethod
    def _expanded(cls, table: Any) -> Any:
        """With no `test`, the chains that do not train are tested."""
        if not isinstance(table, dict) or not isinstance(chains := table.get("steps"), dict):
            return table
        variants = {name: dict(_variants(name, steps)) for name, steps in chains.items()}
        train = _listed(table.get("train", []))
        test = _listed(table.get("test", ["none", *(n for n in chains if n not in train)]))
        return table | {
            "steps": {name: steps for own in variants.values() for name, steps in own.items()},
            "test": _names_after(test, variants),
            "train": _names_after(train, variants),
        }

    def coordinates(self) -> dict[str, list[Any]]:
        """Each setting that differs between the tested chains, with None where a chain lacks it."""
        chains = [dict(_settings(self.steps.get(name, []))) for name in self.test]
        keys = dict.fromkeys(key for chain in chains for key in chain)
        found = {key: [chain.get(key) for chain in chains] for key in keys}
        return {k: v for k, v in found.items() if len({str(each) for each in v} - {"None"}) > 1}


def _names_after(names: list[Any], variants: Mapping[str, Mapping[str, Any]]) -> list[Any]:
    """Each name of a chain with lists, replaced by the names of its channels."""
    return [own for n in names for own in (variants.get(n, [n]) if isinstance(n, str) else [n])]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _variants(name: str, steps: Any) -> Iterator[tuple[str, Any]]:
    """
    >>> dict(_variants("hall", {"kind": "room", "rt60": [0.3, 0.8]}))["hall[rt60=0.8]"]
    [{'kind': 'room', 'rt60': 0.8}]
    """
    steps = _listed(steps)
    lists = {
        (place, key): values
        for place, step in enumerate(steps)
        for key, values in (step.items() if isinstance(step, dict) else ())
        if isinstance(values, list) and key not in NOT_SWEPT
    }
    if not 0 < prod(map(len, lists.values())) <= MAX_SWEPT:
        raise ValueError(f"the lists in steps.{name} must give 1 to {MAX_SWEPT:,} channels")
    for values in product(*lists.values()):
        chosen = list(steps)
        for (place, key), value in zip(lists, values, strict=True):
            chosen[place] = chosen[place] | {key: value}
        label = ", ".join(f"{key}={value}" for (_, key), value in zip(lists, values, strict=True))
        yield f"{name}[{label}]" if label else name, chosen


def _settings(steps: Steps) -> Iterator[tuple[str, Any]]:
    for step in (step for step in steps if isinstance(step, dict) and "kind" in step):
        for key in (key for key in step if key not in NOT_SWEPT):
            yield f"{step['kind']}_{key}".replace("-", "_"), step[key]
