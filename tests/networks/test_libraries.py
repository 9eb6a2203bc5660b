"""Our embeddings against each library's own documented code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from daskspk import DaskspkError
from daskspk.networks import Network, front_ends

pytestmark = pytest.mark.filterwarnings("ignore:Support for mismatched key_padding_mask")  # WavLM's
RATE = 16000
SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
    "tdnn_dim": [32] * 5,
    "xvector_output_dim": 24,
    "initializer_range": 0.2,
}
METRICGAN = """
sample_rate: 16000
compute_stft: !new:speechbrain.processing.features.STFT
    sample_rate: !ref <sample_rate>
    n_fft: 512
    win_length: 32
    hop_length: 16
    window_fn: !name:torch.hamming_window
compute_istft: !new:speechbrain.processing.features.ISTFT
    sample_rate: !ref <sample_rate>
    n_fft: 512
    win_length: 32
    hop_length: 16
    window_fn: !name:torch.hamming_window
spectral_magnitude: !name:speechbrain.processing.features.spectral_magnitude
    power: 0.5
resynth: !name:speechbrain.processing.signal_processing.resynthesize
    stft: !ref <compute_stft>
    istft: !ref <compute_istft>
enhance_model: !new:speechbrain.lobes.models.MetricGAN.EnhancementGenerator
modules:
    enhance_model: !ref <enhance_model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        enhance_model: !ref <enhance_model>
"""
SEPFORMER = """
sample_rate: 8000
num_spks: 1
Encoder: !new:speechbrain.lobes.models.dual_path.Encoder
    kernel_size: 16
    out_channels: 16
Block: !new:speechbrain.lobes.models.dual_path.SBTransformerBlock
    num_layers: 1
    d_model: 16
    nhead: 2
    d_ffn: 16
MaskNet: !new:speechbrain.lobes.models.dual_path.Dual_Path_Model
    num_spks: !ref <num_spks>
    in_channels: 16
    out_channels: 16
    K: 50
    intra_model: !ref <Block>
    inter_model: !ref <Block>
Decoder: !new:speechbrain.lobes.models.dual_path.Decoder
    in_channels: 16
    out_channels: 1
    kernel_size: 16
    stride: 8
