"""What each stage costs, from the sizes that flow through the graph.

Times are seconds of one core of the machine that the constants were fitted on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from daskspk.graph.node import Node

SPEECH_FRAMES = 62  # a second, once silence is dropped
FLOPS = 1.2e11
# For each second of audio.
LISTENING = 1.6e-4
USERS_CODE = 1e-2  # a guess
# The inputs whose audio, utterances and models a task works through.
DATA = ("features", "statistics", "vectors", "patches", "sample", "parts", "scores", "cells")


@dataclass
class Size:
    audio: float = 0  # seconds
    utterances: float = 0
    models: float = 0
    # What follows is handed down unchanged.
    longest: float = 0  # seconds
    rate: float = 0
    width: float = 0
    components: float = 0
    rank: float = 0
    atoms: float = 0
    speaker_atoms: float = 0

    @property
    def frames(self) -> float:
        return self.audio * SPEECH_FRAMES

    @property
    def supervector(self) -> float:
        return self.components * self.width

    @property
    def products(self) -> float:
        """The entries of total variability's largest array."""
        return self.components * self.rank**2 / 2


class Cost(NamedTuple):
    seconds: float = 0.0
    output: float = 0.0  # float32 values
    working: float = 0.0  # the same, beside inputs and output


def size_of(node: Node, sizes: Mapping[str, Size]) -> Size:
    size, params = Size(), node.params
    for name, keys in node.input_keys().items():
        for parent in (sizes[key] for key in ([keys] if isinstance(keys, str) else keys)):
            for field in (
                "longest",
                "rate",
                "width",
                "components",
                "rank",
                "atoms",
                "speaker_atoms",
            ):
                setattr(size, field, max(getattr(size, field), getattr(parent, field)))
            if name in DATA:
                size.audio += parent.audio
                size.utterances += parent.utterances
            if name in ("models", "parts"):
                size.models += parent.models
            elif name in DATA:
                size.models = max(size.models, parent.models)
    if batch := params["audio"].batch if "audio" in params else params.get("batch"):
        lengths = [clip.samples / batch.rate for clip in batch.clips]
        size.audio, size.utterances = sum(lengths) * params.get("share", 1), len(lengths)
        size.longest, size.rate = max(lengths), batch.rate
    if view := params.get("view"):
        size.width = (
            view.shape.bands or params["audio"].spectrum.fft // 2 + 1
        ) * view.shape.context
    if "mfcc" in params:
        size.width = params["mfcc"].width
    if "bands" in params:
        size.width = 2 * params["bands"]
    if node.stage.name == "enrol_exemplars":
        size.width = params["params"].bands
    if "shape" in params:
        size.components, size.width, size.rank = params["shape"]
    if "rows" in params:
        size.utterances = sum(stop - start for start, stop in params["rows"])
    if "owners" in params:
        size.models = params["owners"][-1] + 1
    if "count" in params:
        size.audio = min(size.audio, params["count"] / SPEECH_FRAMES)
    if node.stage.name == "speaker_dictionary":
        size.models, size.speaker_atoms = 1, params["params"].speaker_atoms
    size.rank = size.rank or 256 * (node.stage.name == "embeddings")
    size.components = params.get("components", size.components)
    size.atoms = params.get("size", size.atoms)
    return size


def cost_of(node: Node, size: Size) -> Cost:
    cost = _COSTS[node.stage.name](size, node.params) if node.stage.name in _COSTS else Cost()
    if not node.params.keys() & {"batch", "audio"}:
        return cost
    enhancer = node.params["audio"].enhancer if "audio" in node.params else None
    each = LISTENING + (enhancer.seconds_per_second if enhancer else 0)
    audio = size.audio / node.params.get("share", 1)
    return Cost(
        cost.seconds + audio * (each * (1 + size.rate / 8000) / 2 + USERS_CODE * bool(node.code)),
        cost.output,
        cost.working + size.longest * (8 * size.rate + 100 * 257 * 6),
    )


def _mixture_pass(s: Size) -> float:
    return s.frames * s.components * (8 * s.width + 150) / FLOPS


def _full_pass(s: Size) -> float:
    return s.frames * s.supervector * (2 * s.width + 50) / FLOPS


def _exemplar_scores(s: Size, p: Mapping[str, Any]) -> Cost:
    entries = (_trials(s, p) / s.utterances + p["params"].cohort) * p["params"].size * s.width
    return Cost(entries * (s.utterances * 3e-9 + 1.5 * s.frames / FLOPS), _trials(s, p))


def _ivectors(s: Size, passes: int) -> float:
    each = 2 * s.products + 2 * s.supervector * s.rank + s.rank**3
    return passes * s.utterances * (each / FLOPS + 1e-5)


