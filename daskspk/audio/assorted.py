"""The built-in noise `assorted`: another kind at each draw, so that training meets them all."""

import numpy as np
import scipy
from numpy.random import Generator

from daskspk.arrays import TINY, Array, Hertz

TABLE = 4096  # samples in one period of a harmonic sound
HIGHEST = 0.47  # share of the rate, above which a tone would fold back


def assorted_noise(samples: int, rate: Hertz, random: Generator) -> Array:
    """A steady layer of any spectrum, under one or two layers of other kinds."""
    kinds = _wavering, _bursts, _tones, _hum, _narrow_bands, _music, _voices
    noise = _unit(_steady(samples, rate, random)) * _gain(min(random.uniform(-25, 10), 0))
    for kind in random.choice(len(kinds), random.integers(1, 3), replace=False):
        noise += _unit(kinds[kind](samples, rate, random)) * _gain(random.uniform(-10, 0))
    return noise


def _steady(samples: int, rate: Hertz, random: Generator) -> Array:
    octaves = np.log2(np.maximum(_frequencies(samples, rate), 60) / 60)
    ripple = np.interp(octaves, np.linspace(0, octaves[-1], 10), random.normal(0, 5, 10))
    white = random.standard_normal(samples, np.float32)
    return _shaped(white, _gain(random.uniform(-6, 2) * octaves + ripple))


def _wavering(samples: int, rate: Hertz, random: Generator) -> Array:
    noise: Array = _steady(samples, rate, random) * _swell(samples, rate, random)
    return noise


def _bursts(samples: int, rate: Hertz, random: Generator) -> Array:
    count = 2 + round(samples / rate * random.uniform(1, 12))
    onsets = np.bincount(random.integers(samples, size=count), random.random(count), samples)
    decay = np.exp(-1 / (rate * 10 ** random.uniform(-2.3, -1)))
    noise: Array = _steady(samples, rate, random) * scipy.signal.lfilter([1], [1, -decay], onsets)
    return noise


def _tones(samples: int, rate: Hertz, random: Generator) -> Array:
    """From steady whines to whistles and chirps."""
    noise = np.zeros(samples, np.float32)
    for _ in range(random.integers(1, 4)):
        drift = 10 ** random.uniform(-2.5, -0.5) * _curve(samples, rate, random, 0.5, 20)
        pitch = np.minimum(_between(200, HIGHEST * rate, random) * 2**drift, HIGHEST * rate)
        noise += _periodic(pitch, np.ones(1), rate, random) * _swell(samples, rate, random, 20)
    return noise


def _hum(samples: int, rate: Hertz, random: Generator) -> Array:
    """Mains, motors and engines."""
    drift = 10 ** random.uniform(-3, -1) * _curve(samples, rate, random, 0.3, 3)
    return _periodic(_between(30, 400, random) * 2**drift, _timbre(random), rate, random)


def _narrow_bands(samples: int, rate: Hertz, random: Generator) -> Array:
    centres = [_between(100, HIGHEST * rate, random) for _ in range(random.integers(1, 4))]
    shape = _resonances(_frequencies(samples, rate), centres, _between(3, 50, random))
    white = random.standard_normal(samples, np.float32)
    noise: Array = _shaped(white, shape**2) * _swell(samples, rate, random)
    return noise


def _music(samples: int, rate: Hertz, random: Generator) -> Array:
    """A few instruments, whose notes are struck or held."""
    noise, beat = np.zeros(samples, np.float32), _between(0.1, 0.5, random)
    for _ in range(random.integers(1, 4)):
        beats = np.arange(samples) / (rate * beat * random.choice([1, 2, 4])) + random.random()
        notes = beats.astype(int)
        semitones = random.integers(-7, 8, notes[-1] + 1)
        pitch = (_between(80, 1200, random) * 2 ** (semitones / 12))[notes]
        fading = np.exp(-random.uniform(0, 5) * (beats - notes))
        noise += _periodic(pitch, _timbre(random), rate, random) * fading
    return noise


def _voices(samples: int, rate: Hertz, random: Generator) -> Array:
    """A few buzzes, each passing among three vowels at the pace of syllables."""
    noise, frequencies = np.zeros(samples, np.float32), _frequencies(samples, rate)
    for _ in range(random.integers(1, 4)):
        pitch = _between(90, 280, random) * 2 ** (0.2 * _curve(samples, rate, random, 2, 6))
        buzz = _periodic(pitch, 1 / np.arange(1, 100) ** 0.7, rate, random)
        for _ in range(3):
            formants = random.uniform([280, 850, 2300, 3300], [850, 2300, 3200, 4500]).tolist()
            syllables = np.maximum(_curve(samples, rate, random, 4, 8) - 0.3, 0.02)
            noise += _unit(_shaped(buzz, _resonances(frequencies, formants, 8))) * syllables
    return noise


def _periodic(pitch: Array, harmonics: Array, rate: Hertz, random: Generator) -> Array:
    """With that pitch at each sample, and those amplitudes, as far as they fit in the band."""
    kept = harmonics[: max(int(HIGHEST * rate / pitch.max()), 1)]
    period = np.fft.irfft(np.r_[0, kept * np.exp(2j * np.pi * random.random(len(kept)))], TABLE)
    places = np.cumsum(pitch * (TABLE / rate), dtype=float).astype(int)
    sound: Array = _unit(period)[places % TABLE]
    return sound


def _timbre(random: Generator) -> Array:
    harmonics = np.arange(1, random.integers(3, 60))
    return _gain(random.normal(0, 6, len(harmonics)) - random.uniform(0, 12) * np.log2(harmonics))


def _resonances(frequencies: Array, centres: list[float], sharpness: float) -> Array:
    peaks = (1 / np.hypot(1, 2 * sharpness * (frequencies / centre - 1)) for centre in centres)
    return np.asarray(sum(peaks))


def _swell(samples: int, rate: Hertz, random: Generator, deepest: float = 8) -> Array:
    return _gain(random.uniform(0, deepest) * _curve(samples, rate, random, 1, 12))


def _curve(samples: int, rate: Hertz, random: Generator, slowest: float, fastest: float) -> Array:
    """Straight lines between standard normal values, of which so many come each second."""
    knots = random.standard_normal(2 + round(samples / rate * _between(slowest, fastest, random)))
    curve: Array = np.interp(np.arange(samples), np.linspace(0, samples, len(knots)), knots)
    return curve.astype(np.float32)


def _frequencies(samples: int, rate: Hertz) -> Array:
    return np.fft.rfftfreq(scipy.fft.next_fast_len(samples, real=True), 1 / rate).astype(np.float32)


def _shaped(sound: Array, gains: Array) -> Array:
    """`gains` go with `_frequencies`."""
    size = scipy.fft.next_fast_len(len(sound), real=True)
    shaped: Array = scipy.fft.irfft(scipy.fft.rfft(sound, size) * gains, size)[: len(sound)]
    return shaped


def _between(low: float, high: float, random: Generator) -> float:
    """Evenly on a logarithmic scale."""
    return float(low * (high / low) ** random.random())


def _gain(decibels: Array | float) -> Array:
    return np.exp(np.asarray(decibels, np.float32) * np.float32(np.log(10) / 20))


def _unit(sound: Array) -> Array:
    unit: Array = (sound / np.sqrt(np.mean(np.square(sound)) + TINY)).astype(np.float32)
    return unit
