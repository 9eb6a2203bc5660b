"""How an experiment's names and tables become systems."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from daskspk.enhance.network import NetworkEnhancer
from daskspk.errors import DaskspkError, unknown
from daskspk.networks import Network
from daskspk.plugins.code import Code
from daskspk.plugins.secrets import published, texts_in
from daskspk.settings import Experiment
from daskspk.settings.component import Components
from daskspk.settings.section import dotted
from daskspk.systems.base import BackEnd
from daskspk.systems.fusion import Fusion
from daskspk.systems.imported import Imported
from daskspk.systems.named_models import is_network
from daskspk.systems.recipes import BUILT_IN, NETWORKS, Recipe
from daskspk.systems.settings_table import Settings, back_end_of, check_table

MAX_SWEPT = 1000
ENHANCING = "speechbrain", "onnx"  # the libraries that have enhancers
BLANK = Recipe("", {}, {})


@dataclass(frozen=True)
class System:
    name: str  # with a label, if it is swept or is not the method that its name promises
    listed_as: str
    base: str
    back_end: BackEnd
    swept: Mapping[str, Any] = field(default_factory=dict)

    def settings(self) -> Settings:
        return self.back_end.settings()

    def departures(self) -> Settings:
        """The settings that differ from what the system's paper prints."""
        used, printed = self.settings(), BUILT_IN.get(self.base, BLANK).printed
        return {key: used[key] for key, value in printed.items() if used.get(key, value) != value}


def resolve(experiment: Experiment, components: Components | None = None) -> list[System]:
    """The experiment's systems, one for each value of a sweep. Unused tables are checked too."""
    components = components or Components(experiment.extensions, experiment.folder)
    systems, problems = {}, []
    for name in dict.fromkeys([*experiment.systems, *experiment.system]):
        try:
            systems[name] = list(_variants(name, experiment, components))
        except DaskspkError as error:
            problems.append(str(error))
    if problems:
        raise DaskspkError("\n".join(dict.fromkeys(problems)))
    return [system for name in experiment.systems for system in systems[name]]


def pinned(systems: Iterable[System]) -> list[System]:
    """With their networks fetched, and tied to one revision for the whole run."""
    known: dict[str, Network] = {}

    def pin(network: Network) -> Network:
        return known.get(key := repr(network)) or known.setdefault(key, network.pinned())

    def of(back_end: BackEnd) -> BackEnd:
        update: dict[str, Any] = {}
        if isinstance(back_end, Fusion):
            update["back_ends"] = {name: of(each) for name, each in back_end.back_ends.items()}
        if isinstance(embedder := getattr(back_end, "embedder", None), Network):
            update["embedder"] = pin(embedder)
        if isinstance(enhancer := getattr(back_end, "enhancer", None), NetworkEnhancer):
            if pin(enhancer.network).library not in ENHANCING:
                raise DaskspkError(
                    f"{enhancer.network.model} is no enhancer: those are SpeechBrain's, or ONNX "
                    "models of waveforms"
                )
            update["enhancer"] = NetworkEnhancer(network=pin(enhancer.network))
        return back_end.model_copy(update=update) if update else back_end

    return [replace(system, back_end=of(system.back_end)) for system in systems]


def networks_in(back_ends: Iterable[BackEnd]) -> Iterator[Network]:
    for back_end in back_ends:
        if isinstance(back_end, Fusion):
            yield from networks_in(back_end.back_ends.values())
        enhancer = getattr(getattr(back_end, "enhancer", None), "network", None)
        found = enhancer, getattr(back_end, "embedder", None)
        yield from (each for each in found if isinstance(each, Network))


def _variants(
    name: str, experiment: Experiment, components: Components, within: tuple[str, ...] = ()
) -> Iterator[System]:
    base, usual, shared, own = _tables(name, experiment, components)
    given, where = usual | shared | own, f"{experiment.file} is not valid for {name}"
    # A built-in name promises its method. A name of the user's promises what its tables say.
    promised = usual if name in BUILT_IN else usual | own
    lists = {key: values for key, values in given.items() if isinstance(values, list)}
    if prod(map(len, lists.values())) > MAX_SWEPT:
        raise DaskspkError(f"{name} is swept over more than {MAX_SWEPT:,} settings; split the run")
    seen: dict[str, list[list[Code]]] = {}
    used: set[str] = set()
    for values in product(*lists.values()):
        chosen = given | dict(zip(lists, values, strict=True))
        back_end, members = back_end_of(chosen, components, where, experiment.folder), []
        if isinstance(back_end, Fusion):
            members = [
                _member(m, experiment, components, (*within, name)) for m in back_end.members
            ]
            back_end = back_end.model_copy(
                update={"back_ends": {m.name: m.back_end for m in members}}
            )
        used.update(in_use := back_end.settings())
        swept = {key: in_use[key] for key in lists if key in in_use}
        keys = dict.fromkeys([*swept, *_other_methods(in_use, chosen, promised, base)])
        parts = [f"{k}={_shown(in_use[k], chosen[k], lists.get(k, []), experiment)}" for k in keys]
        if name in BUILT_IN and "members" not in keys:
            parts += [member.name for member in members if member.name != member.listed_as]
        alike = seen.setdefault(label := ", ".join(parts), [])
        if (codes := [plugin.code for plugin in back_end.plugins()]) not in alike:
            alike.append(codes)
            label += f", {len(alike)}" * (len(alike) > 1)  # they differ in what is hidden
            yield System(f"{name}[{label}]" if label else name, name, base, back_end, swept)
    if idle := [key for key in own if key not in used]:
        raise DaskspkError(
            f"{experiment.file}, [system.{name}]: {idle[0]} would do nothing, as {name} has no "
            "such stage; remove it, or set the enhancer or back_end that uses it"
        )


