"""Score files, as Kaldi, WeSpeaker, SpeechBrain, VoxCeleb's trainer and NIST write them."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import permutations
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pandas as pd

from daskspk.arrays import Array
from daskspk.corpus.files import stem
from daskspk.corpus.protocols.lists import flattened
from daskspk.corpus.protocols.sheets import LABELS, SIDES, Sheet, as_label, field_at, is_number
from daskspk.errors import DaskspkError, refuse

if TYPE_CHECKING:
    import polars as pl

type Places = Callable[[str], int | None]

MARKS = {side: f"#{place % 2}" for place, side in enumerate(SIDES)}


def read_scores(path: str, trials: pd.MultiIndex, is_target: Array) -> Array:
    """A score for each (model, test), from lines in any order. Other pairs are passed over."""
    numbers, places, values, labels = _lines(path, trials)
    scores, firsts = np.full(len(trials), np.nan, np.float32), ~pd.Index(places).duplicated()
    scores[places[firsts]] = values[firsts]
    again, heading = np.flatnonzero(scores[places] != values), f"{path} has faults to mend"
    repeated = zip(numbers[again], trials[places[again]], strict=True)
    refuse(heading, [f"line {n} gives a second score for {m} {t}" for n, (m, t) in repeated])
    wrong = numbers[(labels >= 0) & (labels != is_target[places])]
    refuse(heading, [f"line {n} has a label that is not the trial's" for n in wrong])
    refuse(heading, [f"no score for {m} {t}" for m, t in trials[np.isnan(scores)]])
    return scores


def _lines(path: str, trials: pd.MultiIndex) -> tuple[Array, Array, Array, Array]:
    """Of each line that scores a trial: its number, the trial's place, the score and any label."""
    import polars as pl  # slow to import

    sheet, (models, tests) = Sheet(path, 3), map(_places, trials.levels)
    model, test, score, label = _columns(sheet, models, tests)
    side, width = sheet.side(), max(sheet.width, len(sheet.header))
    table, count = sheet.table(), pl.col("fields").list.len()
    read = (
        table.lazy()
        .select(
            fits=pl.when(count <= width if sheet.header else count == width).then(True),
            model=field_at(model),
            test=field_at(test),
            score=field_at(score).str.replace(",", ".", literal=True).cast(float, strict=False),
            label=pl.lit(-1) if label is None else as_label(field_at(label)).cast(pl.Int32),
            side=pl.lit("") if side is None else field_at(side).replace_strict(MARKS, default=None),
        )
        .collect(engine="streaming")
    )
    whole = read.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    read = read.with_columns(table["number"]).filter(whole)
    first = read["number"][0] if len(read) else 0  # with no good line, none is a title
    problems = {
        number: _unread(number, fields)
        for number, fields in table.filter(~whole).iter_rows()
        if number > first or not sheet.is_title(number, fields, lambda f: tests(f) is not None)
    }
    infinite = read.remove(pl.col("score").abs() < 1e38)["number"]
    problems |= {number: f"line {number}: the score is not finite" for number in infinite}
    refuse(f"{path} has faults to mend", [problems[number] for number in sorted(problems)])

    def with_side(text: str) -> int | None:
        """A call that is used only on its first side has no mark."""
        found = tests(stem(name := text[:-2]) + text[-2:])
        return tests(name) if found is None and text.endswith("#0") else found

    sides = (read["test"], tests) if side is None else (read["test"] + read["side"], with_side)
    codes = [_looked_up(read["model"], models), _looked_up(*sides)]
    places = trials.get_indexer(pd.MultiIndex(trials.levels, codes))
    numbers, values, labels = (
        read[n].to_numpy()[places >= 0] for n in ("number", "score", "label")
    )
    return numbers, places[places >= 0], values.astype(np.float32), labels


def _looked_up(names: pl.Series, find: Places) -> Array:
    """Each name's place, or -1."""
    found = {name: place for name in names.unique() if (place := find(name)) is not None}
    return names.replace_strict(found, default=-1).to_numpy().astype(int)


def _unread(number: int, fields: list[str]) -> str:
    return f"line {number} is not MODEL TEST SCORE: {' '.join(fields)[:100]}"


def _places(names: Sequence[str]) -> Places:
    """Finds a name as it was exported or, where that is plain, as the corpus's lists have it."""
    exact = {name: place for place, name in enumerate(names)}
    loose: dict[str, int | None] = {}
    for name, place in exact.items():
        for key in {flattened(unquote(each)) for each in (name, name.rpartition("/")[2])}:
            loose[key] = None if key in loose else place
    return cache(lambda name: exact[name] if name in exact else loose.get(flattened(name)))


def _columns(sheet: Sheet, models: Places, tests: Places) -> tuple[int, int, int, int | None]:
    """Those of the model, the test, the score and the label."""
    named, rows = sheet.named, [row for row in sheet.top if len(row) == sheet.width]
    numeric, first = sorted(sheet.columns(is_number)), range(min(sheet.width, 6))
    if "model" in named and "test" in named:
        ids = named["model"], named["test"]
    else:
        hits = Counter(
            (i, j)
            for row in rows
            for i, j in permutations(first, 2)
            if models(row[i]) is not None and tests(row[j]) is not None
        )
        # Where utterances are models too, both orders fit, and the model comes first.
        ids = max(
            sorted(hits), key=lambda pair: hits[pair] * (1 + (pair[0] < pair[1])), default=(0, 1)
        )
        if not hits and len(texts := [i for i in first if i not in numeric]) > 1:
            ids = texts[0], texts[1]
    others = [i for i in range(sheet.width) if i not in ids and sheet.header[i : i + 1] != [""]]
    # A score of 1.0 is no label.
    labels = [
        i for i in others if all(row[i].lower() in LABELS and "." not in row[i] for row in rows)
    ]
    scores = [i for i in numeric if i in others and i not in labels]
    if "score" in named:
        return *ids, named["score"], named.get("label") if named.get("label") in labels else None
    if not scores:  # they may be whole numbers, or the file may be a trial list
        return *ids, max([i for i in labels if i in numeric and i > ids[1]], default=2), None
    # WeSpeaker's score is followed by the label, and then by what its calibration uses.
    if scores[1:] and scores[0] + 1 not in labels:
        raise DaskspkError(
            f'{sheet.path} has several columns of numbers; add a header that calls one "score", '
            'as in "model test score other"'
        )
    return *ids, scores[0], next(iter(labels), None)
