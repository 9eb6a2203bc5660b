"""How close to the clean speech a system's enhancer brings the tests."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from daskspk.conditions.base import Condition
from daskspk.errors import DaskspkError
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.metrics.base import Metric
from daskspk.metrics.signal import SignalMetric
from daskspk.results.metrics import SUFFIXES
from daskspk.settings import Experiment
from daskspk.settings.component import Components
from daskspk.store import Variable
from daskspk.store.cube_schema import CELL, cube_variables
from daskspk.systems.audio import Audio, FrontEnd, Spectrum
from daskspk.systems.dataset import Dataset


def signal_metrics_of(experiment: Experiment, components: Components) -> tuple[SignalMetric, ...]:
    """Those of `metrics.signal`."""
    where, found = f"{experiment.file} is not valid in metrics.signal", dict[str, SignalMetric]()
    taken = {*CELL, *cube_variables({}), *components.of_kind(Metric)}
    for table in experiment.metrics.signal:
        metric = components.build(SignalMetric, table, where)
        if metric.name in taken or metric.name.endswith(SUFFIXES):
            raise DaskspkError(f'{where}: the cube uses the name "{metric.name}"; choose another')
        if found.setdefault(metric.name, metric) != metric:
            raise DaskspkError(f'{where}: "{metric.name}" is there twice; keep one')
    return tuple(found.values())


def quality(
    data: Dataset, front: FrontEnd, condition: Condition, metrics: Sequence[SignalMetric]
) -> list[Node]:
    """For each batch of tests. Front ends that put out the same audio get the same nodes."""
    if not (front.enhancer and front.enhancer.spectral):
        front = replace(front, spectrum=Spectrum())
    return [
        measure_signal(audio=data.audio(batch, front), metrics=tuple(metrics))
        for batch, _ in data.tests(condition)
    ]


def variable_of(metric: SignalMetric) -> Variable:
    """Its array in the nodes of `quality`."""
    return Variable(metric.name, "utterance", "float64")


def _measuring(audio: Audio, metrics: Sequence[SignalMetric]) -> Cost:
    shapes = {variable_of(metric): (len(audio),) for metric in metrics}
    seconds = audio.batch.seconds * sum(metric.seconds_per_second for metric in metrics)
    working = audio.batch.longest * (40 * audio.rate + 2**19)
    return Cost(shapes, working, seconds) + audio.cost(waveforms=True)


@stage("quality", cost=_measuring)
def measure_signal(audio: Audio, metrics: Sequence[SignalMetric]) -> Values:
    """NaN where a figure is not finite, or a change of speed leaves no clean speech to match."""
    table = np.full((len(metrics), len(audio)), math.nan)
    if math.isclose(audio.batch.stretch, 1):
        for i, (clean, heard) in enumerate(zip(audio.references(), audio.waveforms(), strict=True)):
            length = min(len(clean), len(heard))
            for j, metric in enumerate(metrics):
                value = metric(heard[:length].copy(), clean[:length].copy(), audio.rate)
                table[j, i] = _number(metric.name, value)
    table[np.isinf(table)] = math.nan
    return dict(zip(map(variable_of, metrics), table, strict=True))


def _number(name: str, value: float) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        raise DaskspkError(f"{name} returned {type(value).__name__}, not one number") from None
