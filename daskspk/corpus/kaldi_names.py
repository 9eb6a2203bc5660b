"""The names under which audio and trials go out to other toolkits, and scores come back."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from daskspk.arrays import Array, Hertz
from daskspk.corpus.protocol import Pairs, Trials, numbered

ABOUT = "about"


def kaldi_id(name: str) -> str:
    """Kaldi's files part their fields at spaces.

    >>> kaldi_id("Ana María/take 1")
    'Ana%20Mar%C3%ADa/take%201'
    """
    return quote(name, safe="/@+")


def kaldi_ids(names: Iterable[str]) -> Array:
    return np.array([kaldi_id(name) for name in names], object)


def condition_name(
    axes: Collection[str], noise: str | None, snr: float, channel: str, duration: float = np.inf
) -> str:
    """
    >>> condition_name([], "white", 5.0, "none"), condition_name(["channel"], None, 0, "hall", 2)
    ('white_5dB', 'clean_hall_2s')
    """
    name = (f"{noise}_{snr:g}dB" if noise else "clean") + f"_{channel}" * ("channel" in axes)
    return quote(name + f"_{duration:g}s" * (duration < np.inf), safe="")


def seed_folder(axes: Collection[str], seed: int) -> str:
    return f"seed{seed}" if "seed" in axes else "."


def trial_names(folds: Sequence[Trials]) -> tuple[Array, Array, Array]:
    """The trials' models, tests and labels, in the order of the scores."""
    columns = []
    for trials in folds:
        pairs = trials.pairs or Pairs.full(len(trials.tests), len(trials.models))
        models = kaldi_ids(model.id for model in trials.models)[pairs.models]
        tests = kaldi_ids(test.id for test in trials.tests)[pairs.tests]
        claimed, true = numbered(trials.models, trials.tests)
        columns.append((models, tests, claimed[pairs.models] == true[pairs.tests]))
    models, tests, is_target = map(np.concatenate, zip(*columns, strict=True))
    return models, tests, is_target


def write_trials(models: Array, tests: Array, is_target: Array, folders: Sequence[Path]) -> None:
    """The same file `trials` in each folder."""
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    labels = np.array(["nontarget\n", "target\n"], object)[is_target.astype(np.int8)]
    with (first := folders[0] / "trials").open("w") as file:
        file.writelines(map(" ".join, zip(models, tests, labels, strict=True)))
    for folder in folders[1:]:
        shutil.copyfile(first, folder / "trials")


def write_about(folder: Path, rate: Hertz, measure: str, audio: str = "") -> None:
    """Say how a condition's audio was made. Its digest, `audio`, ties imported scores to it."""
    lines = {"sample_rate": rate, "snr_measure": measure, "audio": audio}
    (folder / ABOUT).write_text(
        "".join(f"{key} {value}\n" for key, value in lines.items() if value)
    )
