"""Models of `transformers`: x-vector heads, and any speech encoder pooled over some layers."""

import json
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import filter as matching
from functools import partial
from pathlib import Path
from typing import Any

from daskspk.arrays import Array
from daskspk.errors import DaskspkError, some
from daskspk.networks.library import Description, Forward, Library, inference, refuse_code
from daskspk.networks.whisper import whisper_states

EXTRACTORS = "preprocessor_config.json", "processor_config.json"
DEPTHS = "encoder_layers", "encoder_num_hidden_layers", "num_hidden_layers"
WINDOW = 30.0  # seconds: all that Whisper takes, and attention's memory grows as the square


class Transformers(Library):
    extra, packages = "neural", ("transformers", "torch")

    def needed(self, network: Description, names: Sequence[str]) -> list[str]:
        # PyTorch reads the older format with a loader that builds nothing but tensors.
        weights = matching(names, "model*.safetensors*") or matching(names, "pytorch_model*.bin*")
        weights = [name for name in weights if not re.search(r"\.(fp|bf)\d", name)]
        extractors = [name for name in EXTRACTORS if name in names]
        if not (weights and extractors and "config.json" in names):
            raise DaskspkError(
                f"it needs config.json, {EXTRACTORS[0]} and model.safetensors; save both the model "
                "and its feature extractor with save_pretrained"
            )
        return ["config.json", *extractors, *weights, *matching(names, "*.py") * network.trust_code]

    def settings(self, network: Description, folder: Path) -> dict[str, Any]:
        config = _read(folder / "config.json")
        extractor = _read(next(folder / name for name in EXTRACTORS if (folder / name).is_file()))
        extractor = extractor.get("feature_extractor", extractor)
        if "auto_map" in config | extractor:
            refuse_code(network, "its configuration has an auto_map")
        if re.search(r'_implementation\w*": [^,]*/', json.dumps(config)):
            refuse_code(network, "its configuration names a kernel on the hub")
        if "sampling_rate" not in extractor:
            raise DaskspkError("it is no model of speech: its feature extractor has no sample rate")
        found = {"sample_rate": extractor["sampling_rate"], "window": network.window or WINDOW}
        if config.get("model_type") == "whisper":
            found |= {"pad": network.pad is not False, "window": min(found["window"], WINDOW)}
        has_head = any(name.endswith("ForXVector") for name in config.get("architectures") or ())
        if has_head and not network.layers:
            return found
        depth = _depth(config)
        # The early layers tell speakers apart best; later ones are trained to ignore them.
        layers = network.layers or tuple(range(1, min(max(depth // 4, 2), depth) + 1))
        if max(layers) > depth:
            raise DaskspkError(f"its layers are 0 to {depth}, and {max(layers)} is not among them")
        return found | {"layers": layers}

    def embedder(self, network: Description, folder: Path, *, gpu: bool) -> Forward:
        import torch
        import transformers

        kind = transformers.AutoModel if network.layers else transformers.AutoModelForAudioXVector
        options = {"local_files_only": True, "trust_remote_code": network.trust_code}
        with _quiet():
            extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **options)
            model, report = kind.from_pretrained(
                folder, dtype=torch.float32, weights_only=True, output_loading_info=True, **options
            )
        # The library would fill them with random numbers. These are used only in training.
        unused = re.compile(r"masked_spec_embed|^(decoder|objective|classifier)\.")
        if missing := sorted(key for key in report["missing_keys"] if not unused.search(key)):
            raise DaskspkError(f"its files lack the weights {some(missing, 3)}")
        depth = _depth(model.config.to_dict()) if network.layers else 0
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        model = model.eval().to("cuda" if gpu else "cpu")
        if not network.layers:
            return partial(_x_vectors, model, extractor)
        if network.pad is not None:
            states = partial(whisper_states, model, extractor, max(network.layers), network.pad)
        else:
            states = partial(_hidden_states, model, extractor, max(network.layers), depth)

        def pooled(batch: Array) -> Array:
            with inference():
                found = states(batch)
                frames = torch.stack([found[layer] for layer in network.layers or ()])
                mean = frames.mean(dim=2, keepdim=True)
                deviation = (frames - mean).square_().mean(dim=2).sqrt()
                vectors: Array = torch.cat([mean[:, :, 0], deviation], 2).mean(dim=0).cpu().numpy()
                return vectors

        return pooled


def _inputs(model: Any, extractor: Any, batch: Array) -> dict[str, Any]:
    found = extractor(list(batch), sampling_rate=extractor.sampling_rate, return_tensors="pt")
    # A mask that hides nothing only slows attention down.
    wanted = (name for name in found if name != "attention_mask" or not found[name].all())
    return {name: found[name].to(model.device) for name in wanted}


def _x_vectors(model: Any, extractor: Any, batch: Array) -> Array:
    with inference(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "std.*degrees of freedom")  # too short; it gives NaN
        vectors: Array = model(**_inputs(model, extractor, batch)).embeddings.cpu().numpy()
        return vectors


class _EnoughLayersError(Exception):
    """Ends a forward pass early."""


def _hidden_states(model: Any, extractor: Any, last: int, depth: int, batch: Array) -> list[Any]:
    """The library's `hidden_states` up to the `last`, without running any layer after it."""
    import torch

    inputs, states = _inputs(model, extractor, batch), []
    stacks = [
        each
        for name, each in model.named_modules()
        if isinstance(each, torch.nn.ModuleList) and name.rpartition(".")[2] in ("layers", "layer")
    ]
    if last == depth or [len(stack) for stack in stacks] != [depth]:
        return list(model(**inputs, output_hidden_states=True).hidden_states)

    def note(_: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        states.append(arguments[0] if arguments else named["hidden_states"])
        if len(states) > last:
            raise _EnoughLayersError

    with ExitStack() as hooks, suppress(_EnoughLayersError):
        for layer in stacks[0]:
            hooks.enter_context(layer.register_forward_pre_hook(note, with_kwargs=True))
        model(**inputs)
    return states


def _depth(config: dict[str, Any]) -> int:
    own = config.get("encoder_config") or config
    if not (depths := [own[key] for key in DEPTHS if key in own]):
        raise DaskspkError("its config.json does not say how many layers its encoder has")
    return int(depths[0])


def _read(file: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(file.read_bytes())
    return content


@contextmanager
def _quiet() -> Iterator[None]:
    """Each worker would print a progress bar, and a table of the weights that it does not need."""
    from transformers.utils import logging as their

    with ExitStack() as stack:
        stack.callback(their.set_verbosity, their.get_verbosity())
        if their.is_progress_bar_enabled():
            stack.callback(their.enable_progress_bar)
        their.set_verbosity(logging.ERROR)
        their.disable_progress_bar()
        yield
