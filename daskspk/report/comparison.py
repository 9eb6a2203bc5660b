"""Whether a system, or a condition, really beats another: paired differences over the draws."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import combinations, islice, product
from operator import and_
from typing import NamedTuple

import numpy as np
import xarray as xr

from daskspk.arrays import Array
from daskspk.errors import DaskspkError, some, unknown
from daskspk.metrics.intervals import ALPHA, differences
from daskspk.report import views
from daskspk.report.figures import CLEAN, OVERALL, Figures, Line, label
from daskspk.store.cube_schema import CONDITION

MAX_COMPARISONS = 100_000


class Pair(NamedTuple):
    names: dict[str, str]  # its coordinates
    systems: tuple[int, int]
    lines: tuple[Line, Line]


def paired_differences(
    given: Sequence[tuple[xr.Dataset, xr.Dataset]],
    metric: str | None,
    systems: Sequence[str],
    baseline: str | None,
    *,
    along: str,
    by_condition: bool,
) -> xr.Dataset:
    """What `daskspk.compare` returns, from the cube and the draws of one run or of two."""
    runs = _aligned(given, metric)
    first, second = runs[0], runs[-1]
    if along == "system":
        others = second.systems if len(runs) > 1 else None
        named = _pairs("system", first.systems, others, systems, baseline)
        found = _between_systems(first, second, named, by_condition=by_condition)
    elif len(runs) > 1:
        raise DaskspkError(f"two runs are compared by system; leave out {along} or the second run")
    else:
        found = _between_conditions(first, along, systems, baseline, by_condition=by_condition)
    if not 0 < len(pairs := list(islice(found, MAX_COMPARISONS + 1))) <= MAX_COMPARISONS:
        raise DaskspkError(
            f"there must be 1 to {MAX_COMPARISONS:,} comparisons; "
            + ("name a baseline" if pairs else f"no two cells differ in their {along} alone")
        )
    (values, draws), (less, less_draws) = _side(first, pairs, 0), _side(second, pairs, 1)
    values, draws = values - less, draws - less_draws
    tested = differences(values, draws, first.speakers)
    variables = {"difference": values.mean(axis=1), **tested._asdict()}
    variables["significant"] = tested.p_value < ALPHA
    audio = " against ".join(dict.fromkeys(views.audio_of(run.cube) for run in runs))
    return xr.Dataset(
        {name: ("comparison", each) for name, each in variables.items()},
        {n: ("comparison", np.array([p.names[n] for p in pairs], object)) for n in pairs[0].names},
        first.cube[first.metric].attrs | {"metric": str(first.metric), "audio": audio},
    )


def ranking(figures: Figures) -> list[str]:
    """A sentence on the best system, if there is one."""
    line, metric, names = figures.headline(), figures.metric, figures.systems
    if not (ahead := figures.has_draws and figures.leaders(line)):
        return []
    values = figures.value(line)
    value, low, high = (metric.written(v[ahead[0]]) for v in (values, *figures.interval(line)))
    if line == OVERALL:
        text = f"Over the {len(figures.means[line])} degraded conditions"
    else:
        text = "Over the noisy cells" if line in figures.means else "On clean speech"
        text = f"In {line.noise} at {line.snr}" if line.snr and line in figures.cells else text
        text += f" ({others})" if (others := str(line._replace(noise="", snr=""))) else ""
    title = "accuracy" if metric == "accuracy" else metric.heading.removesuffix(" (%)")
    figure = f"{value}{'%' * metric.is_percent} (95% interval {low} to {high})"
    if np.isfinite(values).sum() == 1:
        article = "an" if metric in ("eer", "accuracy") else "a"
        return [f"{text}, {names[ahead[0]]} has {article} {title} of {figure}."]
    rivals = some([names[i] for i in ahead[1:]], 6)
    verdict = f"but cannot be told from {rivals}" if ahead[1:] else "and beats every other system"
    return [f"{text}, {names[ahead[0]]} has the best {title}, {figure}, {verdict}."]


def _aligned(given: Sequence[tuple[xr.Dataset, xr.Dataset]], metric: str | None) -> list[Figures]:
    """Each run, in the conditions that all of them have."""
    (cube, _), (theirs, _) = given[0], given[-1]
    drawn = [name for name in views.metrics_in(cube) if all(name in draws for _, draws in given)]
    if (shown := views.chosen_metric(cube, metric)) not in drawn:
        raise DaskspkError(f"{shown} has no intervals; choose from {', '.join(drawn)}")
    if cube.attrs["trials"] != theirs.attrs["trials"] or set(cube.dims) != set(theirs.dims):
        raise DaskspkError(
            "the two runs have different trials, so cannot be paired; run both with the same "
            "corpus, protocol, seeds and channels"
        )
    groups = [each for own, draws in given for each in (own[[shown, "n_speakers"]], draws[[shown]])]
    groups = list(xr.align(*groups, join="inner", exclude=["system"]))
    if masks := [group.tested.variable for group in groups if "tested" in group.coords]:
        groups = [group.assign_coords(tested=reduce(and_, masks)) for group in groups]
    runs = [
        Figures(own, shown, draws) for own, draws in zip(groups[::2], groups[1::2], strict=True)
    ]
    if not (all(groups[0].sizes.values()) and runs[0].cells):
        raise DaskspkError("the two runs share no condition")
    return runs


def _side(run: Figures, pairs: list[Pair], side: int) -> tuple[Array, Array]:
    """The (pairs, seeds) values and the (pairs, draws) draws of each pair's first or second."""
    lines = {pair.lines[side] for pair in pairs}
    values, draws = (
        np.array([read[pair.lines[side]][pair.systems[side]] for pair in pairs])
        for read in ({line: method(line) for line in lines} for method in (run.by_seed, run.draws))
    )
    return values, draws


