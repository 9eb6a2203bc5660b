"""The features that ONNX exports were trained on, as (frames, bands)."""

from functools import cache

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from daskspk.arrays import Array, Hertz, Seconds


def wespeaker(waveform: Array, rate: Hertz, bands: int = 80) -> Array:
    return _kaldi(waveform * 2**15, rate, bands, "hamming")


def three_d_speaker(waveform: Array, rate: Hertz, bands: int = 80) -> Array:
    return _kaldi(waveform, rate, bands, "povey")


def nemo(
    waveform: Array,
    rate: Hertz,
    bands: int = 80,
    *,
    window: Seconds = 0.025,
    hop: Seconds = 0.01,
    shape: str = "hann",
) -> Array:
    """NeMo's `AudioToMelSpectrogramPreprocessor`, with each band normalised."""
    size, step = round(window * rate), round(hop * rate)
    fft = max(512, 1 << (size - 1).bit_length())
    emphasised = scipy.signal.lfilter([1, -0.97], 1, waveform)
    # Frames are centred on their times, within the FFT's longer frame.
    padded = np.pad(emphasised, (fft // 2 - (fft - size) // 2, size))
    frames = sliding_window_view(padded, size)[::step][: len(waveform) // step]
    if len(frames) < 2:
        raise ValueError("a deviation needs two frames")
    spectrum = scipy.fft.rfft(frames * scipy.signal.get_window(shape, size, fftbins=False), fft)
    logs = np.log(np.abs(spectrum) ** 2 @ _slaney_filters(rate, fft, bands) + 2.0**-24)
    normalised: Array = (logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + 1e-5)
    return normalised.astype(np.float32)


def _kaldi(samples: Array, rate: Hertz, bands: int, window: str) -> Array:
    """Kaldi's log filter bank with no dither, less its mean."""
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.window_type = rate, window
    options.frame_opts.dither, options.mel_opts.num_bins = 0, bands
    bank = kaldi.OnlineFbank(options)
    bank.accept_waveform(rate, samples.tolist())
    bank.input_finished()
    logs = np.stack([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])
    centred: Array = logs - logs.mean(axis=0, dtype=float).astype(np.float32)
    return centred


@cache
def _slaney_filters(rate: Hertz, fft: int, bands: int) -> Array:
    from librosa.filters import mel

    return mel(sr=rate, n_fft=fft, n_mels=bands).T
