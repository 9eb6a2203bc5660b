"""The SNR at which a system reaches a given figure, and the decibels between two systems."""

from itertools import product

import numpy as np
import xarray as xr
from scipy.special import ndtri

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.metrics.intervals import ALPHA, differences
from daskspk.report import views
from daskspk.report.figures import Figures


def crossing(errors: Array, snrs: Array, level: float) -> Array:
    """From where the (snrs, ...) errors stay at or under the level; ±inf outside the SNRs.

    >>> crossing(np.array([[4, 1, 9], [2, 1, 5], [0, 0, 4]]), np.array([0, 5, 10]), 3)
    array([ 2.5, -inf,  inf])
    """
    worst = np.maximum.accumulate(errors[::-1])[::-1]  # from each SNR up
    above = (worst > level).sum(axis=0)
    place = np.clip(above, 1, len(snrs) - 1)
    before, after = (np.take_along_axis(worst, at[None], 0)[0] for at in (place - 1, place))
    share = (before - level) / np.where(before > after, before - after, 1)
    found = snrs[place - 1] + share * (snrs[place] - snrs[place - 1])
    found = np.select([above == 0, above == len(snrs)], [-np.inf, np.inf], found)
    return np.where(np.isnan(errors).any(axis=0), np.nan, found)


def crossings_of(figures: Figures, level: float) -> xr.Dataset:
    """What `daskspk.snr_at` returns. The cube's axes must all be dimensions."""
    cube, metric = figures.cube, figures.metric
    order = np.argsort(cube.snr.values)[: np.isfinite(cube.snr.values).sum()]
    if len(snrs := cube.snr.values[order]) < 2:
        raise DaskspkError("an SNR is found between two that were tested; add more to noise.snr")
    if metric.is_percent and not 0 < level < 1:
        raise DaskspkError(f"give the {metric} as a fraction between 0 and 1, such as 0.1 for 10%")

    def reached(values: list[Array]) -> Array:
        return crossing(_scaled(np.array(values), metric), snrs, float(_scaled(level, metric)))

    axes, count = ("noise", "channel", "duration"), len(figures.systems)
    shape = [len(figures.labels[axis]) for axis in axes]
    found, gains = np.full((3, count, *shape), np.nan), np.full((3, count, count, *shape), np.nan)
    for noise, *rest in np.ndindex(*shape):
        lines = [figures.line_at((noise, snr, *rest)) for snr in order]
        if lines[0] not in figures.cells:
            continue
        ends = [reached(list(end)) for end in zip(*map(figures.interval, lines), strict=True)]
        own = reached([*map(figures.value, lines)])
        found[:, :, noise, *rest] = own, *ends[:: metric.sign]
        if figures.has_draws:
            by_seed, draws = (
                reached([*map(read, lines)]) for read in (figures.by_seed, figures.draws)
            )
            gains[..., noise, *rest] = _gains(own, by_seed, draws, snrs, figures.speakers)
    outside = np.select([found[0] == -np.inf, found[0] == np.inf], ["below", "above"], "")
    found[0][np.isinf(found[0])] = np.nan
    suffixes, dims = ("", "_low", "_high"), ("system", *axes)
    result = xr.Dataset(
        {f"snr{e}": (dims, each, {"units": "dB"}) for e, each in zip(suffixes, found, strict=True)}
        | {"outside": (dims, outside.astype(object))}
        | {
            f"gain{end}": (("system", "baseline", *axes), each, {"units": "dB"})
            for end, each in zip(suffixes, gains, strict=True)
        },
        {dim: cube[dim].values for dim in dims if dim in cube.dims}
        | {"baseline": cube.system.values},
        {"metric": str(metric), "level": level, "snr_range": snrs[[0, -1]].tolist()},
    )
    result.attrs |= cube[metric].attrs | {"audio": views.audio_of(cube)}
    return result.squeeze([axis for axis in axes if axis not in cube.dims])


def _scaled(values: Array | float, metric: views.Shown) -> Array:
    """An error rate's probit is close to a straight line in the SNR, and the rate itself is not."""
    straight = ndtri(np.clip(values, 1e-4, 1 - 1e-4)) if metric.is_percent else values
    return np.asarray(metric.sign * straight)


def _gains(snr: Array, by_seed: Array, draws: Array, tested: Array, speakers: int) -> Array:
    """(3, systems, baselines). An interval is open if too many draws lie outside the SNRs."""
    found = np.full((3, len(snr), len(snr)), np.nan)
    is_sure = (np.isinf(draws).mean(axis=1) <= ALPHA / 2) & np.isfinite(by_seed).all(axis=1)
    draws = np.clip(draws, tested[0], tested[-1])
    for own, other in product(np.flatnonzero(np.isfinite(snr)), repeat=2):
        gain, margin = snr[other] - snr[own], np.inf
        if is_sure[own] and is_sure[other]:
            gaps, drawn = (each[[other]] - each[[own]] for each in (by_seed, draws))
            low, high, _ = differences(gaps, drawn, speakers)
            margin = (high - low).item() / 2
        found[:, own, other] = gain, gain - margin, gain + margin
    return found
