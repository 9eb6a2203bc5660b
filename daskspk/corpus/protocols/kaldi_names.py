"""The names under which audio and trials go out to other toolkits, and scores come back."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np
import pandas as pd

from daskspk.arrays import Array, Hertz
from daskspk.corpus.protocol import Pairs, Trials, numbered

if TYPE_CHECKING:
    import polars as pl

ABOUT = "about"


def kaldi_id(name: str) -> str:
    """Kaldi's files part their fields at spaces.

    >>> kaldi_id("Ana María/take 1")
    'Ana%20Mar%C3%ADa/take%201'
    """
    return quote(name, safe="/@+")


def kaldi_ids(names: Iterable[str], places: Array) -> pd.Categorical:
    """The ids of the names at those places."""
    return pd.Categorical([kaldi_id(name) for name in names])[places]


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


def trial_names(folds: Sequence[Trials]) -> tuple[pd.Categorical, pd.Categorical, Array]:
    """The trials' models, tests and labels, in the order of the scores."""
    columns = []
    for trials in folds:
        pairs = trials.pairs or Pairs.full(len(trials.tests), len(trials.models))
        models = kaldi_ids((model.id for model in trials.models), pairs.models)
        tests = kaldi_ids((test.id for test in trials.tests), pairs.tests)
        columns.append((models, tests, pairs.is_target(*numbered(trials.tests, trials.models))))
    *sides, labels = zip(*columns, strict=True)
    models, tests = map(pd.api.types.union_categoricals, sides)
    return models, tests, np.concatenate(labels)


class TrialFiles:
    """Writes files whose lines start with each trial's model and test."""

    def __init__(self, *sides: pd.Categorical) -> None:
        import polars as pl  # slow to import

        models, tests = (pl.Series(list(each.categories)).gather(each.codes) for each in sides)
        self._starts = (models + " " + tests).to_frame("trial")

    def write(self, path: Path, last: Array | pl.Series) -> None:
        table = self._starts.with_columns(last=last)
        with path.open("wb") as file:
            table.write_csv(file, include_header=False, separator=" ", quote_style="never")

    def write_labels(self, is_target: Array, folders: Sequence[Path]) -> None:
        """The same file `trials` in each folder."""
        import polars as pl

        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        labels = pl.Series(["nontarget", "target"]).gather(is_target.astype(np.uint32))
        self.write(first := folders[0] / "trials", labels)
        for folder in folders[1:]:
            shutil.copyfile(first, folder / "trials")


def write_about(folder: Path, rate: Hertz, measure: str, audio: str = "") -> None:
    """Say how a condition's audio was made. Its digest, `audio`, ties imported scores to it."""
    lines = {"sample_rate": rate, "snr_measure": measure, "audio": audio}
    (folder / ABOUT).write_text(
        "".join(f"{key} {value}\n" for key, value in lines.items() if value)
    )