modules: {encoder: !ref <Encoder>, decoder: !ref <Decoder>, masknet: !ref <MaskNet>}
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {encoder: !ref <Encoder>, decoder: !ref <Decoder>, masknet: !ref <MaskNet>}
"""


@pytest.fixture
def matches(speech, agree):
    def check(network, reference):
        theirs = [reference(waveform) for waveform in speech]
        agree([network(waveform, RATE) for waveform in speech], theirs)
        agree(network.embed(speech, RATE), theirs)
        assert network.dimension == len(theirs[0])

    return check


@pytest.fixture
def saved(transformers, torch):
    def save(kind, folder="model", **settings):
        torch.manual_seed(0)
        model = getattr(transformers, kind)
        model(model.config_class(**SMALL | settings)).save_pretrained(folder)
        transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
        return folder

    return save


def pooled(states, layers, frames=None):
    each = [states[layer][0, :frames].detach().numpy() for layer in layers]
    return np.mean([np.r_[own.mean(axis=0), own.std(axis=0)] for own in each], axis=0)


def documented(transformers, kind, name):
    model = getattr(transformers, kind).from_pretrained(name).requires_grad_(False)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    return model, lambda w, **more: extractor(w, sampling_rate=RATE, return_tensors="pt", **more)


@pytest.mark.parametrize("family", ["WavLM", "UniSpeechSat", "Wav2Vec2"])
def test_x_vector_heads(family, saved, transformers, matches):
    folder = saved(f"{family}ForXVector", use_weighted_layer_sum=family == "WavLM")
    model, inputs = documented(transformers, "AutoModelForAudioXVector", folder)
    matches(Network(model=folder), lambda w: model(**inputs(w)).embeddings[0].numpy())


@pytest.mark.parametrize(
    ("kind", "stable", "layers"),
    [("WavLMModel", False, [0, 2]), ("HubertModel", True, [1]), ("Wav2Vec2Model", True, [2, 3])],
)
def test_pooled_encoders(kind, stable, layers, saved, transformers, matches):
    model, inputs = documented(transformers, "AutoModel", saved(kind, do_stable_layer_norm=stable))
    matches(
        Network(model="model", layers=layers),
        lambda w: pooled(model(**inputs(w), output_hidden_states=True).hidden_states, layers),
    )


def test_the_trained_wav2vec2(transformers, matches):
    network = Network(model=(name := "facebook/wav2vec2-base-960h"))
    model, inputs = documented(transformers, "AutoModel", name)
    matches(
        network,
        lambda w: pooled(model(**inputs(w), output_hidden_states=True).hidden_states, [1, 2, 3]),
    )
    assert (network.pinned().library, network.pinned().layers) == ("transformers", (1, 2, 3))


def test_the_trained_whisper(transformers, matches, speech, agree, torch):
    model, inputs = documented(transformers, "AutoModel", name := "openai/whisper-tiny")
    states = {
        len(w) + w[-1]: model.encoder(**inputs(w), output_hidden_states=True).hidden_states
        for w in speech
    }

    def padded(layers):
        return lambda w: pooled(states[len(w) + w[-1]], layers, -(-len(w) // 320))

    matches(Network(model=name, layers=[1, 2]), padded([1, 2]))
    agree(Network(model=name, layers=[0, 4]).embed(speech, RATE), [*map(padded([0, 4]), speech)])
    table = model.encoder.embed_positions.weight

    def cut(waveform):
        frames = model.config.max_source_positions = -(-len(waveform) // 320)
        model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(table[:frames])
        found = model.encoder(
            **inputs(waveform, max_length=320 * frames), output_hidden_states=True
        )
        return pooled(found.hidden_states, [1, 2])

    matches(Network(model=name, pad=False), cut)


@pytest.mark.parametrize("samples", [1600, 478_100, 479_700, 480_000])
def test_whisper_at_the_ends_of_its_range(samples, transformers, random):
    model, inputs = documented(transformers, "AutoModel", name := "openai/whisper-tiny")
    del model.encoder.layers[2:]
    waveform = random.normal(0, 0.1, samples).astype("f")
    states = model.encoder(**inputs(waveform), output_hidden_states=True).hidden_states
    ours = Network(model=name, layers=1)(waveform, RATE)
    np.testing.assert_allclose(ours, pooled(states, [1], -(-samples // 320)), atol=2e-4)


def test_the_rate_and_the_shortest_input_come_from_the_model(saved, transformers, speech):
    saved("WavLMForXVector")
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000).save_pretrained("model")
    network = Network(model="model")
    # 400 samples make a frame and 320 each further one. The head takes 14, and a deviation two.
    assert (network.rate, network.shortest) == (8000, 400 + 15 * 320)
    short = speech[1][4000:5000]
    np.testing.assert_allclose(network(short, 8000), network(np.resize(short, 5200), 8000))
    with pytest.raises(DaskspkError, match="its sample_rate is 8000"):
        Network(model="model", sample_rate=16000).pinned()


def test_weights_that_are_missing_are_not_made_up(saved, speech):
    config = Path(saved("WavLMModel"), "config.json")
    config.write_text(config.read_text().replace("WavLMModel", "WavLMForXVector"))
    with pytest.raises(DaskspkError, match=r"lack the weights .*feature_extractor"):
        Network(model="model")(speech[0], RATE)
    with pytest.raises(DaskspkError, match="layers are 0 to 3"):
        Network(model="model", layers=4).pinned()


def test_speechbrain(ecapa, matches, torch):
    from speechbrain.inference.speaker import EncoderClassifier

    model = EncoderClassifier.from_hparams(str(ecapa), overrides={"pretrained_path": str(ecapa)})
    matches(
        Network(model=str(ecapa)), lambda w: model.encode_batch(torch.tensor(w))[0, 0].cpu().numpy()
    )


def test_speechbrain_s_enhancers(speechbrain_model, speech, torch):
    from speechbrain.inference import SepformerSeparation, SpectralMaskEnhancement

    noisy, folder = speech[3], str(speechbrain_model(METRICGAN))
    theirs = SpectralMaskEnhancement.from_hparams(folder).enhance_batch(
        torch.tensor(noisy[None]), lengths=torch.tensor([1.0])
    )
    np.testing.assert_allclose(
        Network(model=folder).enhance(noisy, RATE), theirs[0].cpu(), atol=1e-4
    )
    with pytest.raises(DaskspkError, match="no speaker encoder"):
        Network(model=folder)(noisy, RATE)
    folder = str(speechbrain_model(SEPFORMER))
    theirs = SepformerSeparation.from_hparams(folder).separate_batch(torch.tensor(noisy[None]))
    np.testing.assert_allclose(
        Network(model=folder).enhance(noisy, 8000), theirs.ravel().cpu(), atol=1e-4
    )


class Marks:
    def __reduce__(self):
        return open, (str(Path("ran").absolute()), "w")


@pytest.mark.parametrize("tag", ["!apply:open", "!new:io.FileIO", "!!python/object/apply:open"])
def test_a_model_s_own_code_runs_only_if_it_is_trusted(tag, ecapa, speech):
    with Path(shutil.copytree(ecapa, "model"), "hyperparams.yaml").open("a") as file:
        file.write(f"log: {tag} [ran, w]\n")
    with pytest.raises(DaskspkError, match="trust_code = true"):
        Network(model="model")(speech[0], RATE)
    assert not Path("ran").exists()


def test_trusted_code_runs(ecapa, speech):
    with Path(shutil.copytree(ecapa, "model"), "hyperparams.yaml").open("a") as file:
        file.write("log: !apply:os.mkdir [ran]\n")
    Network(model="model", trust_code=True)(speech[0], RATE)
    assert Path("ran").exists()


def test_checkpoints_are_read_as_tensors_only(ecapa, saved, speech, torch):
    torch.save({"weight": Marks()}, Path(shutil.copytree(ecapa, "one"), "embedding_model.ckpt"))
    Path(saved("WavLMForXVector", "two"), "model.safetensors").unlink()
    torch.save({"weight": Marks()}, "two/pytorch_model.bin")
    for folder in ("one", "two"):
        with pytest.raises(DaskspkError, match=r"(?i)cannot load.*weights.only"):
            Network(model=folder)(speech[0], RATE)
    assert not Path("ran").exists()
    config = json.loads(Path("two/config.json").read_text())
    for extra in ({"auto_map": {"AutoModel": "mine.Model"}}, {"_attn_implementation": "a/b"}):
        Path("two/config.json").write_text(json.dumps(config | extra))
        with pytest.raises(DaskspkError, match="trust_code = true"):
            Network(model="two").pinned()


@pytest.fixture
def reference_features(extra, transformers, torch):
    """WeSpeaker and 3D-Speaker call torchaudio so. Parakeet's extractor is a port of NeMo's."""
    extra("torchaudio", "speechbrain")
    from torchaudio.compliance.kaldi import fbank

    def features(toolkit, waveform):
        if toolkit == "nemo":
            found = transformers.ParakeetFeatureExtractor()(
                waveform, sampling_rate=RATE, return_tensors="pt"
            )
            return found.input_features[found.attention_mask.bool()].numpy()
        scale, window = (2**15, "hamming") if toolkit == "wespeaker" else (1, "povey")
        logs = fbank(torch.tensor(waveform[None]) * scale, num_mel_bins=80, window_type=window)
        return (logs - logs.mean(dim=0)).numpy()

    return features


@pytest.mark.parametrize("toolkit", ["wespeaker", "3d-speaker", "nemo"])
def test_onnx_exports(toolkit, onnx_model, reference_features, speech, matches):
    ours = getattr(front_ends, toolkit.replace("3d-", "three_d_"))
    for waveform in speech:
        np.testing.assert_allclose(
            ours(waveform, RATE), reference_features(toolkit, waveform), rtol=0, atol=1e-3
        )
    weights = onnx_model("model.onnx", toolkit)
    matches(
        network := Network(model="model.onnx"),
        lambda w: np.maximum(reference_features(toolkit, w) @ weights, 0).mean(axis=0),
    )
    assert network.pinned().library == toolkit
