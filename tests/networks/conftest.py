"""Each library's real architectures, small, under seeded random weights."""

import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from daskspk.audio.voices import Voice

RATE = 16000
ECAPA = """
n_mels: 24
pretrained_path: somebody/elsewhere
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    channels: [32, 32, 32, 32, 96]
    activation: !name:torch.nn.LeakyReLU
    lin_neurons: 48
label_encoder: !new:speechbrain.dataio.encoder.CategoricalEncoder
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: !ref <embedding_model>
        label_encoder: !ref <label_encoder>
    paths:
        label_encoder: !ref <pretrained_path>/label_encoder.txt
        embedding_model: !ref <pretrained_path>/embedding_model.ckpt
"""


@pytest.fixture(scope="session")
def extra(lacking):
    """Imports a module of an extra, or skips the test."""

    def load(name, extra):
        if not find_spec(name):
            if extra == "onnx" and sys.version_info >= (3, 15):
                pytest.skip("onnxruntime has no build for this Python")
            lacking(f"needs {name}: pip install 'daskspk[{extra}]'")
        return import_module(name)

    return load


@pytest.fixture(scope="session")
def torch(extra):
    extra("torch", "neural").set_num_threads(1)  # on a busy machine, two are far slower
    return extra("torch", "neural")


@pytest.fixture(scope="session")
def transformers(extra, torch):
    return extra("transformers", "neural")


@pytest.fixture(scope="session")
def speech():
    """A mixed batch: two voices of one length, and a shorter and a longer one in noise."""
    random = np.random.default_rng(1)
    clean = [Voice.draw(random).speak(3, RATE, random)[:n] for n in (20_000, 20_000, 9_001, 37_777)]
    return [(w + random.normal(0, 0.004 * i, len(w))).astype("f") for i, w in enumerate(clean)]


@pytest.fixture(scope="session")
def agree():
    def check(ours, theirs):
        """Random weights give all inputs nearly one vector, so the cosine alone says little."""
        ours, theirs = np.array(ours, float), np.array(theirs, float)
        for a, b in ((ours, theirs), (ours - theirs.mean(0), theirs - theirs.mean(0))):
            cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
            assert cosines.min() > 0.9999

    return check


@pytest.fixture(scope="session")
def speechbrain_model(extra, tmp_path_factory):
    def save(text):
        extra("speechbrain", "speechbrain")
        import torch
        from hyperpyyaml import load_hyperpyyaml

        torch.manual_seed(0)
        (folder := tmp_path_factory.mktemp("speechbrain")).joinpath("hyperparams.yaml").write_text(
            text
        )
        for name, module in load_hyperpyyaml(text)["pretrainer"].loadables.items():
            if name == "label_encoder":
                module.update_from_iterable("ab")
                module.save(folder / f"{name}.txt")
            else:
                torch.save(module.state_dict(), folder / f"{name}.ckpt")
        return folder

    return save


@pytest.fixture(scope="session")
def ecapa(speechbrain_model):
    return speechbrain_model(ECAPA)


@pytest.fixture
def onnx_model(extra):
    """Writes a model that pools a random layer over time, with a toolkit's inputs and outputs."""
    onnx, _ = extra("onnx", "onnx"), extra("onnxruntime", "onnx")
    helper, real = onnx.helper, onnx.TensorProto.FLOAT

    def save(path, toolkit="wespeaker", names=None, seed=0, **metadata):
        source, result = (
            names
            or {
                "wespeaker": ("feats", "embs"),
                "3d-speaker": ("feature", "embedding"),
                "nemo": ("audio_signal", "embs"),
                "halve": ("noisy", "enhanced"),
            }[toolkit]
        )
        node, value = helper.make_node, helper.make_tensor_value_info
        constants = {"w": np.random.default_rng(seed).normal(size=(80, 32)).astype("f")}
        constants |= {"time": np.array([1])}
        inputs, outputs = [value(source, real, ["B", "T", 80])], [value(result, real, ["B", 32])]
        nodes = [node("MatMul", [source, "w"], ["h"]), node("Relu", ["h"], ["r"])]
        nodes.append(node("ReduceMean", ["r", "time"], [result], keepdims=0))
        if toolkit == "nemo":
            inputs = [value(source, real, ["B", 80, "T"]), value("length", 7, ["B"])]
            outputs.insert(0, value("logits", real, ["B", 32]))
            constants["zero"] = np.array([0])
            nodes[:1] = [
                node("Transpose", [source], ["frames"], perm=[0, 2, 1]),
                node("Slice", ["frames", "zero", "length", "time"], ["valid"]),
                node("MatMul", ["valid", "w"], ["h"]),
            ]
            nodes.append(node("Neg", [result], ["logits"]))
        if toolkit == "halve":
            inputs, outputs = ([value(name, real, [1, 1, "T"])] for name in (source, result))
            constants, nodes = {"w": np.float32([0.5])}, [node("Mul", [source, "w"], [result])]
        tensors = [onnx.numpy_helper.from_array(each, name) for name, each in constants.items()]
        graph = helper.make_graph(nodes, toolkit, inputs, outputs, tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        helper.set_model_props(model, {key: str(each) for key, each in metadata.items()})
        onnx.save(model, path)
        return constants["w"]

    return save