def _tables(
    name: str, experiment: Experiment, components: Components
) -> tuple[str, Settings, Settings, Settings]:
    """A system's base, and its settings: the built-in ones, those of [params], and its own."""
    implied = {k.implied_by: k.name for k in components.of_kind(BackEnd).values() if k.implied_by}
    base, own = _lineage(name, experiment, implied)
    recipe, shared = BUILT_IN.get(base, BLANK), dotted(experiment.params)
    if misplaced := [key for key in implied if key in shared]:
        raise DaskspkError(f"{experiment.file}: {misplaced[0]} belongs under [system.NAME]")
    _amend_networks(own, recipe.settings)
    for key in implied.keys() & own.keys():
        own.setdefault("back_end", implied[key])
    if isinstance(own.get("members"), list):  # this list is no sweep
        own["members"] = tuple(own["members"])
    preset = own.pop("preset", experiment.preset)
    if preset not in (None, "paper", "default"):
        raise DaskspkError(
            f"{experiment.file}: {unknown('preset', str(preset), ['paper', 'default'])}"
        )
    for table, where in ((own, f"[system.{name}]"), (shared, "[params]")):
        if empty := [key for key, values in table.items() if values == []]:
            raise DaskspkError(f"{experiment.file}, {where}: {empty[0]} is an empty list")
        firsts = {k: v[0] if isinstance(v, list) else v for k, v in table.items()}
        check_table(
            firsts, components, f"{experiment.file} is not valid in {where}", experiment.folder
        )
    usual = recipe.settings_in(experiment.task) | (recipe.printed if preset == "paper" else {})
    if (usual | own).get("noise_dictionary.atoms") == 0:  # [params] are for stages that it has
        shared.pop("noise_dictionary.atoms", None)
    return base, usual, shared, own


def _amend_networks(own: Settings, inherited: Settings) -> None:
    """A key such as `embedder.layers` changes the network that the system has from its base."""
    for role in ("embedder", "enhancer"):
        network: Any = own.get(role, inherited.get(role))
        if is_network(network) and (keys := [key for key in own if key.startswith(f"{role}.")]):
            own[role] = network | {key.partition(".")[2]: own.pop(key) for key in keys}


def _other_methods(
    in_use: Settings, chosen: Settings, promised: Settings, base: str
) -> Iterator[str]:
    """The keys whose values make a system another method, and do not merely tune it."""
    for key in ("back_end", "enhancer", "compensation", "members"):
        if key in in_use and chosen.get(key, "none") != promised.get(key, "none"):
            yield key
    if base in NETWORKS and "embedder" in in_use and chosen["embedder"] != promised["embedder"]:
        yield "embedder"
    key = "multi_condition"
    if base == "multi-condition" and promised.get(key, True) and not chosen.get(key, True):
        yield key
    key = "noise_dictionary.atoms"
    if key in in_use and (in_use[key] == 0) != (promised.get(key) == 0):
        yield key


def _shown(value: Any, given: Any, sweep: list[Any], experiment: Experiment) -> str:
    """A user's function goes by its name and its arguments, with the text that is swept."""
    if not isinstance(value, dict):
        return "+".join(map(str, value)) if isinstance(value, list) else str(value)
    if is_network(value):  # by its model, and the settings that may tell it from others
        tables = [table for table in sweep if isinstance(table, dict)]
        keys = [k for k in given if len(tables) < 2 or any(t.get(k) != given[k] for t in tables)]
        shown = {key: given[key] for key in keys if key not in ("library", "model")}
        return f"{given['model']}{shown or ''}"
    args = given.get("args", {}) if isinstance(given, dict) else {}
    each = [set(texts_in(table.get("args", {}))) for table in sweep if isinstance(table, dict)]
    swept = set().union(*each) - set.intersection(*each) if each else set()
    shown = published(args, experiment.folder, lambda text: text in swept and "://" not in text)
    return f"{value['call']}{shown or ''}"


def _member(
    name: str, experiment: Experiment, components: Components, within: tuple[str, ...]
) -> System:
    where = f"{experiment.file}: {name}, a member of {within[-1]},"
    if name in within:
        raise DaskspkError(f"{where} is a member of itself")
    member, *others = _variants(name, experiment, components, within)
    if others:
        raise DaskspkError(f"{where} is swept; give it one value for {next(iter(member.swept))}")
    if isinstance(member.back_end, Imported):
        raise DaskspkError(f"{where} has imported scores, and so none for development trials")
    return member


def _lineage(
    name: str, experiment: Experiment, implied: Mapping[str, str]
) -> tuple[str, dict[str, Any]]:
    """The built-in system that a name rests on, and the settings of the tables on the way."""
    own: dict[str, Any] = {}
    for _ in range(len(experiment.system) + 1):
        if name not in BUILT_IN and name not in experiment.system:
            raise DaskspkError(
                f"{experiment.file}: {unknown('system', name, [*BUILT_IN, *experiment.system])}"
            )
        table = dotted(experiment.system.get(name, {}))
        base = str(table.pop("base", name))
        own = table | own
        if base == name and name in BUILT_IN:
            return name, own
        if base == name and (
            kinds := [
                implied.get(key, str(own[key])) for key in own if key in (*implied, "back_end")
            ]
        ):
            return kinds[0], own
        if base == name:
            raise DaskspkError(
                f'{experiment.file}: [system.{name}] needs a base, as in base = "gmm-ubm", unless '
                f"it is a slip: {unknown('system', name, BUILT_IN)}"
            )
        name = base
    raise DaskspkError(f"{experiment.file}: the bases of [system.{name}] go round in a circle")
