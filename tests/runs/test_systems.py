import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr

from daskspk import DaskspkError, metrics
from daskspk.api import SystemFailedWarning
from daskspk.corpus.synthetic import write_voices
from daskspk.store.results import open_results
from daskspk.systems.recipes import RECIPES

GOLDEN = Path(__file__).with_name("golden.json")


@pytest.mark.rendered
@pytest.mark.parametrize("task", ["identification", "verification"])
def test_every_system_works_in_both_tasks(task, experiment, evaluate, two_workers, tmp_path):
    write_voices(voices := tmp_path / "many", 20, 6, 1.5)
    experiment |= {"task": task, "systems": list(RECIPES)}
    experiment["noise"] |= {"train": ["pink"], "train_snr": [10]}
    cube = evaluate(experiment, two_workers, corpus=voices, out="out")
    assert cube.eer.dims == cube.accuracy.dims == cube.min_dcf.dims == ("system", "noise", "snr")
    assert cube[["eer", "accuracy", "min_dcf", "eer_pooled"]].notnull().all().to_dataarray().all()
    assert (cube.eer.sel(snr=np.inf) < 0.33).all(), cube.eer.to_series()

    scores = open_results("out", "scores").score.values
    found = dict(
        zip(RECIPES, scores[:, :, [0, 1, -1]].reshape(len(scores), -1).tolist(), strict=True)
    )
    golden = json.loads(GOLDEN.read_text())
    if os.environ.get("DASKSPK_PIN"):
        golden[task] = {name: " ".join(f"{x:.5g}" for x in own) for name, own in found.items()}
        GOLDEN.write_text(json.dumps(golden, indent=1) + "\n")
    for (name, own), spread in zip(found.items(), scores.std(axis=(1, 2)), strict=True):
        # Another processor rounds in another way, and training magnifies that.
        pinned = np.array(golden[task][name].split(), float)
        np.testing.assert_allclose(own, pinned, atol=0.05 * spread, err_msg=name)


@pytest.mark.slow
def test_with_shuffled_labels_every_system_is_at_chance(experiment, evaluate, tmp_path, random):
    write_voices(tmp_path / "true", 12, 14, duration=0.8)
    for i, file in enumerate(random.permutation(sorted(tmp_path.glob("true/*/*.flac")))):
        (folder := tmp_path / f"false/{i % 12}").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"{i}.flac")
    experiment |= {"systems": list(RECIPES), "protocol": {"enrol": 4}, "noise": {}}
    cube = evaluate(experiment, corpus="false")
    assert (cube.accuracy < 0.18).all()
    assert (abs(cube.eer - 0.5) < 0.12).all()


def test_the_cube_opens_in_plain_xarray_and_follows_from_its_raw_scores(experiment, evaluate):
    experiment["noise"] = {"test": ["white", "pink"], "snr": [10, -5]}
    returned = evaluate(experiment, out="out")
    with warnings.catch_warnings(action="error"):
        cube, raw = (
            xr.open_zarr("out/results.zarr"),
            xr.open_zarr("out/results.zarr", group="scores"),
        )
    xr.testing.assert_equal(cube.eer.compute(), returned.eer)
    assert cube.snr.values.tolist() == [-5, 10, np.inf]
    assert (cube.n_tests, cube.n_target, cube.n_nontarget) == (20, 20, 180)
    assert json.loads(cube.settings.values[0])["ubm.components"] == 8
    assert "numpy" in json.loads(cube.versions)
    scores = raw.score.set_xindex(["noise", "snr"]).sel(system="gmm-ubm")
    assert metrics.eer(scores.sel(noise="pink", snr=-5), raw.is_target) == cube.eer.sel(
        noise="pink", snr=-5
    )
    noisy = scores.values[np.isfinite(raw.snr.values)]
    assert metrics.eer(noisy, np.tile(raw.is_target, (4, 1))) == cube.eer_pooled
    np.testing.assert_array_equal(
        raw.is_target,
        raw.test_speaker.values[raw.trial_test] == raw.model_speaker.values[raw.trial_model],
    )


