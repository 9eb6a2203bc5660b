"""Systems with users' code are saved too, and loading runs that code only once it is named."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import daskspk
from daskspk import DaskspkError

PLUGINS = """
import os, pathlib
import numpy as np

pathlib.Path(os.environ.get("IMPORT_MARK", os.devnull)).touch()

def embed(waveform, rate, bands, weights, token):
    assert token == "open-sesame"
    spectrum = np.abs(np.fft.rfft(waveform, 2**14))[1:].reshape(bands, -1).mean(1)
    return np.log(spectrum / spectrum.mean()) * np.loadtxt(weights)

def tilt(waveform, rate, amount):
    return waveform - amount * np.roll(waveform, 1)
"""
EXPERIMENT = """
task = "verification"
systems = ["mine", "both"]
extensions = ["spectrum", "gate"]
protocol = { speakers = 4, enrol = 3 }
corpus.path = "%s"

[system.mine]
embedder = { call = "voiceprint:embed", args = { bands = 16, weights = "weights.txt", token = "open-sesame" } }
enhancer = { call = "voiceprint:tilt", args.amount = 0.5 }
norm.kind = "s"

[system.theirs]
back_end = "mean-spectrum"
enhancer = "gate"
gate.threshold = 3
norm.kind = "s"

[system.both]
members = ["mine", "theirs"]
fusion.copies = 0
"""
EMBEDDER = {"call": "voiceprint:embed", "args": {"weights": "weights.txt", "token": "open-sesame"}}


@pytest.fixture(scope="module")
def made(tmp_path_factory, root, voices, client):
    folder = tmp_path_factory.mktemp("plugins")
    page = (root / "docs/extending.md").read_text()
    for name, source in re.findall(r"`(\w+\.py)`[^`]*```python\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(source)
    (folder / "voiceprint.py").write_text(PLUGINS)
    np.savetxt(folder / "weights.txt", np.linspace(1, 2, 16))
    (folder / "experiment.toml").write_text(EXPERIMENT % voices)
    daskspk.evaluate(folder / "experiment.toml", client, out=folder / "out", store=folder / "store")
    for name in ("mine", "both"):
        daskspk.save(folder / "out", name, folder / f"{name}.daskspk", client=client)
    return folder


@pytest.fixture
def moved(made):
    shutil.copytree(made, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("store", "out"))


@pytest.mark.usefixtures("moved")
@pytest.mark.parametrize(
    ("name", "plugins"),
    [
        ("mine", [EMBEDDER, "voiceprint:tilt"]),
        ("both", "experiment.toml"),
        ("both", [EMBEDDER, "voiceprint:tilt", "spectrum", "gate.py"]),
    ],
)
def test_they_give_the_evaluation_s_scores(name, plugins, made, raw, replay):
    scores = replay(daskspk.load(f"{name}.daskspk", plugins), raw(made / "out", name), every=3)
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-4)


@pytest.mark.usefixtures("moved")
def test_nothing_runs_until_it_is_named(cli, takes, monkeypatch):
    monkeypatch.setenv("IMPORT_MARK", "imported")
    assert "0 speakers enrolled" in cli("describe", "mine.daskspk")
    enrol = "enrol", "mine.daskspk", "ann", takes["0"][0]
    assert "this system runs voiceprint:embed" in cli(*enrol, status=1)
    assert "weights, token, which is not saved" in cli(
        *enrol, "--plugin=voiceprint:embed", status=1
    )
    table = (
        '{ call = "voiceprint:embed", args = { weights = "weights.txt", token = "open-sesame" } }'
    )
    assert "--plugin voiceprint:tilt" in cli(*enrol, "--plugin", table, status=1)
    with pytest.raises(DaskspkError, match="TrainedSpectrum of the module spectrum"):
        daskspk.load("both.daskspk", [EMBEDDER, "voiceprint:tilt"])
    assert not Path("imported").exists()
    cli(*enrol, "--plugin", table, "--plugin=voiceprint:tilt")
    assert Path("imported").exists()
    for text in (b"open-sesame", b"weights.txt", b"np.fft"):
        assert text not in Path("both.daskspk").read_bytes()


@pytest.mark.usefixtures("moved")
def test_a_change_that_moves_the_scores_is_refused_and_no_other():
    Path("voiceprint.py").write_text(f"# Tidied.\n{PLUGINS}")
    daskspk.load("mine.daskspk", "experiment.toml")
    np.savetxt("weights.txt", np.linspace(2, 1, 16))
    with pytest.raises(DaskspkError, match="no longer gives the scores"):
        daskspk.load("mine.daskspk", "experiment.toml")


def test_a_function_from_a_notebook_is_given_again(voices, evaluate, client, raw, replay):
    def embed(waveform, rate):
        return np.log(np.abs(np.fft.rfft(waveform, 2**14))[1:].reshape(16, -1).mean(1))

    config = {"task": "verification", "systems": ["mine"], "system": {"mine": {"embedder": embed}}}
    evaluate(config | {"protocol": {"speakers": 4, "enrol": 3}}, corpus=voices, out="out")
    with pytest.raises(DaskspkError, match="runs __script__:embed"):
        daskspk.save("out", "mine", "file", client=client)
    daskspk.save("out", "mine", "file", plugins=embed, client=client)
    assert b"pickle" not in Path("file").read_bytes()
    scores = replay(daskspk.load("file", embed), raw("out", "mine"))
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-4)
