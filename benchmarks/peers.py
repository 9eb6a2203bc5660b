"""The Python peers. This runs in their environment, which has no daskspk."""

import sys
import time
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np


def fastest(function, repeats=3):
    """The shortest of a few runs, and the result. Ours and the peers' are timed alike."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def lasso(frames, atoms, penalty):
    import spams

    gram = np.asfortranarray(atoms @ atoms.T)
    options = {"Q": gram, "lambda1": float(penalty), "mode": 2, "numThreads": 1}
    seconds, codes = fastest(lambda: spams.lasso(frames.T, q=(frames @ atoms.T).T, **options))
    return seconds, codes.T.toarray()


def _omp(frames, atoms):
    import spams

    # Without both zeros, it sometimes returns empty codes.
    return spams.omp(frames.T, atoms.T, L=5, eps=0.0, lambda1=0.0, numThreads=1).T


def omp(frames, atoms):
    seconds, codes = fastest(lambda: _omp(frames, atoms))
    return seconds, codes.toarray()


def ksvd(frames, atoms, iterations):
    def learn():
        learnt = atoms.copy()
        for _ in range(iterations):
            codes = _omp(frames, learnt).tocsc()
            residuals = frames - codes @ learnt
            for k in np.flatnonzero(np.diff(codes.indptr)):
                span = slice(*codes.indptr[k : k + 2])
                users, weights = codes.indices[span], codes.data[span]
                part = residuals[users] + np.outer(weights, learnt[k])
                learnt[k] = (pull := weights @ part) / np.linalg.norm(pull)
                residuals[users] = part - np.outer(part @ learnt[k], learnt[k])
        return learnt

    return fastest(learn)


def rpca(spectrograms, penalty):
    from pyrpca import rpca_pcp_ialm

    def split(matrices):
        return [rpca_pcp_ialm(each, float(penalty), verbose=False)[0] for each in matrices]

    # In float32 it is at times far slower, so it gets whichever type suits it.
    kind = min("fd", key=lambda kind: fastest(partial(split, spectrograms[-1:].astype(kind)), 1)[0])
    return fastest(partial(split, spectrograms.astype(kind)))


def _mixture(weights, means, variances):
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(len(weights), covariance_type="diag", reg_covar=0)
    model.weights_, model.means_, model.precisions_cholesky_ = weights, means, variances**-0.5
    return model


def gmm_em(frames, **start):
    def step():
        model = _mixture(**start)
        model._m_step(frames, model._e_step(frames)[1])  # fit() would add a second E-step
        return model.means_

    return fastest(step)


def _sidekit():
    """It imports PyTorch for parts that are not timed here."""
    for name in ("torch", "torchaudio", "tqdm", "sidekit.nnet"):
        sys.modules[name] = MagicMock(Tensor=MagicMock)  # SciPy asks what is a tensor
    import sidekit

    return sidekit


def _served(sidekit, rows, prefix):
    server = sidekit.StatServer()
    server.modelset = server.segset = np.array([f"{prefix}{i}" for i in range(len(rows))])
    server.stat0, server.stat1 = np.ones((len(rows), 1)), rows.reshape(len(rows), -1).astype(float)
    return server


def _all_trials(sidekit, models, tests):
    trials = sidekit.Ndx()
    trials.modelset, trials.segset = models, tests
    trials.trialmask = np.ones((len(models), len(tests)), bool)
    return trials


def gmm_scores(frames, ends, adapted, weights, means, variances, repeats):
    sidekit, tests = _sidekit(), np.split(frames, ends)
    ubm, models = sidekit.Mixture(), _served(sidekit, adapted, "m")
    ubm.w, ubm.mu, ubm.invcov = weights, means, 1 / variances.astype(float)
    ubm._compute_all()  # its determinants overflow float32
    ubm.invcov, ubm.A = np.float32(ubm.invcov), np.float32(ubm.A)
    server = sidekit.FeaturesServer()
    server.load = lambda number: (tests[number], None)
    trials = _all_trials(sidekit, models.modelset, np.arange(len(tests)))
    scores = np.zeros(trials.trialmask.shape)
    score = sys.modules["sidekit.gmm_scoring"].gmm_scoring_singleThread
    return fastest(lambda: score(ubm, models, trials, server, scores), repeats)[0], scores.T


def plda_scores(enrolled, tests, **model):
    sidekit = _sidekit()
    sides = _served(sidekit, enrolled, "m"), _served(sidekit, tests, "t")
    trials, score = _all_trials(sidekit, *(s.segset for s in sides)), sidekit.fast_PLDA_scoring
    return fastest(lambda: score(*sides, trials, **model, check_missing=False).scoremat)


def figures(scores, labels):
    from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr

    return fastest(lambda: scoreslabels_2_eer_cllr_mincllr(scores, labels.astype(int)))


def _degraded(degrade, speech, ends, snrs):
    waveforms = np.split(speech, ends)
    seconds, heard = fastest(lambda: [degrade(w, snr) for snr in snrs for w in waveforms], 2)
    return seconds, np.concatenate(heard)


def audiomentations(folder, rate, rt60, **given):
    """With no `rt60`, the rooms are those in the folder."""
    import audiomentations as am

    room = am.ApplyImpulseResponse(f"{folder}/rooms", p=1)
    if rt60:
        room = am.RoomSimulator(
            min_target_rt60=rt60, max_target_rt60=rt60, calculation_mode="rt60", p=1,
            min_mic_distance=2, max_mic_distance=2, leave_length_unchanged=True,
        )  # fmt: skip
    noise, codec = am.AddBackgroundNoise(f"{folder}/noise", p=1), am.Mp3Compression(32, 32, p=1)

    def degrade(waveform, snr):
        noise.min_snr_db = noise.max_snr_db = snr
        return codec(noise(room(waveform, int(rate)), int(rate)), int(rate))

    return _degraded(degrade, **given)


def lhotse(folder, rate, rt60, **given):
    """Its transforms on arrays, which is faster than its cuts."""
    import soundfile
    import torch
    from lhotse import Recording
    from lhotse.audio.mixer import AudioMixer
    from lhotse.augmentation import Compress, ReverbWithImpulseResponse
    from lhotse.augmentation.utils import FastRandomRIRGenerator

    torch.set_num_threads(1)
    rate, random = int(rate), np.random.default_rng(0)
    rooms = [
        ReverbWithImpulseResponse(Recording.from_file(file))
        for file in Path(str(folder), "rooms").iterdir()
    ]
    if rt60:
        simulator = FastRandomRIRGenerator(rate, max_T60=float(rt60))
        rooms = [ReverbWithImpulseResponse(rir_generator=simulator)]
    noise = soundfile.read(f"{folder}/noise/noise.wav", dtype="float32")[0]
    codec = Compress("mp3", 0.5)

    def degrade(waveform, snr):
        mixer = AudioMixer(random.choice(rooms)(waveform[None], rate), rate)
        start = random.integers(len(noise) - len(waveform))
        mixer.add_to_mix(noise[None, start : start + len(waveform)], snr)
        return codec(mixer.mixed_mono_audio, rate)[0, : len(waveform)]

    return _degraded(degrade, **given)


def pystoi(clean, heard, ends, rate):
    import pystoi

    references = np.split(clean, ends)
    pairs = [pair for each in heard for pair in zip(references, np.split(each, ends), strict=True)]
    return fastest(lambda: [pystoi.stoi(*pair, int(rate)) for pair in pairs], 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seconds, result = globals()[sys.argv[1]](**np.load(f"{sys.argv[2]}/in.npz"))
    np.savez(f"{sys.argv[2]}/out.npz", seconds=seconds, result=result)