@pytest.mark.slow
def test_enhancers_back_ends_and_norms_combine(experiment, evaluate, tmp_path):
    experiment["system"] = {
        "a": {
            "base": "gmm-ubm",
            "enhancer": "rpca",
            "mfcc": {"normalise": "warp"},
            "norm": {"kind": "z"},
        },
        "b": {"base": "sparse-a", "enhancer": "mmse", "norm": {"kind": "t"}},
        "c": {"base": "multi-condition", "scoring": "cosine", "norm": {"kind": "as", "top": 3}},
        "d": {"base": "c", "lda": {"dimensions": 0}, "sample_rate": 16000},
        "e": {"base": "sparse-b", "preset": "paper", "dictionary": {"prune": "usage"}},
    }
    write_voices(voices := tmp_path / "many", 20, 6, 1.5)
    cube = evaluate(experiment | {"task": "verification"}, systems=list("abcde"), corpus=voices)
    assert (cube.eer.sel(snr=np.inf) < 0.33).all()
    assert not cube.closed_set.any()
    assert json.loads(cube.departures.values[-1]) == {"dictionary.prune": "usage"}


def test_norms_follow_their_definitions(experiment, evaluate, voices):
    """With an embedder that the test can run too, and a cohort that enrols from all its speech."""
    source = "import numpy as np\nembed = lambda w, _: np.log(np.abs(np.fft.rfft(w, 2**14))[1:].reshape(16, -1).mean(1))"
    Path("mine.py").write_text(source)
    write_voices(Path("others"), 6, 3, 1.0, seed=1)
    kinds = ["none", "z", "t", "s", "at", "as"]
    experiment["corpus"]["background"] = {"path": "others", "prefix": "other-"}
    experiment |= {
        "task": "verification",
        "systems": ["mine"],
        "noise": {},
        "protocol": {"enrol": 3, "order": "name"},
    }
    experiment["system"] = {"mine": {"embedder": "mine:embed", "norm": {"kind": kinds, "top": 4}}}
    evaluate(experiment, out="out")
    exec(source, module := {})

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)

    def vectors(folder, each):
        rows = [module["embed"](*soundfile.read(file)) for file in sorted(folder.glob("*/*.flac"))]
        return unit(np.reshape(rows, (-1, each, 16)))

    own, others = vectors(voices, 6), vectors(Path("others"), 3)
    models, tests = unit(own[:, :3].sum(axis=1)), own[:, 3:].reshape(-1, 16)
    raw = tests @ models.T

    def standard(impostors, axis, top=None):
        best = np.take(-np.sort(-impostors, axis), range(top or impostors.shape[axis]), axis)
        return (raw - best.mean(axis, keepdims=True)) / best.std(axis, keepdims=True)

    by_model, by_test = others.reshape(-1, 16) @ models.T, tests @ unit(others.sum(axis=1)).T
    z, t, az, at = (
        standard(*side, top) for top in (None, 4) for side in ((by_model, 0), (by_test, 1))
    )
    found = open_results("out", "scores").score.values.reshape(6, *raw.shape)
    np.testing.assert_allclose(
        found, [raw, z, t, (z + t) / 2, at, (az + at) / 2], rtol=2e-3, atol=2e-3
    )


def test_a_sweep_shares_upstream_work_and_gives_a_coordinate(experiment, evaluate):
    experiment["systems"] = ["gmm-ubm", "multi-condition"]
    evaluate(experiment)
    experiment["params"]["map"] = {"relevance": [2, 32]}
    cube = evaluate(experiment)
    assert cube.system.values.tolist() == [
        "gmm-ubm[map.relevance=2.0]",
        "gmm-ubm[map.relevance=32.0]",
        "multi-condition",
    ]
    np.testing.assert_array_equal(cube.map_relevance, [2, 32, np.nan])
    assert evaluate.computed.keys() == {"enrol", "score", "figures"}


