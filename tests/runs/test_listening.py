"""Audio as enhancers put it out: its quality, its export, and single files."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pystoi
import pytest
import soundfile

import daskspk
from daskspk import DaskspkError
from daskspk.audio import levels
from daskspk.conditions.base import CLEAN, Condition
from daskspk.conditions.channels import chains_of
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise
from daskspk.engine.preparation import Request, prepare
from daskspk.engine.progress import Progress
from daskspk.settings import load
from daskspk.settings.component import Components
from daskspk.store import Artefact, Store
from daskspk.systems.quality import quality, signal_metrics_of

MINE = """
import numpy as np
from daskspk.extend import Enhancer, SignalMetric

def scale(waveform, rate, by):
    return by * waveform

def hum(waveform, rate, random, shape):
    return waveform + 0.01 * getattr(np, shape)(np.arange(len(waveform)))

class Flip(Enhancer):
    name = "flip"
    def __call__(self, signal):
        return signal.with_samples(-signal.samples)

class Gain(SignalMetric):
    name = "gain"
    def __call__(self, processed, clean, rate):
        return processed @ clean / (clean @ clean)
"""

EXPERIMENT = """
task = "identification"
systems = ["pitch", "mmse", "half"]
grid = "separate"
extensions = ["mine"]
corpus.path = "{voices}"
protocol = {{ test = 1, speakers = 3, test_seconds = 0.8 }}
noise = {{ test = "white", snr = 0 }}
metrics.signal = ["stoi", "si_sdr", "gain"]
channel.test = ["none", "speed", "hum"]
channel.steps.hum = {{ call = "mine:hum", args = {{ shape = "sin" }} }}
system.mmse = {{ base = "pitch", enhancer = "mmse" }}
system.mmse-too = {{ base = "gmm-ubm", enhancer = "mmse", ubm = {{ components = 2, iterations = 1 }} }}
system.half = {{ base = "pitch", enhancer = {{ call = "mine:scale", args = {{ by = 0.5 }} }} }}
"""


@pytest.fixture(autouse=True)
def _files(_elsewhere, voices):
    Path("mine.py").write_text(MINE)
    Path("it.toml").write_text(EXPERIMENT.format(voices=voices))


def exported(folder):
    return [soundfile.read(file)[0] for file in sorted(Path(folder, "wav").iterdir())]


@pytest.mark.slow
def test_quality_is_that_of_the_exported_audio(client, evaluate, cli):
    evaluate("it.toml", out="out")
    experiment, store = load("it.toml"), Store.open("store")
    experiment = experiment.model_copy(update={"systems": (*experiment.systems, "mmse-too")})
    workers = Workers(store, Progress(), client)
    repeat = prepare(Request.of(experiment), store, workers, Progress()).checked().repeats[0]
    metrics = signal_metrics_of(experiment, Components(["mine"], Path.cwd()))

    def measured(system, condition):
        [node] = quality(repeat.folds[0], repeat.systems[system][0].back_end.front, condition, metrics)  # fmt: skip
        assert not materialise([node], store, workers.schedule, Progress())
        return Artefact(store, node.key)

    noisy = Condition("white", 0.0)
    assert measured("mmse", noisy).key == measured("mmse-too", noisy).key
    assert (measured("mmse", noisy)["si_sdr"] > measured("pitch", noisy)["si_sdr"] + 3).all()
    np.testing.assert_allclose(measured("half", Condition(duration=0.8))["gain"], 0.5, rtol=1e-5)
    assert np.isnan(measured("pitch", CLEAN)["si_sdr"]).all()
    assert np.isnan(measured("mmse", Condition(channel="speed"))["stoi"]).all()

    daskspk.export("out", "plain", "audio", client=client)
    cli("export", "out", "mmse", "--format", "audio", "--enhanced-by", "mmse")
    clean = exported("plain/clean_none")
    for system, folder in (("pitch", "plain"), ("mmse", "mmse")):
        heard = exported(f"{folder}/white_0dB_none")
        theirs = [pystoi.stoi(*pair, 8000) for pair in zip(clean, heard, strict=True)]
        np.testing.assert_allclose(measured(system, noisy)["stoi"], theirs, atol=1e-5)
    daskspk.export("out", "half", "audio", enhanced_by="half", client=client)
    for folder in ("clean_hum", "clean_none_0.8s", "enrol"):
        np.testing.assert_array_equal(exported(f"half/{folder}")[0], 0.5 * exported(f"plain/{folder}")[0])  # fmt: skip
    assert "no enhancer" in cli("export", "out", "x", "--format", "audio", "--enhanced-by", "pitch", status=1)  # fmt: skip


def test_a_signal_metric_cannot_take_a_name_of_the_cube():
    Path("mine.py").write_text(MINE.replace('"gain"', '"eer"'))
    Path("it.toml").write_text(Path("it.toml").read_text().replace('"gain"', '"eer"'))
    with pytest.raises(DaskspkError, match='the cube uses the name "eer"'):
        signal_metrics_of(load("it.toml"), Components(["mine"], Path.cwd()))


def test_enhance_takes_a_users_enhancer(cli, voices):
    file = voices / "voice000/take000.flac"
    cli("enhance", file, "--enhancer", "mine:scale", "--set", "by=0.5", "-o", "half.wav")
    cli("enhance", file, "--extension", "mine", "--enhancer", "flip", "-o", "flipped.wav")
    speech, half, flipped = (soundfile.read(f)[0] for f in (file, "half.wav", "flipped.wav"))
    np.testing.assert_allclose([2 * half, -flipped], [speech, speech], atol=1e-4)
    assert 'did you mean "mmse"' in cli("enhance", file, "--enhancer", "mse", "-o", "x.wav", status=1)  # fmt: skip


def test_mix_takes_any_chain(cli, voices, write_audio):
    file, other = voices / "voice000/take000.flac", voices / "voice001"
    chain = '[{ kind = "room", rt60 = 0.3, rooms = 1 }, "noise", { kind = "opus", bitrate = 8000 }]'
    drawn = dict(re.findall(r"(\w+) (\S+)", cli("mix", file, "pink", "--channel", chain, "-o", "a.wav")))  # fmt: skip
    assert float(drawn["room_rt60"]) == pytest.approx(0.3, rel=0.02)
    assert float(drawn["codec_bitrate"]) == pytest.approx(8000, rel=0.02)
    write_audio("rooms/dry.wav", [0, 0.5])
    cli("mix", file, "--channel", "dry, talker", "--rooms", "rooms", "--talker", other, "-o", "b.wav")  # fmt: skip
    speech, both = (soundfile.read(name)[0] for name in (file, "b.wav"))
    own, its = (levels.speech_level(w, 8000, "active") for w in (speech, both - speech))
    assert own - its == pytest.approx(10, abs=0.05)
    for arguments, message in (
        ((), "give a NOISE"),
        (("--channel", "talker"), "--talker"),
        (("--channel", "{ kind = room }"), "steps in TOML"),
        (("--channel", "hall"), "unknown channel"),
        (("--channel", '{ kind = "room", recorded = "hall" }', "--rooms", "rooms"), "hall"),
    ):
        assert message in cli("mix", file, *arguments, "-o", "c.wav", status=1)


def test_the_docs_examples(root, cli, voices):
    page = (root / "docs/degradations.md").read_text()
    Path("speech.wav").write_bytes((voices / "voice000/take000.flac").read_bytes())
    Path("mine.py").write_text("def denoise(waveform, rate, strength): return strength * waveform")
    Path("peaks.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1])
    for command in re.findall(r"^daskspk ((?:mix|enhance) .*)", page, re.MULTILINE):
        cli(*shlex.split(command))
    config = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    config |= {"task": "verification", "systems": "pitch", "corpus": str(voices)}
    experiment = load(config | {"metrics": {"signal": ["peak_error"]}})
    components = Components(["peaks"], Path.cwd())
    families = [step.family for step in chains_of(experiment, components)["call"]]
    assert families == ["room", "noise", "codec", "packet loss"]
    [metric] = signal_metrics_of(experiment, components)
    assert metric(np.array([1, 0.1]), np.array([1, 0]), 8000) == pytest.approx(-20)
