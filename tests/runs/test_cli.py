import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from daskspk.audio import levels
from daskspk.store.results import open_results


def test_help_imports_nothing_heavy():
    code = (
        "import sys, daskspk.cli; print({'numpy', 'dask', 'pydantic', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_init_check_run_show(cli, voices, client):
    cli("init", voices)
    assert "exists" in cli("init", voices, status=1)
    assert "10 speakers, 60 utterances" in cli("check", "experiment.toml", "--workers", 1)
    arguments = (
        "run",
        "experiment.toml",
        "--system",
        "gmm-ubm",
        "--max-speakers",
        4,
        "--cluster",
        client.scheduler.address,
    )
    assert "Accuracy (%)" in cli(*arguments)
    assert "Computed 0 tasks" in cli(*arguments)
    cube = open_results("results/experiment")
    assert cube.n_nontarget == 3 * cube.n_target
    assert f"{cube.min_dcf.values[0, 0, 0]:.3f}" in cli(
        "show", "results/experiment", "--metric", "min_dcf"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "missing.toml"), "cannot read missing.toml"),
        (("run", "experiment.toml", "--system", "sparse"), "did you mean"),
        (("run", "experiment.toml", "--corpus", "nowhere"), "no corpus at"),
        (("run", "experiment.toml", "--out", "experiment.toml/x"), "cannot write results"),
        (("run", "experiment.toml", "--out", "mine"), "not written by daskspk"),
        (("run", "experiment.toml", "--store", "experiment.toml"), "as the store"),
        (("show", "mine"), "no results"),
        (("systems", "gmm"), "did you mean"),
        (("mix", "experiment.toml", "white", "-o", "x.wav"), "cannot be decoded"),
    ],
)
def test_mistakes_get_a_message_and_lose_nothing(arguments, message, cli, voices):
    cli("init", voices)
    Path("mine/results.zarr").mkdir(parents=True)
    Path("mine/results.zarr/notes").touch()
    assert message in cli(*arguments, status=1)
    assert Path("mine/results.zarr/notes").exists()


def test_a_script_needs_no_main_guard(experiment):
    Path("script.py").write_text(
        f"import daskspk\nprint(daskspk.evaluate({experiment}, workers=1).eer.shape)"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr) == ("(1, 1, 2)\n", "")


def test_mix_then_enhance(cli, voices):
    file = voices / "voice000/take000.flac"
    cli("mix", file, "white", "--snr", 10, "--measure", "rms", "-o", "noisy.wav")
    cli("enhance", "noisy.wav", "--enhancer", "mmse", "--set", "floor=-20", "-o", "better.wav")
    speech, noisy, better = (soundfile.read(name)[0] for name in (file, "noisy.wav", "better.wav"))
    before, after = (
        levels.rms_level(speech) - levels.rms_level(x - speech) for x in (noisy, better)
    )
    assert before == pytest.approx(10, abs=0.01)
    assert after > 12
    cli("enhance", "noisy.wav", "-o", "rpca.flac", "--picture", "parts.png")
    assert Path("parts.png").read_bytes().startswith(b"\x89PNG")
    assert "would be lost" in cli("enhance", "noisy.wav", "-o", "noisy.wav", status=1)
    cli("mix", file, "noisy.wav", "--snr", -30, "-o", "loud.wav")
    assert np.mean(np.abs(soundfile.read("loud.wav")[0]) > 0.99) < 1e-3
