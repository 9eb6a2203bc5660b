"""Short-time objective intelligibility (Taal and others, 2011), and its extended form (2016)."""

import math
from functools import cache

import numpy as np
import scipy
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from daskspk.arrays import Array, Hertz
from daskspk.jit import jit
from daskspk.metrics.signal import SignalMetric

RATE, FRAME, HOP, FFT = 10_000, 256, 128, 512
BANDS, LOWEST = 15, 150  # thirds of an octave, and the first one's centre in Hz
SEGMENT = 30  # frames
SPEECH_RANGE = 40  # dB below the loudest frame
CEILING = 1 + 10 ** (15 / 20)  # an envelope is cut where its distortion reaches −15 dB
MAX_PHASES = 400  # of the resampling filter; 11,025 Hz needs that many
SMALL = 1e-30
WINDOW = np.hanning(FRAME + 2)[1:-1].astype(np.float32)


class Stoi(SignalMetric):
    """Short-time objective intelligibility."""

    name = "stoi"
    title = "STOI"

    def __call__(self, processed: Array, clean: Array, rate: Hertz) -> float:
        heard, speech = _envelopes(processed, clean, rate)
        return _stoi(heard, speech) if len(speech) >= SEGMENT else math.nan


class Estoi(SignalMetric):
    """Extended short-time objective intelligibility, which also suits noise that fluctuates."""

    name = "estoi"
    title = "ESTOI"

    def __call__(self, processed: Array, clean: Array, rate: Hertz) -> float:
        heard, speech = _envelopes(processed, clean, rate)
        return _estoi(heard, speech) if len(speech) >= SEGMENT else math.nan


def _envelopes(processed: Array, clean: Array, rate: Hertz) -> list[Array]:
    """The (frames, bands) magnitudes of both, less the frames in which the speaker pauses."""
    if len(clean) * RATE < SEGMENT * HOP * rate:
        return [np.empty((0, BANDS))] * 2
    heard, speech = (_frames(_resampled(each, rate)) for each in (processed, clean))
    energy = np.einsum("ij,ij->i", speech, speech)
    kept = energy > energy.max() * 10 ** (-SPEECH_RANGE / 10)
    return [_bands(frames[kept]) for frames in (heard, speech)]


def _resampled(waveform: Array, rate: Hertz) -> Array:
    """By the reference's filter, which shapes the top band of 8 kHz audio, as one product."""
    if rate == RATE:
        return waveform
    if RATE // math.gcd(RATE, rate) > MAX_PHASES:
        return soxr.resample(waveform, rate, RATE)  # type: ignore[no-any-return]
    matrix, step, lead = _resampler(rate)
    blocks = sliding_window_view(np.pad(waveform, (lead, len(matrix))), len(matrix))[::step]
    resampled: Array = (blocks.copy() @ matrix).ravel()[: -(-len(waveform) * RATE // rate)]
    return resampled


@cache
def _resampler(rate: Hertz) -> tuple[Array, int, int]:
    """The matrix from a block of input to one of output, the blocks' step, and their overhang."""
    up, down = RATE // math.gcd(RATE, rate), rate // math.gcd(RATE, rate)
    half = math.ceil(52 * 20 * max(up, down) / 28.714)  # for 60 dB, over a tenth of the band
    taps = up * scipy.signal.firwin(2 * half + 1, 1 / max(up, down), window=("kaiser", 5.65326))
    periods, lead = math.ceil(64 / up), half // up + 1
    inputs = np.arange(-lead, periods * down + lead)[:, None]
    places = np.arange(periods * up) * down - inputs * up + half
    matrix = np.pad(taps, 1).take(places + 1, mode="clip").astype(np.float32)
    return matrix, periods * down, lead


def _frames(waveform: Array) -> Array:
    """As in the authors' code, a frame that ends on the last sample is left out."""
    frames: Array = sliding_window_view(waveform[:-1], FRAME)[::HOP] * WINDOW
    return frames


def _bands(frames: Array) -> Array:
    """The frames are joined into a waveform again, and that is analysed."""
    halves = np.zeros((len(frames) + 1, HOP), np.float32)
    halves[:-1] = frames[:, :HOP]
    halves[1:] += frames[:, HOP:]
    joined = np.zeros((max(len(frames) - 1, 0), FFT), np.float32)
    joined[:, :HOP], joined[:, HOP:FRAME] = halves[:-2] * WINDOW[:HOP], halves[1:-1] * WINDOW[HOP:]
    parts = scipy.fft.rfft(joined).view(np.float32)
    magnitudes: Array = np.sqrt(np.square(parts, out=parts) @ _thirds(), dtype=float)
    return magnitudes


@cache
def _thirds() -> Array:
    """Sums the squares of a spectrum's real and imaginary parts over each band."""
    edges = np.rint(LOWEST * 2 ** (np.arange(-1, 2 * BANDS, 2) / 6) * FFT / RATE)
    bins = np.arange(FFT + 2)[:, None] // 2
    matrix: Array = ((bins >= edges[:-1]) & (bins < edges[1:])).astype(np.float32)
    return matrix


@jit
def _stoi(heard: Array, speech: Array) -> float:
    """The mean correlation over each band of each segment."""
    total, segments = 0.0, len(speech) - SEGMENT + 1
    heard, speech = heard.T.copy(), speech.T.copy()
    for band in range(BANDS):
        for start in range(segments):
            x, y = speech[band, start : start + SEGMENT], heard[band, start : start + SEGMENT]
            sum_x = xx = power = sum_y = yy = xy = 0.0
            for i in range(SEGMENT):
                sum_x, xx, power = sum_x + x[i], xx + x[i] ** 2, power + y[i] ** 2
            gain = math.sqrt(xx / (power + SMALL))
            for i in range(SEGMENT):
                cut = min(gain * y[i], CEILING * x[i])
                sum_y, yy, xy = sum_y + cut, yy + cut**2, xy + cut * x[i]
            spread = (xx - sum_x**2 / SEGMENT) * (yy - sum_y**2 / SEGMENT)
            if spread > 0:
                total += (xy - sum_x * sum_y / SEGMENT) / math.sqrt(spread)
    return total / (BANDS * segments)


@jit
def _estoi(heard: Array, speech: Array) -> float:
    """The mean correlation over each frame of each segment, whose bands are standardised first."""
    total, segments = 0.0, len(speech) - SEGMENT + 1
    x, y = np.empty((SEGMENT, BANDS)), np.empty((SEGMENT, BANDS))
    for start in range(segments):
        _standardise(speech[start : start + SEGMENT], x)
        _standardise(heard[start : start + SEGMENT], y)
        for i in range(SEGMENT):
            sum_x = sum_y = xx = yy = xy = 0.0
            for band in range(BANDS):
                a, b = x[i, band], y[i, band]
                sum_x, sum_y, xx, yy, xy = sum_x + a, sum_y + b, xx + a * a, yy + b * b, xy + a * b
            spread = (xx - sum_x**2 / BANDS) * (yy - sum_y**2 / BANDS)
            if spread > 0:
                total += (xy - sum_x * sum_y / BANDS) / math.sqrt(spread)
    return total / (SEGMENT * segments)


@jit
def _standardise(segment: Array, out: Array) -> None:
    for band in range(BANDS):
        mean = squares = 0.0
        for i in range(SEGMENT):
            mean += segment[i, band] / SEGMENT
        for i in range(SEGMENT):
            squares += (segment[i, band] - mean) ** 2
        scale = 1 / math.sqrt(squares + SMALL)
        for i in range(SEGMENT):
            out[i, band] = (segment[i, band] - mean) * scale
