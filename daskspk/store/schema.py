"""Every array that the store may hold, with its dimensions and type."""

from typing import NamedTuple


class Variable(NamedTuple):
    dims: tuple[str, ...]
    dtype: str
    meaning: str
    chunk_bytes: int = 2**23


def _variable(dims: str, dtype: str, meaning: str) -> Variable:
    return Variable(tuple(dims.split()), dtype, meaning)


SCHEMA = {
    # Small chunks, because a batch picks a few utterances out of many.
    "samples": Variable(("sample",), "float32", "decoded waveforms, end to end", 2**20),
    "noise_file": _variable("utterance", "int32", "which file of the noise; -1 if generated"),
    "noise_offset": _variable("utterance", "int64", "the first sample of that file used"),
    "noise_gain": _variable("utterance", "float64", "the factor on the noise"),
    "lengths": _variable("utterance", "int64", "how many rows each utterance has"),
    "frames": _variable("frame feature", "float32", "features of speech frames, end to end"),
    "weights": _variable("component", "float32", "mixture weights"),
    "means": _variable("component feature", "float32", "mixture means"),
    "variances": _variable("component feature", "float32", "mixture variances"),
    "covariances": _variable("component feature other", "float32", "full mixture covariances"),
    "zeroth_order": _variable("utterance component", "float32", "occupancies"),
    "first_order": _variable("utterance component feature", "float32", "centred, whitened sums"),
    "shifts": _variable("model component feature", "float32", "MAP shifts of the means"),
    "loadings": _variable("component feature factor", "float32", "the total variability matrix"),
    "vectors": _variable("utterance factor", "float32", "i-vectors, embeddings or histograms"),
    "gram": _variable("utterance other", "float32", "products of the vectors"),
    "centre": _variable("factor", "float64", "the mean that LDA or PLDA removes"),
    "directions": _variable("direction factor", "float64", "the LDA or PLDA projection"),
    "between": _variable("direction", "float64", "between-speaker variances"),
    "forms": _variable("model term", "float32", "the coefficients of models' scores"),
    "atoms": _variable("atom feature", "float32", "the background dictionary, at speech level"),
    "speaker_atoms": _variable("model atom feature", "float32", "the speakers' dictionaries"),
    "exemplars": _variable("model example band", "float32", "spectra of speech, then of its noise"),
    "cohort": _variable("item moment", "float64", "mean and deviation of impostor scores"),
    "scores": _variable("trial", "float32", "higher means the same speaker"),
    "quality": _variable("utterance measure", "float32", "estimated SNR, length and voicing"),
    "fusion": _variable("term", "float64", "weights of a calibration or fusion, then its offset"),
    "draws": _variable("figure draw", "float32", "figures under each draw of the bootstrap"),
    "speaker_weights": _variable("speaker draw", "float32", "the bootstrap's weights"),
    "trial_test": _variable("trial", "int32", "each trial's test"),
    "trial_model": _variable("trial", "int32", "each trial's model"),
    "is_target": _variable("trial", "bool", "whether the two share a speaker"),
    "test_speaker": _variable("test", "int32", "each test's speaker"),
    "model_speaker": _variable("model", "int32", "each model's speaker"),
}
