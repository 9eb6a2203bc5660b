"""The docs' examples run, and their reference is whole."""

import re
import shlex
import shutil
import tomllib
from glob import glob
from pathlib import Path

import numpy as np
import pytest

import daskspk
from daskspk.corpus.synthetic import write_voices
from daskspk.settings import Experiment, load
from daskspk.settings.component import Components
from daskspk.systems.catalogue import resolve
from daskspk.systems.settings_table import every_setting


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.rendered
def test_the_tutorial(root, voices, client, cli, write_audio, random, capsys):
    """On synthetic voices, so the figures differ from the page's. Its rows and columns may not."""
    page, file = root / "docs/tutorial.md", Path("first.toml")
    names = {}
    shutil.copytree(voices, "data/an4")
    write_audio("data/noise/cafe/cups.wav", random.normal(0, 0.1, 80_000))
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "toml":
            with file.open("a") as opened:
                opened.write(text)
        elif language == "console":
            command, _, shown = text.partition("\n")
            arguments = shlex.split(command.removeprefix("$ daskspk "))
            if arguments[0] == "run":
                # The shared workers do the work, which spares the command a cluster of its own.
                systems = re.findall(r"--system (\S+)", command)
                daskspk.evaluate(file, client, systems=systems, max_speakers=12)
            if arguments[0] == "enrol":
                add_new_speakers()
            arguments = [each for word in arguments for each in sorted(glob(word)) or [word]]  # noqa: PTH207
            printed = cli(*arguments, status=3 * shown.startswith("nobody"))
            assert labels(shown) <= labels(printed)
            if arguments[0] in ("enrol", "verify", "identify"):
                assert printed.split()[0] == shown.split()[0]
        elif language == "python":
            exec(text, names)
        elif language == "text":
            assert labels(text) <= labels(capsys.readouterr().out)
    assert Path("eer.pdf").stat().st_size > 5000
    assert capsys.readouterr().out == "bob\n"


def add_new_speakers():
    """The files that the tutorial names, with voices that its experiment has not heard."""
    write_voices(Path("new"), 3, 6, 3.0, seed=1)
    for speaker, folder in zip(
        ("fbbh", "mwhw", "mtos"), sorted(Path("new").iterdir()), strict=True
    ):
        first, *others = sorted(folder.rename(f"data/an4/{speaker}").iterdir())
        first.rename(first.with_stem(f"cen1-{speaker}-b"))
        for path in others:
            path.rename(path.with_stem(f"an-{path.stem}"))


def labels(output):
    """The first word of each line that has several columns."""
    return set(re.findall(r"^ ?([\w-]+) .*\S  +\S", output, re.MULTILINE))


def test_the_readme_s_table_is_the_tutorial_s(root):
    (table,) = blocks(root / "README.md", "text")
    assert table in (root / "docs/tutorial.md").read_text()


def test_every_page_is_in_the_readme_and_the_site(root):
    pages = {page.name for page in (root / "docs").glob("*.md")}
    assert pages == set(re.findall(r"[\w-]+\.md", (root / "zensical.toml").read_text()))
    assert pages - {"index.md"} == set(
        re.findall(r"docs/([\w-]+\.md)", (root / "README.md").read_text())
    )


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
    own_page = {"call", "args", "files", "resources"}
    assert not {key.rpartition(".")[2] for key in keys} - words - own_page