def _sparse_scores(s: Size, p: Mapping[str, Any]) -> Cost:
    entries = (s.models * s.speaker_atoms + s.atoms) * s.width
    coding = s.frames * (4.5e-11 * entries + 1e-5) * (0.1 / p["penalty"]) ** 0.65
    noise = s.utterances * entries * 6e-9 + 0.3 * coding * p["noise"].rounds if p["noise"] else 0
    working = 8 * entries + 700 * entries / s.width
    return Cost(coding + noise, s.utterances * s.models, working)


def _sparse_verification(s: Size, p: Mapping[str, Any]) -> Cost:
    entries, models = (s.speaker_atoms + s.atoms) * s.width, _trials(s, p) / s.utterances
    each = (4.5e-11 * entries + 4e-6) * (0.1 / p["penalty"]) ** 0.65
    held = min(s.models * s.speaker_atoms * s.width, 2**24)
    return Cost(s.frames / 2 * (models + 2) * each, _trials(s, p), 6 * held + 700 * s.atoms)


def _trials(s: Size, p: Mapping[str, Any]) -> float:
    return len(p["pairs"].tests) if p.get("pairs") else s.utterances * s.models


_COSTS: dict[str, Callable[[Size, Mapping[str, Any]], Cost]] = {
    "mfccs": lambda s, p: Cost(0, s.frames * s.width),
    "sample_patches": lambda s, p: Cost(0, s.frames * s.width),
    "sample_frames": lambda s, p: Cost(0, s.frames * s.width),
    "enhanced_audio": lambda s, p: Cost(0, s.audio * s.rate),
    "embeddings": lambda s, p: Cost(0, s.utterances * s.rank),
    "start_ubm": lambda s, p: Cost(10 * _mixture_pass(s), 2 * s.supervector),
    "accumulate_ubm": lambda s, p: Cost(_mixture_pass(s), 4 * s.supervector),
    "estimate_ubm": lambda s, p: Cost(0, 2 * s.supervector),
    "statistics": lambda s, p: Cost(_mixture_pass(s), s.utterances * s.supervector),
    "adapt_models": lambda s, p: Cost(0, s.models * s.supervector),
    "score_mixtures": lambda s, p: Cost(
        _mixture_pass(s) + _trials(s, p) * s.frames / s.utterances * p["top"] * s.width * 1.5e-10,
        _trials(s, p),
    ),
    "svm_impostors": lambda s, p: Cost(
        s.utterances**2 * s.supervector / FLOPS, s.utterances * (s.supervector + s.utterances)
    ),
    "train_machines": lambda s, p: Cost(
        p["barred"].size * 2e-5, s.models * s.supervector, p["barred"].shape[1] * s.supervector * 2
    ),
    "score_machines": lambda s, p: Cost(s.utterances * s.supervector * 5e-9, _trials(s, p)),
    "start_variability": lambda s, p: Cost(0, s.supervector * s.rank),
    "accumulate_variability": lambda s, p: Cost(
        _ivectors(s, 2) + s.products * 5e-9,
        s.products + s.supervector * s.rank,
        s.products + 128 * s.rank**2 + 1000 * s.supervector,
    ),
    "ivectors": lambda s, p: Cost(
        _ivectors(s, 1), s.utterances * s.rank, s.products + 128 * s.rank**2
    ),
    "score_vectors": lambda s, p: Cost(0, _trials(s, p)),
    "accumulate_dictionary": lambda s, p: Cost(s.frames * s.atoms * s.width * 4 / FLOPS),
    "speaker_dictionary": lambda s, p: Cost(
        s.frames * s.atoms * s.width * 60 / FLOPS, s.speaker_atoms * s.width
    ),
    "score_sparse": _sparse_scores,
    "verify_sparse": _sparse_verification,
    "band_features": lambda s, p: Cost(0, s.frames * s.width / 3),
    "accumulate_covariances": lambda s, p: Cost(_full_pass(s) / 2, 2 * s.supervector * s.width),
    "compensated_statistics": lambda s, p: Cost(
        _full_pass(s) + s.utterances * s.supervector * s.width * 1.5e-8,
        s.utterances * s.supervector,
    ),
    "score_compensated": lambda s, p: Cost(0, _trials(s, p)),
    "enrol_exemplars": lambda s, p: Cost(0, s.models * p["params"].size * s.width),
    "score_exemplars": _exemplar_scores,
    "pitch_histograms": lambda s, p: Cost(s.audio * LISTENING, s.utterances * 128),
    "score_pitch": lambda s, p: Cost(0, _trials(s, p)),
    "cell": lambda s, p: Cost(3e-3 + 1.5e-7 * (n := s.utterances * s.models), n, 0),
    "pool": lambda s, p: Cost(1.5e-7 * s.utterances * s.models),
}
