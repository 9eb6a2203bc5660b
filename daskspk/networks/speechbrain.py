"""SpeechBrain's speaker encoders and enhancers."""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.networks.library import Description, Forward, Library, inference, refuse_code

HYPERPARAMETERS = "hyperparams.yaml"
WINDOW = 60.0
ENHANCER_WINDOW = 15.0

# The file can call any function, so only the tags that build a network's layers are let through.
_LAYERS = "ECAPA_TDNN|Xvector|ResNet|MetricGAN|MetricGAN_U|EnhanceResnet|dual_path|conv_tasnet"
SAFE_TAG = re.compile(
    rf"""
    !(ref|copy|tuple) | tag:yaml\.org,2002:(str|int|float|bool|null)
    | !(new|name):(
        torch\.nn
        | speechbrain\.(lobes\.features|lobes\.models\.({_LAYERS})|nnet\.\w+|processing\.features)
      )\.[A-Z]\w*
    | !new:speechbrain\.(
        utils\.parameter_transfer\.Pretrainer
        | dataio\.(encoder\.CategoricalEncoder|preprocess\.AudioNormalizer)
      )
    | !name:(
        torch\.(hann|hamming|blackman)_window
        | speechbrain\.processing\.(features\.spectral_magnitude|signal_processing\.resynthesize)
      )
    """,
    re.VERBOSE,
)


class SpeechBrain(Library):
    extra, packages = "speechbrain", ("speechbrain", "torch")

    def needed(self, network: Description, names: Sequence[str]) -> list[str]:
        if HYPERPARAMETERS not in names:
            raise DaskspkError(f"it has no {HYPERPARAMETERS}, so is no SpeechBrain model")
        endings = (".yaml", ".ckpt", ".txt", *[".py"] * network.trust_code)
        return [name for name in names if name.endswith(endings) and "/" not in name]

    def settings(self, network: Description, folder: Path) -> dict[str, Any]:
        from ruamel.yaml import YAML

        events = list(YAML().parse((folder / HYPERPARAMETERS).read_text("utf-8")))
        for tag in filter(None, (getattr(event, "tag", None) for event in events)):
            if not SAFE_TAG.fullmatch(str(tag)):
                refuse_code(network, f"{HYPERPARAMETERS} has {tag}")
        words = [str(getattr(event, "value", "")) for event in events]
        rates = [int(b) for a, b in pairwise(words) if a == "sample_rate" and b.isdigit()]
        usual = WINDOW if "embedding_model" in words else ENHANCER_WINDOW
        return {"sample_rate": rates[0] if rates else 16_000, "window": network.window or usual}

    def embedder(self, network: Description, folder: Path, *, gpu: bool) -> Forward:
        import torch
        from speechbrain.inference.classifiers import EncoderClassifier

        parts = _parts(network, folder)
        if "embedding_model" not in parts["modules"]:
            raise DaskspkError("it has no embedding_model, so is no speaker encoder")
        model = _built(EncoderClassifier, parts, gpu=gpu)

        def forward(batch: Array) -> Array:
            with inference():
                vectors: Array = model.encode_batch(torch.tensor(batch)).flatten(1).cpu().numpy()
                return vectors

        return forward

    def enhancer(self, network: Description, folder: Path, *, gpu: bool) -> Forward:
        import torch
        from speechbrain.inference.enhancement import SpectralMaskEnhancement, WaveformEnhancement
        from speechbrain.inference.separation import SepformerSeparation

        parts = _parts(network, folder)
        if separates := "masknet" in parts["modules"] and parts.get("num_spks") == 1:
            model = _built(SepformerSeparation, parts, gpu=gpu)
        elif "enhance_model" in parts["modules"]:
            kind = SpectralMaskEnhancement if "resynth" in parts else WaveformEnhancement
            model = _built(kind, parts, gpu=gpu)
        else:
            raise DaskspkError("it has no enhance_model, and is no SepFormer with one output")

        def forward(batch: Array) -> Array:
            with inference():
                noisy = torch.tensor(batch)
                if separates:
                    enhanced = model.separate_batch(noisy)
                else:
                    enhanced = model.enhance_batch(noisy, lengths=torch.ones(len(batch)))
                waveforms: Array = enhanced.flatten(1).cpu().numpy()
                return waveforms

        return forward


def _parts(network: Description, folder: Path) -> dict[str, Any]:
    """What the file builds, with its weights.

    `from_hparams` would fetch those from wherever the file points, at no fixed revision.
    """
    from hyperpyyaml import load_hyperpyyaml

    with ExitStack() as stack:
        if network.trust_code:
            sys.path.append(str(folder))
            stack.callback(sys.path.remove, str(folder))
        parts: dict[str, Any] = load_hyperpyyaml(
            stack.enter_context((folder / HYPERPARAMETERS).open(encoding="utf-8"))
        )
    if not {"pretrainer", "modules"} <= parts.keys():
        raise DaskspkError(f"its {HYPERPARAMETERS} is not for inference: it has no pretrainer")
    pretrainer = parts["pretrainer"]
    for name in filter(pretrainer.is_loadable, pretrainer.loadables):
        file = folder / Path(pretrainer.paths.get(name, f"{name}.ckpt")).name
        if not file.is_file():
            raise DaskspkError(f"it lacks the file {file.name}")
        pretrainer.paths[name] = str(file)
        pretrainer.is_local.append(name)
    pretrainer.load_collected()
    return parts


def _built(kind: Any, parts: dict[str, Any], *, gpu: bool) -> Any:
    return kind(parts["modules"], parts, run_opts={"device": "cuda:0" if gpu else "cpu"})
