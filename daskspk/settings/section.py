"""The base of every table in the experiment file, and plain words for what is wrong with one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from daskspk.errors import refuse, unknown
from daskspk.paths import absolute
from daskspk.plugins.secrets import without_secrets


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct[T](values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _anchored(path: str, info: ValidationInfo) -> str:
    """Relative paths start at the experiment file's folder."""
    return absolute(path, (info.context or {}).get("folder"))


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


type Several[T] = Annotated[tuple[T, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
type Location = Annotated[str, Field(min_length=1), AfterValidator(_anchored)]
type Whole = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]
type Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
type Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_a_flag)]
type Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_flag)]
type Iterations = Annotated[Whole, Field(le=200)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, values: Mapping[str, Any], where: str, folder: Path | None = None) -> Self:
        """Validate, and name every fault at once."""
        try:
            return cls.model_validate(values, context={"folder": folder or Path.cwd()})
        except ValidationError as error:
            faults = [cls._explain(fault) for fault in error.errors()]
        refuse(where, list(dict.fromkeys(faults)))
        raise AssertionError

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        """Every valid key, dotted."""
        for name, field in cls.model_fields.items():
            if not field.exclude:
                yield field.alias or name
            for inner in _sections(field.annotation):
                yield from (f"{name}.{key}" for key in inner.dotted_keys())

    @classmethod
    def _explain(cls, fault: Mapping[str, Any]) -> str:
        # Pydantic names the branch of a union in the location, always with brackets.
        key = ".".join(part for part in fault["loc"] if isinstance(part, str) and "[" not in part)
        if fault["type"] == "extra_forbidden":
            name, value, valid = fault["loc"][-1], fault["input"], list(cls.dotted_keys())
            elsewhere = [other for other in valid if other.rpartition(".")[2] == name]
            if elsewhere:
                table = elsewhere[0].rpartition(".")[0]
                place = f"under [{table}]" if table else "above the first table"
                return f'unknown key "{key}"; "{name}" belongs {place}'
            if isinstance(value, dict) and len(value) == 1:
                key += f".{next(iter(value))}"
            return unknown("key", key, valid)
        if fault["type"] == "missing":
            return f'"{key}" is missing'
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "model_type":
            message = f"should be a table, written [{key}]"
        value = (
            without_secrets(fault["input"], ".")
            if isinstance(fault["input"], list)
            else fault["input"]
        )
        given = "" if isinstance(value, dict) or "args" in fault["loc"] else f" = {value!r}"
        return f"{key}{given}: {message}" if key else str(message)


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested tables.

    >>> dotted({"ubm": {"components": 8}, "enhancer": "rpca"})
    {'ubm.components': 8, 'enhancer': 'rpca'}
    """
    flat: dict[str, Any] = {}
    for key, value in table.items():
        whole = not isinstance(value, Mapping) or _names_code(key, value)
        flat |= {prefix + key: value} if whole else dotted(value, f"{prefix}{key}.")
    return flat


def _names_code(key: str, table: Mapping[str, Any]) -> bool:
    """A plug-in or a network, whose table is one value."""
    is_network = key in ("embedder", "enhancer") and ("model" in table or "library" in table)
    return is_network or "call" in table


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `dotted`, for keys of one or two parts."""
    table: dict[str, Any] = {}
    for key, value in flat.items():
        head, _, rest = key.partition(".")
        if not rest:
            table[head] = value
        elif isinstance(inner := table.get(head, {}), dict):
            table[head] = inner | {rest: value}
    return table