def _between_systems(
    first: Figures, second: Figures, named: list[tuple[str, str]], *, by_condition: bool
) -> Iterator[Pair]:
    means = [OVERALL] if "tested" in first.cube.coords else first.settings
    for line, (a, b) in product(first.lines if by_condition else map(first.headline, means), named):
        places = first.systems.index(a), second.systems.index(b)
        yield Pair({"first": a, "second": b, "condition": str(line)}, places, (line, line))


def _between_conditions(
    figures: Figures,
    axis: str,
    systems: Sequence[str],
    baseline: str | None,
    *,
    by_condition: bool,
) -> Iterator[Pair]:
    """For each system, the lines that differ along one axis alone."""
    if axis not in (axes := [a for a in CONDITION if len(figures.labels[a]) > 1]):
        raise DaskspkError(unknown("axis", axis, ["system", *axes]))
    _pairs("system", figures.systems, figures.systems, systems, None)
    if baseline is not None and axis in ("snr", "duration"):
        with suppress(ValueError):
            baseline = label(axis, float(baseline))
    named = _pairs(axis, figures.labels[axis], None, (), baseline)
    lines = [line for line in figures.lines if line != OVERALL]
    if axis in ("noise", "snr"):
        lines = [line for line in figures.cells if line.snr]
    elif not by_condition:
        headlines = set(map(figures.headline, figures.settings))
        lines = [line for line in lines if not line.snr or line in headlines]
    rests, known = dict.fromkeys(line._replace(**{axis: ""}) for line in lines), {*figures.lines}
    chosen = [(i, name) for i, name in enumerate(figures.systems) if name in (systems or [name])]
    for (place, system), rest, (a, b) in product(chosen, rests, named):
        one, other = (
            rest._replace(noise=CLEAN)
            if (axis, n) == ("snr", CLEAN)
            else rest._replace(**{axis: n})
            for n in (a, b)
        )
        if {one, other} <= known:
            names = {"system": system, "first": a, "second": b, "condition": str(rest)}
            yield Pair(names, (place, place), (one, other))


def _pairs(
    kind: str, names: list[str], others: list[str] | None, only: Sequence[str], baseline: str | None
) -> list[tuple[str, str]]:
    for name, valid in [*product(only, [names + (others or [])]), (baseline, others or names)]:
        if name is not None and name not in valid:
            raise DaskspkError(unknown(kind, name, valid))
    firsts, seconds = ([n for n in each or [] if n in (only or [n])] for each in (names, others))
    if baseline is not None:
        return [(name, baseline) for name in firsts if others or name != baseline]
    if others:
        return [(n, n) for n in firsts if n in seconds] or list(product(firsts, seconds))
    return list(combinations(firsts, 2))
