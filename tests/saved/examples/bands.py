"""The plug-ins of the saved examples."""

import numpy as np


def embed(waveform, rate, bands):
    spectrum = np.abs(np.fft.rfft(waveform, 2**14))[1:].reshape(bands, -1).mean(1)
    return np.log(spectrum / spectrum.mean())


def tilt(waveform, rate):
    return waveform - 0.5 * np.roll(waveform, 1)
