"""The built-in systems, and how an experiment's names and tables become parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.settings import Experiment, Params
from daskspk.settings.section import dotted, nested
from daskspk.systems.recipes import DEFAULTS, IMPLIED, RECIPES, Recipe

MOST_SWEPT = 1000
BLANK = Recipe("", {}, {})


@dataclass(frozen=True)
class System:
    name: str
    base: str
    params: Params
    swept: Mapping[str, Any] = field(default_factory=dict)
    members: tuple[System, ...] = ()

    @property
    def closed_set(self) -> bool:
        """Whether a score depends on who else is enrolled."""
        return self.params.back_end == "sparse" or any(m.closed_set for m in self.members)

    def settings(self) -> dict[str, Any]:
        return self.params.in_use() | {f"members.{m.name}": m.settings() for m in self.members}

    def departures(self) -> dict[str, Any]:
        """The settings that differ from what the system's paper prints."""
        used, printed = self.params.in_use(), RECIPES.get(self.base, BLANK).printed
        return {key: used[key] for key, value in printed.items() if used.get(key, value) != value}


def resolve(experiment: Experiment) -> list[System]:
    """The experiment's systems, one for each value of a sweep. Unused tables are checked too."""
    systems, problems = {}, []
    for name in dict.fromkeys([*experiment.systems, *experiment.system]):
        try:
            systems[name] = list(_variants(name, experiment))
        except DaskspkError as error:
            problems.append(str(error))
    if problems:
        raise DaskspkError("\n".join(dict.fromkeys(problems)))
    return [system for name in experiment.systems for system in systems[name]]


def _variants(name: str, experiment: Experiment, within: tuple[str, ...] = ()) -> Iterator[System]:
    base, own = _lineage(name, experiment)
    recipe, shared = RECIPES.get(base, BLANK), dotted(experiment.params)
    if misplaced := [key for key in IMPLIED if key in shared]:
        raise DaskspkError(f"{experiment.file}: {misplaced[0]} belongs under [system.NAME]")
    for key in IMPLIED.keys() & own.keys():
        own.setdefault("back_end", IMPLIED[key])
    if isinstance(own.get("members"), list):  # this list is no sweep
        own["members"] = tuple(own["members"])
    preset = own.pop("preset", experiment.preset)
    if preset not in (None, "paper", "default"):
        raise DaskspkError(
            f"{experiment.file}: {unknown('preset', str(preset), ['paper', 'default'])}"
        )
    for table, where in ((shared, "[params]"), (own, f"[system.{name}]")):
        for key, values in table.items():
            if values == []:
                raise DaskspkError(f"{experiment.file}, {where}: {key} is an empty list")
        firsts = {k: v[0] if isinstance(v, list) else v for k, v in table.items()}
        Params.read(nested(firsts), f"{experiment.file} is not valid in {where}", experiment.folder)
    given = recipe.settings | (recipe.printed if preset == "paper" else {}) | shared | own
    lists = {key: values for key, values in given.items() if isinstance(values, list)}
    if prod(map(len, lists.values())) > MOST_SWEPT:
        raise DaskspkError(f"{name} is swept over more than {MOST_SWEPT:,} settings; split the run")
    seen: set[str] = set()
    used: set[str] = set()
    for values in product(*lists.values()):
        chosen = given | dict(zip(lists, values, strict=True))
        defaults = DEFAULTS.get(str(chosen["back_end"]), {})
        params = Params.read(
            nested(defaults | chosen),
            f"{experiment.file} is not valid for {name}",
            experiment.folder,
        )
        refuse(f"{experiment.file} is not valid for {name}", params.conflicts())
        used.update(in_use := params.in_use())
        swept = {key: in_use[key] for key in lists if key in in_use}
        label = ", ".join(f"{key}={_shown(value)}" for key, value in swept.items())
        if label not in seen:
            seen.add(label)
            members = tuple(_member(m, experiment, (*within, name)) for m in params.members)
            yield System(f"{name}[{label}]" if swept else name, base, params, swept, members)
    if idle := [key for key in own if key not in used]:
        raise DaskspkError(
            f"{experiment.file}, [system.{name}]: {idle[0]} would do nothing, as {name} has no "
            "such stage; remove it, or set the enhancer or back_end that uses it"
        )


def _shown(value: Any) -> str:
    """A user's function goes by its name and its arguments."""
    return f"{value['call']}{value['args'] or ''}" if isinstance(value, dict) else str(value)


def _member(name: str, experiment: Experiment, within: tuple[str, ...]) -> System:
    where = f"{experiment.file}: {name}, a member of {within[-1]},"
    if name in within:
        raise DaskspkError(f"{where} is a member of itself")
    member, *others = _variants(name, experiment, within)
    if others:
        raise DaskspkError(f"{where} is swept; give it one value for {next(iter(member.swept))}")
    if member.params.scores:
        raise DaskspkError(f"{where} has imported scores, and so none for development trials")
    return member


def _lineage(name: str, experiment: Experiment) -> tuple[str, dict[str, Any]]:
    """The built-in system that a name rests on, and the settings of the tables on the way."""
    own: dict[str, Any] = {}
    for _ in range(len(experiment.system) + 1):
        if name not in RECIPES and name not in experiment.system:
            raise DaskspkError(
                f"{experiment.file}: {unknown('system', name, [*RECIPES, *experiment.system])}"
            )
        table = dotted(experiment.system.get(name, {}))
        base = str(table.pop("base", name))
        own = table | own
        if base == name and name in RECIPES:
            return name, own
        if base == name and (kinds := [IMPLIED[key] for key in own if key in IMPLIED]):
            return kinds[0], own
        if base == name:
            raise DaskspkError(
                f'{experiment.file}: [system.{name}] needs a base, as in base = "gmm-ubm", unless '
                f"it is a slip: {unknown('system', name, RECIPES)}"
            )
        name = base
    raise DaskspkError(f"{experiment.file}: the bases of [system.{name}] go round in a circle")
