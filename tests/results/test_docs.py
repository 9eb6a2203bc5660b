"""The docs' examples run, and their reference is whole."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from daskspk.settings import Experiment, load
from daskspk.settings.component import Components
from daskspk.systems.catalogue import resolve
from daskspk.systems.settings_table import every_setting


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_queries(root, experiment, evaluate):
    experiment["noise"] = {"test": ["white", "pink"], "snr": [0, 10]}
    evaluate(experiment, systems=["gmm-ubm", "pitch"], out="results/first")
    evaluate(experiment, systems=["exemplar"], out="results/second")
    exec("\n".join(blocks(root / "docs/queries.md", "python")), found := {})
    cube = found["cube"]
    np.testing.assert_allclose(found["low"], cube.eer_mean)
    assert found["pooled"] == pytest.approx(cube.eer_pooled.sel(system="gmm-ubm"))
    assert found["both"].eer.notnull().sum() == 3 * 2 * 3
    assert Path("det.svg").stat().st_size > 5000


def test_the_experiment_file_s_examples_are_valid(root):
    config = tomllib.loads("\n".join(blocks(root / "docs/experiment.md", "toml")))
    assert len(resolve(load(config | {"systems": list(config["system"])}))) == 6


def test_every_key_is_documented(root):
    page = (root / "docs/experiment.md").read_text()
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    keys = [*Experiment.dotted_keys(), *every_setting(Components()).dotted_keys()]
    own_page = {"call", "args", "files", "resources", "max_speakers"}
    assert not {key.rpartition(".")[2] for key in keys} - words - own_page
