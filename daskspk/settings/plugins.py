"""How the experiment file names a user's function."""

from collections.abc import Callable, Collection
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_serializer, model_validator

from daskspk.errors import unknown
from daskspk.plugins.code import Code
from daskspk.plugins.objects import Pickled
from daskspk.plugins.secrets import published
from daskspk.settings.section import Count, Location, Positive, Section, Several


class Plugin(Section):
    call: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]
    args: dict[str, Any] = Field(default_factory=dict, repr=False)
    files: Several[Location] = ()
    resources: dict[str, Positive] = Field(default_factory=dict)
    _code: Code | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _find(self, info: ValidationInfo) -> Self:
        if self._code is None:
            context = info.context or {}
            folder, source = context.get("folder", Path.cwd()), context.get("source")
            self._code = Code.find(self.call, self.args, self.files, self.resources, folder, source)
        return self

    @field_serializer("args")
    def _published(self, args: dict[str, Any]) -> Any:
        return published(args, self.code.folder)

    @property
    def identity(self) -> Code:
        """For keys."""
        return self.code

    @property
    def code(self) -> Code:
        assert self._code
        return self._code


class EmbedderPlugin(Plugin):
    batch: Count | None = None  # with this it gets lists of at most so many waveforms
    window: Annotated[float, Field(ge=0.5)] | None = None  # the most seconds in one waveform


def named(kind: str, built_in: Collection[str] = ()) -> Callable[[Any, ValidationInfo], Any]:
    """A validator of a built-in name, an entry point's, "module:function", or a table."""

    def read(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, Plugin) or (isinstance(value, str) and value in built_in):
            return value
        table = value if isinstance(value, dict) else {"call": value}
        return named_plugin(table, kind, built_in, info.context or {})

    return read


def named_plugin(
    table: dict[str, Any], kind: str, built_in: Collection[str], context: dict[str, Any]
) -> Plugin:
    """From a table whose `call` may be an entry point's name. Raises `ValueError`."""
    if not isinstance(call := table.get("call"), str):
        raise ValueError('should be a name, "module:function", or a table with call or model')
    if ":" not in call:
        offered = {point.name: point.value for point in entry_points(group=f"daskspk.{kind}s")}
        if call not in offered:
            raise ValueError(unknown(kind, call, [*built_in, *offered, "module:function"]))
        table = table | {"call": offered[call]}
    source = call.source if isinstance(call, Pickled) else None
    reader = EmbedderPlugin if kind == "embedder" else Plugin
    return reader.model_validate(table, context=context | {"source": source})
