"""The built-in systems, and how an experiment's names and tables become parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.settings import Experiment, Params
from daskspk.settings.section import dotted, nested
from daskspk.systems.back_end import BackEnd
from daskspk.systems.ivectors import ivector
from daskspk.systems.material import Material
from daskspk.systems.mixtures import gmm_svm, gmm_ubm
from daskspk.systems.recipes import DEFAULTS, RECIPES
from daskspk.systems.sparse import sparse

MOST_SWEPT = 1000

BACK_ENDS: dict[str, Callable[[Params, Material], BackEnd]] = {
    "gmm-ubm": gmm_ubm,
    "gmm-svm": gmm_svm,
    "ivector": ivector,
    "sparse": sparse,
}


@dataclass(frozen=True)
class System:
    name: str
    base: str
    params: Params
    swept: Mapping[str, Any] = field(default_factory=dict)

    def departures(self, params: Params) -> dict[str, Any]:
        """The settings in which `params` differ from what the system's paper prints."""
        used = params.in_use()
        printed = RECIPES[self.base].printed.items()
        return {key: used[key] for key, value in printed if used.get(key, value) != value}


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


def _variants(name: str, experiment: Experiment) -> Iterator[System]:
    base, own = _lineage(name, experiment)
    recipe, shared = RECIPES[base], dotted(experiment.params)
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
        label = ", ".join(f"{key}={value}" for key, value in swept.items())
        if label not in seen:
            seen.add(label)
            yield System(f"{name}[{label}]" if swept else name, base, params, swept)
    if idle := [key for key in own if key not in used]:
        raise DaskspkError(
            f"{experiment.file}, [system.{name}]: {idle[0]} would do nothing, as {name} has no "
            "such stage; remove it, or set the enhancer or back_end that uses it"
        )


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
        if base == name:
            raise DaskspkError(
                f'{experiment.file}: [system.{name}] needs a base, as in base = "gmm-ubm", unless '
                f"it is a slip: {unknown('system', name, RECIPES)}"
            )
        name = base
    raise DaskspkError(f"{experiment.file}: the bases of [system.{name}] go round in a circle")
