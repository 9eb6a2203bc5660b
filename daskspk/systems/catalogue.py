"""The built-in systems, and how an experiment's names and tables become parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.plugins.code import Code
from daskspk.plugins.secrets import published, texts_in
from daskspk.settings import Experiment, Params
from daskspk.settings.plugins import Plugin
from daskspk.settings.section import dotted, nested
from daskspk.systems.recipes import DEFAULTS, IMPLIED, RECIPES, Recipe

MOST_SWEPT = 1000
BLANK = Recipe("", {}, {})


@dataclass(frozen=True)
class System:
    name: str  # with a label, if it is swept or is not the system that its name promises
    listed_as: str
    base: str
    params: Params
    swept: Mapping[str, Any] = field(default_factory=dict)
    members: tuple[System, ...] = ()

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
    usual = recipe.settings | (recipe.printed if preset == "paper" else {})
    if (usual | own).get("noise_dictionary.atoms") == 0:  # [params] are for stages that it has
        shared.pop("noise_dictionary.atoms", None)
    given = usual | shared | own
    # A built-in name promises its method. A name of the user's promises what its tables say.
    promised = usual if name in RECIPES else usual | own
    lists = {key: values for key, values in given.items() if isinstance(values, list)}
    if prod(map(len, lists.values())) > MOST_SWEPT:
        raise DaskspkError(f"{name} is swept over more than {MOST_SWEPT:,} settings; split the run")
    seen: dict[str, list[list[Code]]] = {}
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
        members = tuple(_member(m, experiment, (*within, name)) for m in params.members)
        named = [*swept, *_other_methods(in_use, chosen, defaults | promised, base)]
        parts = [f"{key}={_shown(key, params, lists, experiment)}" for key in dict.fromkeys(named)]
        if name in RECIPES and "members" not in named:
            parts += [member.name for member in members if member.name != member.listed_as]
        alike = seen.setdefault(label := ", ".join(parts), [])
        if (codes := [plugin.code for plugin in params.plugins()]) not in alike:
            alike.append(codes)
            label += f", {len(alike)}" * (len(alike) > 1)  # they differ in what is hidden
            yield System(f"{name}[{label}]" if label else name, name, base, params, swept, members)
    if idle := [key for key in own if key not in used]:
        raise DaskspkError(
            f"{experiment.file}, [system.{name}]: {idle[0]} would do nothing, as {name} has no "
            "such stage; remove it, or set the enhancer or back_end that uses it"
        )


def _other_methods(
    in_use: Mapping[str, Any], chosen: Mapping[str, Any], promised: Mapping[str, Any], base: str
) -> Iterator[str]:
    """The keys whose values make a system another method, and do not merely tune it."""
    for key in ("back_end", "enhancer", "compensation", "members"):
        if key in in_use and chosen.get(key, "none") != promised.get(key, "none"):
            yield key
    key = "multi_condition"
    if base == "multi-condition" and promised.get(key) and not in_use.get(key, True):
        yield key
    key = "noise_dictionary.atoms"
    if key in in_use and (in_use[key] == 0) != (promised.get(key) == 0):
        yield key


def _shown(key: str, params: Params, lists: Mapping[str, list[Any]], experiment: Experiment) -> str:
    """A user's function goes by its name and its arguments, with the text that is swept."""
    if not isinstance(plugin := getattr(params, key, None), Plugin):
        value = params.in_use()[key]
        return "+".join(value) if key == "members" else str(value)
    each = [set(texts_in(v.get("args", {}))) for v in lists.get(key, []) if isinstance(v, dict)]
    swept = set().union(*each) - set.intersection(*each) if each else set()
    args = published(
        plugin.args, experiment.folder, lambda text: text in swept and "://" not in text
    )
    return f"{plugin.call}{args or ''}"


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
