"""Score files, as Kaldi, WeSpeaker, SpeechBrain, VoxCeleb's trainer and NIST write them."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice, permutations
from urllib.parse import unquote

import numpy as np
import pandas as pd

from daskspk.arrays import Array
from daskspk.corpus.files import stem
from daskspk.corpus.protocols.lists import flattened
from daskspk.corpus.protocols.sheets import LABELS, SIDES, Sheet, is_number
from daskspk.errors import MAX_LISTED, DaskspkError, refuse

type Places = Callable[[str], int | None]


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
    sheet, (models, tests) = Sheet(path, 3), map(_places, trials.levels)
    model, test, score, label = _columns(sheet, models, tests)
    columns, values, problems, started = array("i"), array("f"), [], False
    side, width = sheet.side(), max(sheet.width, len(sheet.header))
    for number, fields in sheet.rows():
        try:
            if len(fields) != width and not (sheet.header and len(fields) < width):
                raise IndexError
            left, right, value = fields[model], fields[test], float(fields[score].replace(",", "."))
            truth = -1 if label is None else LABELS[fields[label].lower()]
            if side is not None:  # a call that is used only on its first side has no mark
                marked = f"{stem(right)}#{SIDES.index(fields[side]) % 2}"
                right = right if marked[-1] == "0" and tests(marked) is None else marked
        except ValueError, LookupError:
            if started or not sheet.is_title(number, fields, lambda f: tests(f) is not None):
                problems.append(_unread(number, fields))
            continue
        started = True
        if not abs(value) < 1e38:
            problems.append(f"line {number}: the score is not finite")
        elif None not in (pair := (models(left), tests(right))):
            columns.extend((number, *pair, truth))  # type: ignore[arg-type]
            values.append(value)
    if problems and not started:  # then the first line is no better than the rest
        problems = [_unread(*row) for row in islice(sheet.rows(), MAX_LISTED)]
    refuse(f"{path} has faults to mend", problems)
    numbers, *codes, labels = np.asarray(columns).reshape(-1, 4).T
    places = trials.get_indexer(pd.MultiIndex(trials.levels, codes))
    kept = places >= 0
    return numbers[kept], places[kept], np.asarray(values)[kept], labels[kept]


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
