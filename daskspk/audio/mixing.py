"""Making noise, and adding it to speech at an exact SNR."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from daskspk.arrays import Array, Decibels, Hertz
from daskspk.audio.assorted import assorted_noise
from daskspk.audio.levels import Measure, noise_level, rms_level
from daskspk.errors import DaskspkError

# The power of each built-in noise falls as this power of frequency.
COLOURS = {"white": 0, "pink": 1, "brown": 2}
ASSORTED = "assorted"
LOWEST: Hertz = 20
SILENCE: Decibels = -200
MAX_SILENCE = 0.8  # of a noise file
# A draw this far below its file's own level is a gap, whose hiss is not the named noise.
GAP: Decibels = 30
MAX_DRAWS = 100


class Recording(NamedTuple):
    """A stretch of recorded noise, which `read` gives from one sample up to another."""

    name: str
    start: int
    stop: int
    level: Decibels
    read: Callable[[int, int], Array]


def draw_segment(
    recordings: Sequence[Recording], samples: int, random: np.random.Generator, gap: Decibels = GAP
) -> tuple[Array, int, int]:
    """A random segment, its recording and its first sample. A short stretch is looped."""
    ends = np.cumsum([each.stop - each.start for each in recordings])
    for _ in range(MAX_DRAWS):
        index = int(np.searchsorted(ends, random.integers(ends[-1]), "right"))
        name, start, stop, level, read = recordings[index]
        if stop - start >= samples:
            offset = int(random.integers(start, stop - samples + 1))
            segment = read(offset, offset + samples)
        else:
            offset = int(random.integers(start, stop))
            segment = np.resize(np.roll(read(start, stop), start - offset), samples)
        if rms_level(segment) > level - gap:
            return segment, index, offset
    raise DaskspkError(f"the part of {name} that is in use is silent; trim or remove the file")


def coloured_noise(colour: str, samples: int, rate: Hertz, random: np.random.Generator) -> Array:
    """Gaussian noise. Pink and brown are flat below 20 Hz, or rumble would hold their power."""
    if not COLOURS[colour]:
        return random.standard_normal(samples, np.float32)
    size = scipy.fft.next_fast_len(samples, real=True)
    frequencies = np.maximum(np.fft.rfftfreq(size, 1 / rate), LOWEST) / 1000
    slope = (frequencies ** (-COLOURS[colour] / 2)).astype(np.float32)
    white = scipy.fft.rfft(random.standard_normal(size, np.float32))
    noise: Array = scipy.fft.irfft(white * slope, size)[:samples]
    return noise


def generated_noise(name: str, samples: int, rate: Hertz, random: np.random.Generator) -> Array:
    """A colour, or `ASSORTED`."""
    if name == ASSORTED:
        return assorted_noise(samples, rate, random)
    return coloured_noise(name, samples, rate, random)


def babble(talkers: Iterable[Iterable[Array]], samples: int) -> Array:
    """The sum of talkers who each speak their utterances end to end, again if need be."""
    total = np.zeros(samples, np.float32)
    for utterances in talkers:
        spoken, length = [], 0
        for utterance in utterances:
            spoken.append(utterance)
            if (length := length + len(utterance)) >= samples:
                break
        total += np.resize(np.concatenate(spoken), samples)
    return total


def shaped_like(waveform: Array, rate: Hertz, random: np.random.Generator) -> Array:
    """Gaussian noise with the long-term spectrum of a waveform."""
    frequencies, power = scipy.signal.welch(waveform, rate, nperseg=rate // 32)
    shape = np.interp(np.fft.rfftfreq(len(waveform), 1 / rate), frequencies, np.sqrt(power))
    white = scipy.fft.rfft(random.standard_normal(len(waveform)))
    noise: Array = scipy.fft.irfft(white * shape, len(waveform)).astype(np.float32)
    return noise


def reverberate(speech: Array, response: Array, delay: int | None = None) -> Array:
    """Speech in a room, with its length kept. `delay`, by default the peak's, is taken out."""
    delay = int(np.abs(response).argmax()) if delay is None else delay
    wet: Array = scipy.signal.oaconvolve(speech, response / np.linalg.norm(response))
    return wet[delay : delay + len(speech)]


def filtered(waveform: Array, taps: Array) -> Array:
    """Through a symmetric filter of odd length, with no delay."""
    result: Array = scipy.signal.oaconvolve(waveform, taps.astype(np.float32))
    return result[len(taps) // 2 :][: len(waveform)]


def noise_gain(
    noise: Array, rate: Hertz, snr: Decibels, measure: Measure, level: Decibels
) -> float:
    """The factor that puts noise `snr` below speech of that `level`.

    >>> round(noise_gain(np.ones(800), 8000, snr=20.0, measure="rms", level=-20.0), 6)
    0.01
    """
    own = noise_level(noise, rate, measure)
    if min(level, own) < SILENCE:
        raise ValueError(f"the {'noise' if own < level else 'speech'} is silent, so has no SNR")
    return float(10 ** ((level - own - snr) / 20))
