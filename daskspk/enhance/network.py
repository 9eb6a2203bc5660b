"""A pretrained network, as an enhancer."""

from daskspk.audio.signal import Signal
from daskspk.enhance.base import Enhancer
from daskspk.networks import Network
from daskspk.plugins.checks import checked_waveform


class NetworkEnhancer(Enhancer):
    network: Network

    def __call__(self, signal: Signal) -> Signal:
        network, samples = self.network, signal.samples
        enhanced = network.enhance(samples, signal.rate)
        return signal.with_samples(checked_waveform(network.model, enhanced, samples, signal.rate))
