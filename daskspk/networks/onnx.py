"""ONNX models: exports of WeSpeaker, 3D-Speaker and NeMo, and models that take the waveform."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskspk.arrays import Array
from daskspk.errors import DaskspkError, some
from daskspk.networks import front_ends
from daskspk.networks.gpus import gpu_count
from daskspk.networks.library import Description, Forward, Library

WINDOW = 60.0
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# The first input and the last output, as each toolkit's export script names them.
SIGNATURES = {
    ("feats", "embs"): "wespeaker",
    ("feature", "embedding"): "3d-speaker",
    ("audio_signal", "embs"): "nemo",
}
NEMO_MULTIPLE = 16  # it pads its frames to a multiple of this


class Onnx(Library):
    extra, packages = "onnx", ("onnxruntime", "kaldi_native_fbank")
    memory = 5e7

    def needed(self, network: Description, names: Sequence[str]) -> list[str]:
        chosen = _file(network, names)
        return [name for name in names if name.startswith(chosen)]

    def settings(self, network: Description, folder: Path) -> dict[str, Any]:
        file = _file(network, [f.relative_to(folder).as_posix() for f in folder.rglob("*.onnx")])
        model = session(folder / file, [CPU], optimised=False)
        about, first = model.get_modelmeta().custom_metadata_map, model.get_inputs()[0]
        made_by = about.get("framework")
        if made_by not in SIGNATURES.values():
            made_by = None
        if made_by and network.library not in ("onnx", made_by):
            raise DaskspkError(f'it says that it comes from {made_by}; set library = "{made_by}"')
        library = str(network.library)
        if library == "onnx":
            library = made_by or SIGNATURES.get((first.name, model.get_outputs()[-1].name), "onnx")
        takes_features = len(first.shape) == 3 and first.shape[1] != 1
        if takes_features and library == "onnx":
            raise DaskspkError(
                'it takes features, and does not say which; set library to "wespeaker", '
                '"3d-speaker" or "nemo"'
            )
        if not takes_features and library != "onnx":
            raise DaskspkError('it takes the waveform; set library = "onnx"')
        rate = int(about.get("sample_rate") or network.sample_rate or 16_000)
        window = network.window or WINDOW
        return {"library": library, "file": file, "sample_rate": rate, "window": window}

    def embedder(self, network: Description, folder: Path, *, gpu: bool) -> Forward:
        model = session(folder / str(network.file), [CUDA, CPU] if gpu else [CPU])
        outputs = [output.name for output in model.get_outputs()]
        # NeMo's first output is the logits of its training speakers.
        output = next((name for name in outputs if name.startswith("emb")), outputs[0])
        names, inputs = [each.name for each in model.get_inputs()], _front_end(network, model)

        # One at a time, since many exports fix the batch's size.
        def forward(batch: Array) -> Array:
            feeds = (dict(zip(names, inputs(waveform), strict=False)) for waveform in batch)
            return np.array([_one_row(model.run([output], feed)[0]) for feed in feeds])

        return forward

    enhancer = embedder

    def sees_gpu(self) -> bool:
        import onnxruntime

        return CUDA in onnxruntime.get_available_providers() and gpu_count() > 0


def session(file: Path | str, providers: Sequence[str], *, optimised: bool = True) -> Any:
    """On one thread: Dask supplies the parallelism."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need no printing
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(file), options, providers=list(providers))


def _file(network: Description, names: Sequence[str]) -> str:
    models = [name for name in names if name.endswith(".onnx")]
    wanted = network.file or Path(network.model).name
    if wanted in models:
        return wanted
    if len(models) == 1 and not network.file:
        return models[0]
    if not models:
        raise DaskspkError("it has no .onnx file")
    raise DaskspkError(f"set file to one of {some(models)}")


def _front_end(network: Description, model: Any) -> Callable[[Array], list[Array]]:
    """From a waveform to the model's inputs: its features, then their length if it wants that."""
    shape, rate = model.get_inputs()[0].shape, network.sample_rate or 0
    if network.library == "onnx":
        return lambda waveform: [waveform[(None,) * (len(shape) - 1)], np.array([len(waveform)])]
    about = model.get_modelmeta().custom_metadata_map
    bands = shape[1 if network.library == "nemo" else 2]
    bands = bands if isinstance(bands, int) else int(about.get("feat_dim", 80))
    if network.library != "nemo":
        kaldi = (
            front_ends.wespeaker if network.library == "wespeaker" else front_ends.three_d_speaker
        )
        return lambda waveform: [kaldi(waveform, rate, bands)[None]]
    if (normalisation := about.get("feature_normalize_type", "per_feature")) != "per_feature":
        raise DaskspkError(f'its features are normalised by "{normalisation}", not "per_feature"')
    features = partial(
        front_ends.nemo,
        window=float(about.get("window_size_ms", 25)) / 1000,
        hop=float(about.get("window_stride_ms", 10)) / 1000,
        shape=about.get("window_type", "hann"),
    )

    def inputs(waveform: Array) -> list[Array]:
        frames = features(waveform, rate, bands)
        padding = -(len(frames) + 1) % NEMO_MULTIPLE + 1  # its STFT has one frame more
        return [np.pad(frames.T, ((0, 0), (0, padding)))[None], np.array([len(frames)])]

    return inputs


def _one_row(output: Array) -> Array:
    if output.squeeze().ndim != 1:
        raise DaskspkError(f"it returned the shape {output.shape}, and not one row")
    return output.ravel()
