"""The metrics of an experiment, and how the cube describes them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from daskspk.errors import DaskspkError
from daskspk.metrics.base import Metric
from daskspk.settings import Experiment
from daskspk.settings.component import Components
from daskspk.store.cube_schema import CELL, cube_variables

SUFFIXES = ("_low", "_high", "_mean", "_pooled")


@cache
def built_in_metrics() -> dict[str, Metric]:
    return {name: kind() for name, kind in Components().of_kind(Metric).items()}


def metrics_of(experiment: Experiment, components: Components) -> tuple[Metric, ...]:
    """The built-in ones, then those of `metrics.extra`."""
    where, metrics = f"{experiment.file} is not valid in metrics.extra", dict(built_in_metrics())
    for table in experiment.metrics.extra:
        metric = components.build(Metric, table, where)
        if metric.name in (
            *CELL,
            *cube_variables({}),
            "speaker",
            "scores",
            "draws",
            "cost",
        ) or metric.name.endswith(SUFFIXES):
            raise DaskspkError(f'{where}: the cube uses the name "{metric.name}"; choose another')
        metrics[metric.name] = metric
    return tuple(metrics.values())


def described(metric: Metric, costs: Mapping[str, float]) -> dict[str, Any]:
    """As `cube_variables` takes it."""
    attributes = {
        "long_name": metric.meaning,
        "title": metric.title,
        "shown_as": metric.unit,
        "better": "higher" if metric.higher_is_better else "lower",
    }
    # A netCDF file's attributes hold only text and numbers.
    own = {k: v if type(v) in (int, float) else str(v) for k, v in metric.attributes(costs).items()}
    return {
        "attributes": own | attributes,
        "pooled": bool(metric.pooling),
        "intervals": metric.has_intervals,
    }