def test_seeds_and_channels_are_dimensions_only_as_lists(experiment, evaluate, write_audio, random):
    write_audio("rooms/hall.wav", random.normal(0, 0.1, 2000) * np.exp(-np.arange(2000) / 500))
    single = evaluate(experiment | {"seed": 1})
    cube = evaluate(
        experiment
        | {"seed": [0, 1], "channel": {"path": "rooms", "test": ["none", "telephone", "hall"]}},
        out="out",
    )
    assert cube.eer.dims == ("system", "noise", "snr", "channel", "seed")
    xr.testing.assert_equal(cube.eer.sel(seed=1, channel="none", drop=True), single.eer)
    assert len(np.unique(open_results("out", "scores").score.values[0], axis=0)) == 6


@pytest.mark.slow
def test_a_score_depends_on_its_own_trial_alone(experiment, evaluate, own_voices):
    """Neither on the other models and tests, nor on gain."""
    experiment |= {"task": "verification", "systems": ["gmm-ubm", "gmm-svm", "rpca-tvs", "robust"]}
    experiment["systems"] += ["sparse-a", "sparse-b"]
    experiment["params"]["norm"] = {"kind": "s"}
    names = [f"voice00{s}/take00{t}" for s in range(3) for t in range(3)]
    lines = [f"{int(a[:8] == b[:8])} {a} {b}" for a in names[::3] for b in names if a != b]
    found = []
    for chosen in (lines, lines[::5]):
        (own_voices / "trials.txt").write_text("\n".join(chosen))
        evaluate(
            experiment | {"protocol": {"trials": "voices/trials.txt"}}, corpus=own_voices, out="out"
        )
        raw = open_results("out", "scores").load()
        pairs = zip(
            raw.model_id.values[raw.trial_model], raw.test_id.values[raw.trial_test], strict=True
        )
        found.append(dict(zip(pairs, raw.score.values.transpose(2, 0, 1), strict=True)))
        for name, gain in zip(names, 2.0 ** np.arange(-8, 1), strict=True):
            if (path := own_voices / f"{name}.flac").exists():
                soundfile.write(
                    path.with_suffix(".wav"), gain * soundfile.read(path)[0], 8000, "FLOAT"
                )
                path.unlink()
    assert (len(found[0]), len(found[1])) == (24, 5)
    for pair, scores in found[1].items():
        np.testing.assert_allclose(scores, found[0][pair], atol=0.02)


def test_in_verification_no_score_depends_on_who_else_is_enrolled(experiment, evaluate, tmp_path):
    write_voices(tmp_path / "others", 8, 4, 1.5, seed=1)
    experiment["corpus"]["background"] = {"path": "others", "prefix": "other-"}
    experiment |= {"task": "verification", "systems": list(RECIPES), "noise": {}}
    found = []
    for count in (3, 6):
        shutil.copytree(
            experiment["corpus"]["path"],
            f"{count}",
            ignore=lambda _, names, count=count: [n for n in names if n >= f"voice00{count}"],
        )
        evaluate(experiment, corpus=f"{count}", out=f"out{count}")
        found.append(
            open_results(f"out{count}", "scores").score.values.reshape(len(RECIPES), -1, count)
        )
    np.testing.assert_allclose(found[0], found[1][:, :6, :3], atol=2e-3, rtol=1e-3)


def test_one_system_s_failure_spares_the_others(experiment, evaluate):
    experiment["system"] = {"huge": {"base": "gmm-ubm", "ubm": {"components": 8192}}}
    with pytest.warns(SystemFailedWarning, match="huge failed in UBM.*ubm.components"):
        cube = evaluate(experiment, systems=["huge", "gmm-ubm"], out="out")
    assert cube.eer.isnull().all(["noise", "snr"]).values.tolist() == [True, False]
    with pytest.raises(DaskspkError, match="every system failed"):
        evaluate(experiment, systems=["huge"], out="out")
    xr.testing.assert_equal(open_results("out").eer, cube.eer)
