"""Enrolment lists and trial lists, in Kaldi's and VoxCeleb's forms."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.files import cells, numbered, sniff, stem
from daskspk.corpus.manifest import Utterance
from daskspk.errors import DaskspkError, refuse

LABELS = {
    **dict.fromkeys(("target", "tgt", "1", "true"), True),
    **dict.fromkeys(("nontarget", "non-target", "imp", "impostor", "0", "false"), False),
}
HEADINGS = {"enrol", "enroll", "enrolment", "enrollment", "model", "modelid", "speaker", "label"}
MAX_TITLE_ROWS = 10


class Finder:
    """Utterances by id; failing that, by the end of their path, as VoxCeleb's lists have it."""

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self._by_id = {u.id: u for u in utterances}
        self._by_ending: dict[int, dict[str, Utterance | None]] = {}

    def __call__(self, written: str) -> Utterance | None:
        name = stem(written.replace("\\", "/"))
        if found := self._by_id.get(written) or self._by_id.get(name):
            return found
        depth = name.count("/") + 1
        if depth not in self._by_ending:
            endings = self._by_ending[depth] = {}
            for utterance in self._by_id.values():
                ending = "/".join(stem(utterance.origin.path).split("/")[-depth:])
                endings[ending] = None if ending in endings else utterance
        return self._by_ending[depth].get(name)


def rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """Fields parted by white space, or by the tabs, commas or semicolons of a spreadsheet."""
    top = [line for _, line in islice(numbered(path), 2 * MAX_TITLE_ROWS)]
    delimiter, _ = sniff(top, lambda fields: len(fields) > 1, len(top) // 2 + 1) or (" ", 0)
    for number, line in numbered(path):
        if fields := list(filter(None, cells(line, delimiter))):
            yield number, fields


def read_enrolment(path: str, find: Finder, partial: bool) -> dict[str, list[Utterance]]:
    """Lines of a model's name and one or more of its utterances, as in spk2utt."""
    models: dict[str, dict[str, Utterance]] = {}
    problems = []
    for number, (name, *ids) in rows(path):
        found = [find(written) for written in ids]
        if not models and not any(found) and (not ids or name.lower() in HEADINGS):
            continue  # a title or a header
        if not ids:
            problems.append(f"line {number} has a model and no utterance")
        if not partial:
            problems += [f"line {number}: no utterance is called {i}" for i in ids if not find(i)]
        models.setdefault(name, {}).update({u.id: u for u in found if u})
    problems += [
        f"the model {name} has more than one speaker"
        for name, own in models.items()
        if len({u.speaker for u in own.values()}) > 1
    ]
    refuse(f"{path} has lines to mend", problems or ([] if models else ["it lists no model"]))
    return {name: [own[i] for i in sorted(own)] for name, own in models.items() if own}


def read_trials(path: str) -> tuple[list[str], Array, Array, Array, Array]:
    """The names in a list, and each trial's line, model and test (as places in them) and label."""
    top = [fields for _, fields in islice(rows(path), 1000) if len(fields) == 3]
    first, last = (sum(fields[i].lower() in LABELS for fields in top) for i in (0, 2))
    label, model, test = (0, 1, 2) if first > last else (2, 0, 1)
    names: dict[str, int] = {}
    columns, problems = array("i"), []
    for number, fields in rows(path):
        if len(fields) == 3 and (is_target := LABELS.get(fields[label].lower())) is not None:
            left, right = (names.setdefault(fields[i], len(names)) for i in (model, test))
            columns.extend((number, left, right, is_target))
        elif columns or number > MAX_TITLE_ROWS or _is_mistyped(fields, label):
            problems.append(f"line {number}: {' '.join(fields)[:100]}")
    forms = '"MODEL TEST target|nontarget" or "1|0 MODEL TEST"'
    refuse(f"in {path}, these lines are neither {forms}", problems)
    if not columns:
        raise DaskspkError(f"{path} has no trials; each line is {forms}")
    numbers, models, tests, labels = np.frombuffer(columns, np.int32).reshape(-1, 4).T
    return list(names), numbers, models, tests, labels.astype(bool)


def _is_mistyped(fields: list[str], label: int) -> bool:
    """Whether a line above the first trial is a trial gone wrong, and not a title or header."""
    worded = {field.lower() for field in fields}
    if len(fields) == 3 and worded & HEADINGS:
        return False
    ids = sum(any(c.isdigit() or c == "/" for c in field) for field in fields)
    return (len(fields) in (2, 3) and ids >= 2) or fields[-min(label, 1)].lower() in LABELS
