"""What a cube says of its metrics and its audio."""

import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import xarray as xr

from daskspk.errors import DaskspkError, unknown
from daskspk.results.metrics import SUFFIXES, built_in_metrics, described

MEASURES = {"active": "active level (P.56)", "p56": "P.56 in the telephone band", "rms": "RMS"}


class Shown(str):
    """A metric's name, with how to show it."""

    heading: str
    is_percent: bool
    sign: int  # that makes lower better
    places: int  # after the point
    is_rate: bool  # or else it measures the audio

    @classmethod
    def of(cls, name: str, attributes: Mapping[Any, Any]) -> Self:
        """The first release's cubes do not describe their metrics, which are all built in."""
        if "better" not in attributes:
            attributes = described(built_in_metrics()[name], {})["attributes"]
        shown, unit = cls(name), attributes["shown_as"]
        shown.heading = attributes["title"] + f" ({unit})" * bool(unit)
        shown.is_percent, shown.sign = unit == "%", -1 if attributes["better"] == "higher" else 1
        shown.places = 1 if unit == "dB" else 3
        shown.is_rate = attributes.get("reads") != "audio"
        return shown

    def written(self, value: float, sign: str = "") -> str:
        """
        >>> Shown.of("eer", {}).written(0.1234), Shown.of("min_dcf", {}).written(float("nan"))
        ('12.3', '–')
        """
        if np.isnan(value):
            return "–"
        return f"{100 * value:{sign}.1f}" if self.is_percent else f"{value:{sign}.{self.places}f}"


def metrics_in(cube: xr.Dataset) -> dict[str, Shown]:
    cells = (
        str(n) for n, values in cube.items() if {"system", "snr"} <= set(map(str, values.coords))
    )
    names = (name for name in cells if name != "det" and not name.endswith(SUFFIXES))
    known = built_in_metrics()
    return {n: Shown.of(n, cube[n].attrs) for n in names if n in known or "better" in cube[n].attrs}


def signal_metrics_in(cube: xr.Dataset) -> list[Shown]:
    return [metric for metric in metrics_in(cube).values() if not metric.is_rate]


def chosen_metric(cube: xr.Dataset, metric: str | None = None) -> Shown:
    """By default, accuracy in identification and EER in verification."""
    valid = metrics_in(cube)
    if metric is not None and metric not in valid:
        raise DaskspkError(unknown("metric", metric, valid))
    if metric is None:
        by_rank = cube.attrs["task"] == "identification" and cube.accuracy.notnull().any()
        metric = "accuracy" if by_rank else "eer"
    return valid[metric]


def rate_of(cube: xr.Dataset) -> int:
    """That of the audio. The first release kept it in the experiment alone."""
    return int(cube.attrs.get("sample_rate") or json.loads(cube.attrs["experiment"])["sample_rate"])


def measure_of(cube: xr.Dataset) -> str:
    return str(json.loads(cube.attrs["experiment"])["noise"]["measure"])


def audio_of(cube: xr.Dataset) -> str:
    """What every table and plot must say of its audio, as in "16 kHz, SNR by RMS"."""
    return f"{rate_of(cube) / 1000:g} kHz, SNR by {MEASURES[measure_of(cube)]}"
