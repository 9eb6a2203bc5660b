"""The code that a user has named. A saved file can ask for code, but never supplies or finds it."""

import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from daskspk.errors import DaskspkError, unknown
from daskspk.networks import Network
from daskspk.plugins.code import Code
from daskspk.plugins.extensions import Extension
from daskspk.plugins.loading import Loaded
from daskspk.plugins.objects import call_of
from daskspk.plugins.secrets import HIDDEN, published
from daskspk.settings import load
from daskspk.settings.component import Components
from daskspk.settings.plugins import Plugin, named_plugin
from daskspk.systems.catalogue import networks_in, resolve
from daskspk.systems.named_models import is_network

type Named = str | PathLike[str] | Mapping[str, Any] | Callable[..., Any]


class UserCode:
    """Plug-ins, as tables or found already; the modules of extensions; and networks."""

    def __init__(
        self,
        plugins: Sequence[Plugin | dict[str, Any]] = (),
        extensions: Sequence[Code] = (),
        networks: Iterable[Network] = (),
    ) -> None:
        self._plugins, self._extensions = list(plugins), list(extensions)
        self._networks = list(networks)
        self._modules: dict[str, ModuleType] = {}

    @classmethod
    def of(cls, named: Named | Sequence[Named], system: str) -> UserCode:
        """From modules, plug-ins, or an experiment file in which `system` names its own."""
        found = cls()
        for each in named if isinstance(named, list | tuple) else [named]:
            found._add(fspath(each) if isinstance(each, PathLike) else each, system)
        return found

    def describe(self, code: Code) -> dict[str, Any]:
        """What a file holds of a plug-in. Text may be a secret, or lead to more code."""
        args = published(code.args, code.folder)
        alike = [each.code for each in self._calling(code.call) if isinstance(each, Plugin)]
        return {
            "call": str(code.call),
            "args": {key: HIDDEN if _has_text(value) else value for key, value in args.items()},
            "number": alike.index(code) if code in alike else 0,
        }

    def plugin(
        self, call: str, args: Mapping[str, Any], number: int, kind: str = "plug-in"
    ) -> Plugin:
        """The one that `describe` described: of those with that call, the `number`th."""
        hidden = [key for key, value in args.items() if _has_text(value)]
        table = ", ".join([f'call = "{call}"', *(f'args.{key} = "…"' for key in hidden)])
        shown = f"'{{ {table} }}'" if hidden else call
        remedy = f"--plugin {shown} or --plugin EXPERIMENT.toml (in Python, `plugins`)"
        if not (alike := self._calling(call)):
            raise DaskspkError(f"this system runs {call}. If you trust that, name it: {remedy}")
        if isinstance(given := alike[min(number, len(alike) - 1)], Plugin):
            return given
        if lacking := [key for key in hidden if key not in given.get("args", {})]:
            raise DaskspkError(f"{call} needs {', '.join(lacking)}, which is not saved: {remedy}")
        try:
            whole = given | {"args": {**args, **given.get("args", {})}}
            return named_plugin(whole, kind, (), {"folder": Path.cwd()})
        except ValidationError as error:
            raise DaskspkError(f"{call}: {error.errors()[0]['msg']}") from None

    def network(self, described: Mapping[str, Any]) -> Network:
        """With the saved weights. One that is named says where they are, and what is trusted."""
        saved = Network(**described)
        for given in self._networks:
            if given.model == saved.model or given.pinned().revision == saved.revision:
                named = {"model": given.model, "trust_code": given.trust_code}
                return saved.model_copy(update=named).pinned()
        table = f'model = "{saved.model}"'
        if saved.trust_code:
            raise DaskspkError(
                f"this system runs the code of {saved.model}. If you trust that, name it: "
                f"--plugin '{{ {table}, trust_code = true }}' (in Python, `plugins`)"
            )
        if Path(saved.model).is_absolute() and not Path(saved.model).exists():
            raise DaskspkError(
                f"this system needs the network that was in {saved.model}; say where it is now: "
                "--plugin '{ model = \"PATH\" }' (in Python, `plugins`)"
            )
        return saved.pinned()

    def class_of(self, module: str, name: str) -> type:
        """A class of the user's, which a named module declares or imports."""
        top = module.partition(".")[0]
        for code in sorted(self._extensions, key=lambda c: not c.call.startswith(top)):
            if code.call not in self._modules:
                self._modules[code.call] = Extension(code).module(Loaded(code))
            found = vars(self._modules[code.call]).get(name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise DaskspkError(
            f"this system uses {name} of the module {module}. If you trust that, name it: "
            f"--plugin {module} or --plugin EXPERIMENT.toml (in Python, `plugins`)"
        )

    def _calling(self, call: str) -> list[Plugin | dict[str, Any]]:
        """A function that has moved to another module will do, if nothing has the very call."""
        calls = [(p.call if isinstance(p, Plugin) else p["call"], p) for p in self._plugins]
        name = call.partition(":")[2]
        return [p for c, p in calls if c == call] or [p for c, p in calls if c.endswith(f":{name}")]

    def _add(self, named: Any, system: str) -> None:
        if isinstance(named, str) and named.lower().endswith(".toml"):
            experiment = load(named)
            components = Components(experiment.extensions, experiment.folder)
            listed = experiment.model_copy(update={"systems": (system.partition("[")[0],)})
            systems = {each.name: each for each in resolve(listed, components)}
            if system not in systems:
                raise DaskspkError(f"{named}: {unknown('system', system, systems)}")
            self._plugins += systems[system].back_end.plugins()
            self._networks += networks_in([systems[system].back_end])
            self._extensions += components.codes
            return
        if isinstance(named, str) and named.startswith("{"):
            with suppress(tomllib.TOMLDecodeError):
                named = tomllib.loads(f"table = {named}")["table"]
        elif isinstance(named, str) and ":" not in named:
            try:
                module = named.removesuffix(".py")
                self._extensions.append(Code.find(f"{module}:", {}, (), {}, Path.cwd()))
            except ValueError as error:
                raise DaskspkError(str(error)) from None
            return
        table = dict(named) if isinstance(named, Mapping) else {"call": named}
        if is_network(table):
            self._networks.append(Network.read(table, "the named network is not valid", Path.cwd()))
            return
        call = call_of(given) if callable(given := table.get("call")) else given
        if not isinstance(call, str) or ":" not in call or call.startswith("{"):
            raise DaskspkError(
                'name a plug-in as "module:function", or as a table such as '
                '{ call = "module:function", args.model = "model.onnx" }'
            )
        self._plugins.append(table | {"call": call})


def _has_text(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_has_text, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str)
