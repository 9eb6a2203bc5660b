"""Short-time spectra, and the way back to a waveform."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.jit import jit

BLOCK = 256  # frames that stay in the processor's cache between steps


@dataclass(frozen=True)
class Analysis:
    """How a waveform is cut into Hamming-windowed frames. Sizes are in samples."""

    rate: Hertz
    window: int
    hop: int
    fft: int
    preemphasis: float

    @classmethod
    def of(
        cls,
        rate: Hertz,
        window: Seconds = 0.025,
        hop: Seconds = 0.01,
        fft: int = 512,
        preemphasis: float = 0.0,
    ) -> Analysis:
        """From durations. The transform grows to a power of two if the window would not fit."""
        size = round(window * rate)
        fft = fft if fft >= size else 1 << (size - 1).bit_length()
        return cls(rate, size, round(hop * rate), fft, preemphasis)

    @cached_property
    def frequencies(self) -> Array:
        return np.fft.rfftfreq(self.fft, 1 / self.rate)

    @cached_property
    def taper(self) -> Array:
        return np.hamming(self.window).astype(np.float32)

    def transform(self, waveform: Array, *, fold: np.ufunc = np.positive) -> Array:
        """The (frames, bins) spectrum of the frames that fit whole, passed through `fold`."""
        samples = np.array(waveform, np.float32)
        if self.preemphasis:
            samples[1:] -= np.float32(self.preemphasis) * samples[:-1]
        count = (len(samples) - self.window) // self.hop + 1
        padded = np.zeros((min(BLOCK, count), self.fft), np.float32)
        spectrum = np.empty((count, self.fft // 2 + 1), fold(np.complex64()).dtype)
        for start in range(0, count, BLOCK):
            block = padded[: count - start]
            _cut(samples[start * self.hop :], self.hop, self.taper, block)
            fold(scipy.fft.rfft(block), out=spectrum[start : start + BLOCK])
        return spectrum

    def magnitudes(self, waveform: Array) -> Array:
        """The (frames, bins) magnitude spectrogram."""
        return self.transform(waveform, fold=np.abs)

    def synthesise(self, spectrum: Array) -> Array:
        """The waveform whose complex spectrum is nearest to the given one, by overlap and add."""
        frames = scipy.fft.irfft(spectrum, self.fft)[:, : self.window] * self.taper
        places = (np.arange(len(frames))[:, None] * self.hop + np.arange(self.window)).ravel()
        weights = np.bincount(places, np.tile(self.taper**2, len(frames)))
        emphasised = np.bincount(places, frames.ravel()) / weights
        waveform: Array = scipy.signal.lfilter([1], [1, -self.preemphasis], emphasised)
        return waveform.astype(np.float32)


@jit
def _cut(samples: Array, hop: int, taper: Array, frames: Array) -> None:
    """Put a tapered frame at the start of each row. NumPy takes four times as long."""
    for t in range(len(frames)):
        source, frame = samples[t * hop :], frames[t]
        for i in range(len(taper)):
            frame[i] = source[i] * taper[i]
