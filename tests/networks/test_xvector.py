"""The x-vector: its examples against the physics, its steps against PyTorch, and whole runs."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import daskspk
from daskspk import DaskspkError
from daskspk.features.spectra import Analysis
from daskspk.models import xvector as sizes
from daskspk.store import Artefact, Store
from daskspk.systems import xvector

ANALYSIS = Analysis.of(16000)


def test_a_speed_s_filters_hear_what_faster_speech_would():
    times = np.arange(8000) / 16000
    for hertz in (300, 1000, 4000):
        slow, fast = (ANALYSIS.magnitudes(np.sin(2 * np.pi * hertz * s * times)) ** 2 for s in (1, 1.15))  # fmt: skip
        warped, real = slow[0] @ sizes.band_filters(ANALYSIS, 1.15), fast[0] @ sizes.band_filters(ANALYSIS)  # fmt: skip
        assert warped.argmax() == real.argmax() != (slow[0] @ sizes.band_filters(ANALYSIS)).argmax()


def test_examples_have_their_own_speaker_and_the_stated_snrs(torch, monkeypatch):
    from daskspk.neural import examples

    for name in ("TILT", "IN_ROOMS", "BY_TELEPHONE", "BABBLE"):
        monkeypatch.setattr(examples, name, 0)
    speech, noise = np.zeros((2, 90, 257), np.float16), np.zeros((1, 300, 64), np.float32)
    speech[0, :, 20:40], speech[1, :, 60:80], noise[..., -1] = 1, 1, 1
    source = examples.Examples(list(speech), np.arange(2), noise, ANALYSIS, sizes.speeds_of(3), 0, "cpu")  # fmt: skip
    power, classes = (torch.cat(each).numpy() for each in zip(*(source.batch() for _ in range(9)), strict=True))  # fmt: skip
    centres = ANALYSIS.frequencies @ sizes.band_filters(ANALYSIS)
    energy = power.mean(axis=1) * np.gradient(centres)
    middles = energy[:, :-1] @ centres[:-1] / energy[:, :-1].sum(axis=1)
    expected = np.outer([29.5 * 31.25, 69.5 * 31.25], sizes.speeds_of(3)).ravel()
    np.testing.assert_allclose(middles, expected[classes], rtol=0.02)
    noisy = energy[energy[:, -1] > 0]
    snrs = 10 * np.log10(noisy[:, :-1].sum(axis=1) / noisy[:, -1])
    assert len(noisy) / len(energy) == pytest.approx(examples.NOISY, abs=0.01)
    np.testing.assert_allclose([snrs.min(), snrs.max()], examples.SNRS, atol=0.5)


def test_a_kernel_s_step_is_pytorch_s_muon(torch):
    from daskspk.neural import training

    torch.manual_seed(0)
    theirs, mean = torch.zeros(12, 30, requires_grad=True), torch.zeros(12, 10, 1, 3)
    optimiser, ours = torch.optim.Muon([theirs], lr=1, weight_decay=0), torch.zeros_like(mean)
    for step in range(3):
        theirs.grad = torch.randn(12, 30)
        ours -= training._change(theirs.grad.view_as(mean), mean, None, step)[1]
        optimiser.step()
    np.testing.assert_allclose(ours.flatten(1), theirs.detach(), atol=0.03)  # it uses bfloat16


def test_it_learns_resumes_and_is_saved(torch, experiment, evaluate, client, voices, monkeypatch):
    monkeypatch.setattr(xvector, "STEPS_PER_TASK", 20)
    experiment |= {"task": "verification", "systems": ["x-vector"]}
    experiment["protocol"] = {"speakers": 4, "enrol": 4, "order": "name"}
    experiment["params"] = {
        "xvector": {"channels": 16, "steps": 60, "speeds": 3},
        "norm": {"top": 4},
    }
    cube, store = evaluate(experiment), Store.open("store")
    links = [each for key in store.finished() if "loss" in (each := Artefact(store, key)).notes]
    first, second, last = sorted(links, key=lambda each: Path(store.path(f"marks/{each.key}")).stat().st_mtime)  # fmt: skip
    chance = np.log(1 + 17 * np.exp(30 * 0.2))  # among 6 speakers at 3 speeds, with the margin
    assert last.notes["loss"] < min(second.notes["loss"], 0.7 * chance)

    for key in store.finished() - {first.key, second.key}:
        store.remove(f"marks/{key}")
    assert evaluate(experiment, out="out").cllr.equals(cube.cllr)
    assert evaluate.computed["x-vector"] == 2  # the last steps, and taking the network from them

    table = daskspk.trials("out", "x-vector")
    daskspk.save("out", "x-vector", "file", client=client)
    recogniser = daskspk.load("file")
    for name in table.model.unique():
        recogniser.enrol(name, sorted((voices / name).iterdir())[:4])
    samples, rate = soundfile.read(voices / f"{table.test[0]}.flac")
    found = recogniser.verify(table.model[0], samples / 10, rate).score
    assert found == pytest.approx(table.score[0], abs=1e-4)


def test_a_large_background_is_sampled_anew_for_each_task(torch, experiment, client, monkeypatch):
    monkeypatch.setattr(xvector, "MOST_SPEECH", 20)
    experiment |= {"systems": ["x-vector"], "params": {"xvector": {"steps": 1000, "networks": 2}}}
    with daskspk.api.runs.planning(experiment, client, store="store") as (prepared, _):
        nodes = daskspk.graph.node.walk(prepared.checked().nodes)
    links = [node for node in nodes if node.stage is xvector.train_network]
    assert len({link.inputs["speech"][0].key for link in links}) == len(links) == 6
    for link in links:
        assert 20 <= sum(n.params["audio"].batch.seconds for n in link.inputs["speech"]) < 23


def test_without_pytorch_it_says_what_to_install(experiment, evaluate, monkeypatch):
    monkeypatch.setattr(xvector, "lacking", list)
    with pytest.raises(DaskspkError, match=r"pip install 'daskspk\[neural\]'"):
        evaluate(experiment | {"systems": ["x-vector"], "params": {}})


def test_saved_weights_keep_their_meaning(torch):
    """Files hold these arrays end to end, so a change here needs a migration."""
    from daskspk.neural.network import embed

    layout, random = sizes.layout_of(8), np.random.default_rng(0)
    power = np.square(random.random((50, 257), np.float32)) @ sizes.band_filters(ANALYSIS)
    weights = sizes.first_weights(layout, random) + random.random(sizes.size_of(layout), "f") / 20
    np.testing.assert_allclose(
        embed([weights], layout, [power])[0, :3], [0.00081, -0.10253, 0.03575], atol=1e-4
    )
