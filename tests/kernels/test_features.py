import librosa
import numpy as np
import pytest
import scipy

from daskspk.features.activity import speech_frames
from daskspk.features.cepstra import cepstra, mel_filters, with_deltas
from daskspk.features.normalisation import normalise
from daskspk.features.spectra import Analysis


@pytest.mark.parametrize("rate", [8000, 16000])
def test_mfccs_agree_with_librosa(rate, random):
    waveform = scipy.signal.lfilter([1], [1, -0.9], random.normal(size=2 * rate)).astype(np.float32)
    analysis = Analysis.of(rate)
    power = analysis.magnitudes(waveform) ** 2 @ mel_filters(rate, 512, 24, 60, 3800).T
    ours = with_deltas(cepstra(power, 13, floor=200), 1)
    mel = librosa.feature.melspectrogram(
        y=np.pad(waveform, (512 - analysis.window) // 2),  # librosa centres the window in the DFT
        sr=rate, n_fft=512, hop_length=analysis.hop, win_length=analysis.window, center=False,
        window=np.hamming(analysis.window), n_mels=24, fmin=60, fmax=3800, htk=True, norm=None,
    )  # fmt: skip
    static = librosa.feature.mfcc(S=np.log(mel), n_mfcc=13)
    theirs = np.vstack([static, librosa.feature.delta(static, width=5, mode="nearest")]).T
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("preemphasis", [0, 0.97])
def test_synthesis_undoes_analysis(preemphasis, random):
    waveform, analysis = (
        random.normal(size=200 + 80 * 300),
        Analysis.of(8000, preemphasis=preemphasis),
    )
    np.testing.assert_allclose(
        analysis.synthesise(analysis.transform(waveform)), waveform, atol=1e-4
    )


def test_normalisations(random):
    frames = random.exponential(3, (700, 4)).astype(np.float32)
    frames[:, 3] = 7
    np.testing.assert_array_equal(normalise(frames, "none")[:, 1:], frames[:, 1:])
    np.testing.assert_allclose(normalise(frames, "cmn"), frames - frames.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(normalise(frames, "cmvn").std(axis=0), [1, 1, 1, 0], atol=1e-5)
    rank = scipy.stats.rankdata(frames[250:551, 0])[150]
    assert normalise(frames, "warp")[400, 0] == pytest.approx(
        scipy.stats.norm.ppf((rank - 0.5) / 301)
    )


def test_a_click_does_not_hide_the_speech():
    energy = np.r_[np.ones(100), np.full(150, 1e3), 1e9]
    assert speech_frames(energy, 30, 0.2).sum() == 151
    assert speech_frames(np.zeros(3), 30, 0.2).all()
