"""A user's function of a waveform, its rate and a random generator, as a degradation."""

from numpy.random import Generator

from daskspk.audio.signal import Signal
from daskspk.conditions.base import Degradation
from daskspk.plugins.checks import checked_waveform
from daskspk.plugins.code import Code
from daskspk.plugins.loading import Loaded
from daskspk.settings.plugins import Plugin


class FunctionDegradation(Degradation):
    plugin: Plugin

    @property
    def family(self) -> str:  # type: ignore[override]
        return self.plugin.call.partition(":")[2]

    @property
    def components(self) -> tuple[Code]:
        return (self.plugin.code,)

    @property
    def seconds_per_second(self) -> float:
        return 1e-2  # a guess

    def __call__(self, signal: Signal, random: Generator) -> Signal:
        code = self.plugin.code
        result = Loaded.of(code)(signal.samples.copy(), signal.rate, random)
        return signal.with_samples(checked_waveform(code.call, result, signal.samples, signal.rate))
