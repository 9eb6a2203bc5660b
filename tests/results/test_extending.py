"""The guide to extending, run as it stands, and the same classes under stress."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import daskspk
from daskspk import DaskspkError
from daskspk.api import SystemFailedWarning
from daskspk.store.results import open_results


@pytest.fixture(autouse=True)
def _guide(_elsewhere, root, voices):
    page = (root / "docs/extending.md").read_text()
    for name, source in re.findall(r"^`(\w+\.py)`.*?```python\n(.*?)```", page, re.DOTALL | re.M):
        Path(name).write_text(source)
    Path("experiment.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    shutil.copytree(voices, "voices")


@pytest.mark.rendered
def test_each_kind_reaches_the_cube_the_tables_and_the_report(evaluate, cli, client):
    cube = evaluate("experiment.toml", out="out")
    names = ["gmm-ubm", "mine[gate.threshold=1.5]", "mine[gate.threshold=3.0]"]
    assert cube.system.values.tolist() == names
    assert (cube.eer.sel(snr=np.inf, channel="none")[1:] < 0.4).all()

    raw = open_results("out", "scores").load()
    assert len(np.unique(raw.score.values.reshape(3 * 9, -1), axis=0)) == 27
    scores, targets = raw.score.values[1, 0], raw.is_target.values
    missed = np.mean(scores[targets] <= np.quantile(scores[~targets], 0.95))
    assert cube.misses.sel(system=names[1], snr=np.inf, channel="none") == missed
    assert cube.misses_pooled.notnull().all()
    assert cube.misses.false_alarms == 0.05

    daskspk.export("out", "audio", "audio", client=client)
    heard = [soundfile.read(file)[0] for file in Path("audio/white_0dB_bad-line/wav").iterdir()]
    assert np.mean(np.concatenate(heard) == 0) == pytest.approx(0.3, abs=0.05)

    Path("misses.py").unlink()  # the results describe it
    shown = cli("show", "out", "--metric", "misses")
    cli("export", "out", "cells.csv")
    assert ",misses," in Path("cells.csv").read_text()
    for text in (shown, Path("out/report.html").read_text()):
        assert all(words in text for words in ("Misses (%)", "dropouts", "bad-line", names[2]))


@pytest.mark.slow
def test_an_edit_or_a_file_that_a_component_reads_is_followed(experiment, evaluate):
    Path("louder.py").write_text(
        "from pathlib import Path\nfrom daskspk.extend import Enhancer\n"
        "class Clip(Enhancer):\n    name = 'clip'\n    def __call__(self, signal):\n"
        "        level = float(Path(__file__).with_name('level').read_text())\n"
        "        return signal.with_samples(signal.samples.clip(-level, level))\n"
    )
    Path("level").write_text("0.3")
    experiment |= {"extensions": ["louder", "spectrum"], "systems": ["mine"], "noise": {}}
    experiment["system"] = {"mine": {"back_end": "mean-spectrum", "enhancer": "clip"}}
    found = [evaluate(experiment).cllr.item()]
    evaluate(experiment)
    assert not evaluate.computed
    Path("level").write_text("0.01")
    found.append(evaluate(experiment).cllr.item())
    Path("spectrum.py").write_text(
        Path("spectrum.py").read_text().replace("mean(axis=0) for", "std(axis=0) for")
    )
    found.append(evaluate(experiment).cllr.item())
    assert "enhance" not in evaluate.computed
    assert len(set(found)) == 3


def test_a_detached_run_and_a_fusion_take_a_back_end_of_the_user_s(experiment, evaluate, client):
    experiment |= {"extensions": ["spectrum", "gate"], "systems": ["both"]}
    experiment["system"] = {
        "mine": {"back_end": "mean-spectrum", "enhancer": "gate"},
        "both": {"members": ["mine", "pitch"], "fusion": {"copies": 1}},
    }
    detached = daskspk.submit(experiment, client, store="another").result(120)
    np.testing.assert_array_equal(detached.cllr, evaluate(experiment).cllr)


def test_an_entry_point_needs_no_line_in_the_experiment(experiment, evaluate, monkeypatch):
    (about := Path("site/gate-1.dist-info")).mkdir(parents=True)
    (about / "METADATA").write_text("Name: gate\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[daskspk.extensions]\ngate = gate\n")
    monkeypatch.syspath_prepend("site")
    experiment["system"] = {"mine": {"base": "pitch", "gate": {"gain": 0.5}, "enhancer": "gate"}}
    assert '"gate.gain": 0.5' in evaluate(experiment, systems=["mine"]).settings.item()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("experiment.toml", "gate.threshold", "gate.treshold", 'did you mean "gate.threshold"'),
        ("experiment.toml", "share = 0.3", "share = 'most'", "channel bad-line"),
        ("experiment.toml", 'kind = "misses"', 'kind = "miss"', 'did you mean "misses"'),
        ("experiment.toml", '"gate", ', '"gates", ', "no module gates"),
        ("gate.py", '"gate"', '"rpca"', 'enhancer "rpca" exists'),
        ("gate.py", "import numpy", "import numbpy", "gate raised ModuleNotFoundError"),
        ("spectrum.py", "(audio=each,", "(adio=each,", "mean_spectra takes audio, floor"),
        ("spectrum.py", "def usual_spectrum", "def gather", "a stage gather already"),
        ("spectrum.py", "def train", "def trian", "needs a method train"),
    ],
)
def test_mistakes_are_named_before_any_training(file, old, new, message, evaluate):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(DaskspkError, match=message):
        evaluate("experiment.toml")
    assert not list(Path("store").glob("mfccs"))


def test_a_component_that_raises_fails_its_own_system(experiment, evaluate):
    Path("gate.py").write_text(Path("gate.py").read_text().replace("0.2, axis=0", "2, axis=0"))
    experiment |= {
        "extensions": "gate",
        "system": {"mine": {"base": "exemplar", "enhancer": "gate"}},
    }
    with pytest.warns(
        SystemFailedWarning, match=r"mine failed in .* of voice.*gate raised ValueError"
    ):
        cube = evaluate(experiment, systems=["pitch", "mine"])
    assert cube.eer[0].notnull().all()


def test_a_chain_runs_in_order(experiment, evaluate, client):
    steps = {"first": ["dropouts", "telephone"], "last": ["telephone", "dropouts"]}
    experiment |= {"extensions": "dropouts", "channel": {"test": list(steps), "steps": steps}}
    evaluate(experiment, systems=["pitch"], out="out")
    daskspk.export("out", "audio", "audio", client=client)
    first, last = (soundfile.read(f"audio/white_10dB_{name}/wav/000000.wav")[0] for name in steps)
    assert np.mean(first == 0) < 0.02 < np.mean(last == 0)  # the filter rings on into each gap
