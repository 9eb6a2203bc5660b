"""A user's function of a waveform, as an enhancer."""

from daskspk.audio.signal import Signal
from daskspk.enhance.base import Enhancer
from daskspk.plugins.checks import checked_waveform
from daskspk.plugins.code import Code
from daskspk.plugins.loading import Loaded
from daskspk.settings.plugins import Plugin


class FunctionEnhancer(Enhancer):
    plugin: Plugin

    @property
    def components(self) -> tuple[Code]:
        return (self.plugin.code,)

    def __call__(self, signal: Signal) -> Signal:
        code = self.plugin.code
        result = Loaded.of(code)(signal.samples.copy(), signal.rate)
        return signal.with_samples(checked_waveform(code.call, result, signal.samples, signal.rate))
