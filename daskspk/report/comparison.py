"""Whether one system really beats another: paired differences over the bootstrap's draws."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import xarray as xr

from daskspk.arrays import Array
from daskspk.errors import DaskspkError, some, unknown
from daskspk.metrics.intervals import ALPHA, differences
from daskspk.report import views

MAX_COMPARISONS = 100_000


def paired_differences(
    given: Sequence[tuple[xr.Dataset, xr.Dataset]],
    metric: str | None,
    systems: Sequence[str],
    baseline: str | None,
    *,
    by_condition: bool,
) -> xr.Dataset:
    """What `daskspk.compare` returns, from the cube and the draws of one run or of two."""
    runs, other = [given[0], given[-1]], len(given) > 1
    (cube, _), (theirs, _) = runs
    drawn = [name for name in views.metrics_in(cube) if all(name in draws for _, draws in runs)]
    if (shown := views.chosen_metric(cube, metric)) not in drawn:
        raise DaskspkError(f"{shown} has no intervals; choose from {', '.join(drawn)}")
    if cube.attrs["trials"] != theirs.attrs["trials"] or set(cube.dims) != set(theirs.dims):
        raise DaskspkError(
            "the two runs have different trials, so cannot be paired; run both with the same "
            "corpus, protocol, seeds and channels"
        )
    names, their_names = list(cube.system.values), list(theirs.system.values)
    pairs = _pairs(names, their_names if other else None, systems, baseline)
    firsts, seconds = [names.index(a) for a, _ in pairs], [their_names.index(b) for _, b in pairs]
    groups = [g[[shown]] for run in runs for g in run]
    groups = list(xr.align(*groups, join="inner", exclude=["system"]))
    if not all(groups[0].sizes.values()):
        raise DaskspkError("the two runs share no condition")
    if groups[0][shown].size // len(names) * by_condition * len(pairs) > MAX_COMPARISONS:
        raise DaskspkError(f"that is over {MAX_COMPARISONS:,} comparisons; name a baseline")
    labels, values, draws = [], [], []
    for channel, parts in views.by_channel(*groups):
        a, b = (views.lines_by_seed(part, shown) for part in parts[::2])
        a_draws, b_draws = (views.lines(views.averaged(part), shown) for part in parts[1::2])
        for line in a if by_condition else [views.headline(a)]:
            labels += [(*pair, " ".join(filter(None, (*line, channel)))) for pair in pairs]
            values.append(a[line][firsts] - b[line][seconds])
            draws.append(a_draws[line][firsts] - b_draws[line][seconds])
    found = differences(np.concatenate(values), np.vstack(draws), int(cube.n_speakers.min()))
    variables = {"difference": np.concatenate(values).mean(axis=1), **found._asdict()}
    variables["significant"] = found.p_value < ALPHA
    columns = zip(("first", "second", "condition"), np.array(labels, object).T, strict=True)
    return xr.Dataset(
        {name: ("comparison", each) for name, each in variables.items()},
        {name: ("comparison", each) for name, each in columns},
        cube[shown].attrs
        | {
            "metric": str(shown),
            "audio": " against ".join(dict.fromkeys(map(views.audio_of, (cube, theirs)))),
        },
    )


def leaders(values: Array, draws: Array, metric: views.Shown, speakers: int) -> list[int]:
    """The best system, then those that cannot be told from it. `values` is (systems, seeds).

    The best is picked after the fact, so the correction is for all pairs.
    """
    errors = metric.sign * values.mean(axis=1)
    order = [i for i in np.argsort(errors) if np.isfinite(errors[i])]
    if len(order) < 2:
        return order
    best, rest, pairs = order[0], order[1:], len(order) * (len(order) - 1) // 2
    found = differences(values[rest] - values[best], draws[rest] - draws[best], speakers, pairs)
    return [best, *(i for i, p in zip(rest, found.p_value, strict=True) if not p < ALPHA)]  # or NaN


def ranking(cube: xr.Dataset, draws: xr.Dataset) -> list[str]:
    """A sentence for each channel."""
    metric, sentences = views.chosen_metric(cube), []
    for channel, (part, drawn) in views.by_channel(cube, draws):
        found, mean = views.lines_by_seed(part, metric), views.averaged(part)
        line, names = views.headline(found), part.system.values
        spread = views.lines(views.averaged(drawn), metric)[line]
        if not (ahead := leaders(found[line], spread, metric, int(cube.n_speakers.min()))):
            continue
        value, low, high = (
            metric.written(views.lines(mean, metric, end)[line][ahead[0]])
            for end in ("", "_low", "_high")
        )
        where = {views.MEAN: "Over the noisy cells", views.CLEAN: "On clean speech"}
        text = where.get(line, f"In {' at '.join(line)}") + (channel and f" (channel {channel})")
        figure = f"{'EER' if metric == 'eer' else metric}, {value}% (95% interval {low} to {high})"
        if np.isfinite(found[line]).all(axis=1).sum() == 1:
            text += f", {names[ahead[0]]} has an {figure.replace(',', ' of', 1)}."
        elif ahead[1:]:
            rivals = some([names[i] for i in ahead[1:]], 6)
            text += f", {names[ahead[0]]} has the best {figure}, but cannot be told from {rivals}."
        else:
            text += f", {names[ahead[0]]} has the best {figure}, and beats every other system."
        sentences.append(text)
    return sentences


def _pairs(
    names: list[str], others: list[str] | None, systems: Sequence[str], baseline: str | None
) -> list[tuple[str, str]]:
    for name, valid in [*product(systems, [names + (others or [])]), (baseline, others or names)]:
        if name is not None and name not in valid:
            raise DaskspkError(unknown("system", name, valid))
    firsts, seconds = ([n for n in each or [] if n in (systems or [n])] for each in (names, others))
    if baseline is not None:
        pairs = [(name, baseline) for name in firsts if others or name != baseline]
    elif others:
        pairs = [(n, n) for n in firsts if n in seconds] or list(product(firsts, seconds))
    else:
        pairs = list(combinations(firsts, 2))
    if not 0 < len(pairs) <= MAX_COMPARISONS:
        raise DaskspkError(f"there must be 1 to {MAX_COMPARISONS:,} pairs of systems to compare")
    return pairs
