"""The built-in systems: their settings, and those that their papers print."""

from typing import Any, NamedTuple

type Settings = dict[str, Any]


class Recipe(NamedTuple):
    summary: str
    settings: Settings
    printed: Settings
    identifying: Settings | None = None  # what differs in identification

    def settings_in(self, task: str) -> Settings:
        return self.settings | (self.identifying or {} if task == "identification" else {})


_HE = {
    "sample_rate": 8000,
    "spectrum.window": 0.02,
    "spectrum.hop": 0.01,
    "spectrum.fft": 512,
    "multi_condition": False,
}
_MFCC = {"mfcc.cepstra": 13, "mfcc.deltas": 2}
_HE_GMM = _HE | _MFCC | {"mfcc.normalise": "cmvn", "ubm.components": 1024, "norm.kind": "none"}
_HE_SPARSE = _HE | {
    "patch.bands": 0,
    "patch.exponent": 1.0,
    "patch.context": 1,
    "background_dictionary.atoms": 512,
    "background_dictionary.frames": 10**9,
    "dictionary.speaker_atoms": 64,
    "dictionary.prune": "printed",
    "dictionary.refits": 0,
    "lasso.penalty": 0.01,
    "norm.kind": "none",
}
_HE_NOISE = {
    "noise_dictionary.atoms": 64,
    "noise_dictionary.quiet": 1.0,
    "noise_dictionary.start": "empty",
    "noise_dictionary.rounds": 10,
    "noise_dictionary.threshold": 7.0,
    "noise_dictionary.mix": False,
}
_WANG = _MFCC | {
    "ubm.components": 512,
    "ivector.rank": 400,
    "scoring": "plda",
    "multi_condition": True,
    "norm.kind": "none",
}


def _he(summary: str, back_end: str, enhancer: str = "none", own: Settings | None = None) -> Recipe:
    settings = {"back_end": back_end, "enhancer": enhancer} | (own or {})
    return Recipe(f"{summary} (He et al.)", settings, _HE_GMM)


def _wang(
    summary: str, enhancer: str, own: Settings | None = None, printed: Settings | None = None
) -> Recipe:
    settings = {"back_end": "ivector", "enhancer": enhancer} | (own or {})
    return Recipe(f"{summary} (Wang et al.)", settings, _WANG | (printed or {}))


def _network(summary: str, library: str, model: str) -> Recipe:
    return Recipe(
        summary, {"back_end": "embedding", "embedder": {"library": library, "model": model}}, {}
    )


def _fusion(summary: str, both: tuple[str, ...], verifying: tuple[str, ...] = ()) -> Recipe:
    """`sparse-b` codes a test once in identification, but once for each trial in verification."""
    settings = {"back_end": "fusion", "members": (*both, *verifying), "fusion.leave_out": True}
    return Recipe(summary, settings, {}, {"members": (*both, "sparse-b")})


_ROBUST = "gmm-vts", "exemplar", "pitch", "mmse-tvs", "mmse-plain"
_WHISPER = {
    "back_end": "embedding",
    "embedder": {
        "library": "transformers",
        "model": "openai/whisper-tiny",
        "layers": [1, 2],
        "pad": False,
    },
    "lda.dimensions": 768,
}
RECIPES = {
    "gmm-ubm": _he("MAP-adapted Gaussian mixtures", "gmm-ubm"),
    "gmm-svm": _he("linear SVMs on mean supervectors", "gmm-svm"),
    "pwf": _he("perceptual Wiener filter, then GMM-UBM", "gmm-ubm", "pwf"),
    "nne": _he("non-stationary noise estimation, then GMM-UBM", "gmm-ubm", "nne"),
    "sparse-a": Recipe(
        "sparse coding over speakers' dictionaries (He et al.)",
        {"back_end": "sparse", "noise_dictionary.atoms": 0},
        _HE_SPARSE,
    ),
    "sparse-b": Recipe(
        "the same, with a noise dictionary for each test (He et al.)",
        {"back_end": "sparse"},
        _HE_SPARSE | _HE_NOISE,
    ),
    "multi-condition": _wang("i-vectors and GPLDA, trained in noise", "none"),
    "ss-tvs": _wang("spectral subtraction, then i-vectors", "ss"),
    "wiener-tvs": _wang("Wiener filter, then i-vectors", "wiener"),
    "nmf-tvs": _wang(
        "non-negative matrix factorisation, then i-vectors", "nmf", {"mfcc.floor": 10.0}
    ),
    "mmse-tvs": _wang("MMSE spectral amplitude, then i-vectors", "mmse"),
    "lrr-tvs": _wang("low-rank representation, then i-vectors", "lrr"),
    "rpca-tvs": _wang(
        "robust PCA, then i-vectors", "rpca", printed={"rpca.penalty": 0.018, "rpca.block": 1800.0}
    ),
    "gmm-vts": Recipe(
        "GMM-UBM, moved into each utterance's own noise",
        {"back_end": "gmm-ubm", "compensation": "vts", "norm.kind": "at"},
        {},
    ),
    "exemplar": Recipe(
        "nearest examples of each voice, with the test's noise added", {"back_end": "exemplar"}, {}
    ),
    "pitch": Recipe("overlap of pitch histograms", {"back_end": "pitch"}, {}),
    "mmse-plain": Recipe(
        "mmse-tvs with no cepstral normalisation",
        {"back_end": "ivector", "enhancer": "mmse", "mfcc.normalise": "none"},
        {},
    ),
    "robust": _fusion("a calibrated fusion of the four above, mmse-tvs and sparse-b", _ROBUST),
}
# These train a network, and so need PyTorch.
NEURAL = {
    "x-vector": Recipe(
        "a small network, trained on the background",
        {"back_end": "x-vector", "norm.kind": "as"},
        {},
    ),
    "robust-neural": _fusion(
        "the members of robust, fused with x-vector and whisper-plda",
        ("x-vector", *_ROBUST),
        ("whisper-plda",),
    ),
}
# Pretrained networks, which need an extra and a download.
NETWORKS = {
    "ecapa": _network(
        "SpeechBrain's ECAPA-TDNN", "speechbrain", "speechbrain/spkrec-ecapa-voxceleb"
    ),
    "speechbrain-resnet": _network(
        "SpeechBrain's ResNet", "speechbrain", "speechbrain/spkrec-resnet-voxceleb"
    ),
    "speechbrain-xvector": _network(
        "SpeechBrain's x-vector TDNN", "speechbrain", "speechbrain/spkrec-xvect-voxceleb"
    ),
    "resnet34": _network(
        "WeSpeaker's ResNet34", "wespeaker", "Wespeaker/wespeaker-voxceleb-resnet34-LM"
    ),
    "resnet293": _network(
        "WeSpeaker's ResNet293", "wespeaker", "Wespeaker/wespeaker-voxceleb-resnet293-LM"
    ),
    "campplus": _network(
        "WeSpeaker's CAM++", "wespeaker", "Wespeaker/wespeaker-voxceleb-campplus-LM"
    ),
    "wavlm": _network(
        "WavLM Base+ with an x-vector head", "transformers", "microsoft/wavlm-base-plus-sv"
    ),
    "whisper": Recipe(
        "the early layers of Whisper tiny, pooled, with LDA trained on the background", _WHISPER, {}
    ),
    "whisper-plda": Recipe(
        "the same after MMSE, with PLDA trained in noise",
        _WHISPER
        | {"enhancer": "mmse", "multi_condition": True, "scoring": "plda", "norm.kind": "as"},
        {},
    ),
}
BUILT_IN = RECIPES | NEURAL | NETWORKS
