"""The shipped experiments: the papers' on small stand-ins, AN4's on the real audio."""

import json
import shutil

import numpy as np
import pytest
import scipy

from daskspk.audio.voices import Voice
from daskspk.corpus.synthetic import write_voices
from daskspk.settings import load
from daskspk.settings.loading import read_toml
from daskspk.systems.catalogue import resolve


def test_every_shipped_file_is_valid(root):
    counts = {path.stem: len(resolve(load(path))) for path in root.glob("configs/*.toml")}
    assert (counts["he-863"], counts["wang-timit"], counts["an4-rpca-sweep"]) == (6, 7, 6)


@pytest.mark.slow
def test_the_first_paper_s_protocol(root, tmp_path, evaluate, random):
    write_voices(tmp_path / "863", 3, 22, duration=1.8, rate=16000)
    (tmp_path / "noisex").mkdir()
    for name in ("white", "pink", "f16", "babble"):
        scipy.io.savemat(
            tmp_path / f"noisex/{name}.mat", {name: random.normal(0, 3000, (40_000, 1))}
        )
    experiment = read_toml(root / "configs/he-863.toml")
    experiment["noise"] |= {"test": ["f16"], "snr": [5]}
    cube = evaluate(experiment, corpus="863", noise="noisex")
    assert cube.accuracy.shape == (6, 1, 2)
    assert cube.accuracy.notnull().all()
    assert cube.n_tests == 30
    assert not any(map(json.loads, cube.departures.values))


@pytest.mark.slow
def test_the_second_paper_s_protocol(root, tmp_path, evaluate, write_audio, random):
    config = tmp_path / "configs/wang.toml"
    shutil.copytree(root / "configs", config.parent)
    config.write_text(
        (root / "configs/wang-timit.toml").read_text()
        + "[params]\nubm.components = 8\nivector.rank = 10\n"
    )
    for speaker in range(6):
        voice, folder = (
            Voice.draw(random),
            f"data/timit/{'TEST' if speaker < 2 else 'TRAIN'}/DR1/MABC{speaker}",
        )
        for sentence in ("SA1", "SI10", "SX20"):
            write_audio(
                f"{folder}/{sentence}.WAV", voice.speak(0.8, 16000, random), 16000, format="NIST"
            )
    write_voices(tmp_path / "data/nust603", 2, 1, duration=5)
    noise = read_toml(config)["noise"]
    for name in noise["test"] + noise["train"]:
        write_audio(f"data/wang-noise/{name}.wav", random.normal(0, 0.1, 40_000), 19_980)
    cube = evaluate(config, systems=["multi-condition", "rpca-tvs"])
    assert cube.eer.shape == (2, 6, 4)
    assert cube.eer.notnull().all()
    assert (cube.n_target, cube.n_nontarget) == (12, 18)


@pytest.mark.speech
def test_an4_identification(root, evaluate):
    experiment = read_toml(root / "configs/an4-identification.toml")
    experiment["noise"] = {"test": "white", "snr": 0, "measure": "rms"}
    experiment["protocol"]["speakers"] = 24
    accuracy = evaluate(
        experiment, corpus=root / "data/an4", systems=["gmm-ubm", "sparse-a", "sparse-b"]
    ).accuracy
    noisy, clean = accuracy.squeeze().T.values
    assert clean[0] > 0.8
    assert clean[2] > 0.88
    assert noisy[2] > max(noisy[:2]) + 0.05


@pytest.mark.speech
@pytest.mark.slow
def test_an4_verification(root, evaluate):
    experiment = read_toml(root / "configs/an4-verification.toml")
    del experiment["corpus"]["background"]
    experiment |= {"sample_rate": 8000, "params": {}}
    experiment["noise"] |= {
        "test": ["birds", "white"],
        "snr": 5,
        "measure": "rms",
        "train_copies": 1,
    }
    eer = evaluate(
        experiment,
        corpus=root / "data/an4",
        noise=root / "data/noise",
        systems=["multi-condition", "rpca-tvs"],
    ).eer
    assert (eer.sel(snr=np.inf) < 0.14).all()
    assert (eer.sel(snr=5).mean("noise") < 0.22).all()
