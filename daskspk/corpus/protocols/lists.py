"""Enrolment lists and trial lists, in the forms of Kaldi, VoxCeleb, NIST and spreadsheets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.files import stem
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocols.sheets import ID, LABELS, SIDES, Sheet, as_label, field_at
from daskspk.corpus.text import plain
from daskspk.errors import DaskspkError, refuse

SIDED = re.compile(r"(.+):([abAB])")
NUMBERED = re.compile("(?:utt|utterance|file|path|wav|audio|segment)(?:id)?[12]")
FORMS = '"MODEL TEST target|nontarget" or "1|0 MODEL TEST"'


def flattened(name: str) -> str:
    """Recipes make ids of paths by putting dashes for the slashes.

    >>> {flattened(n) for n in ("id1/x6u/01.wav", "id1-x6u-01", "id1--x6u--01")}
    {'id1-x6u-01'}
    """
    return re.sub(r"[-/\\]+", "-", stem(name))


class Finder:
    """Utterances by id; failing that, by the end of their path. `NAME:b` is a side of a call."""

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self._by_id = {u.id: u for u in utterances}
        self._by_ending: dict[int, dict[str, list[Utterance]]] = {}

    def __call__(self, written: str) -> Utterance | None:
        if found := self._by_id.get(written):
            return found
        if not (sided := SIDED.fullmatch(written)):
            return own[0] if len(own := self._named(written)) == 1 else None
        name, side, channel = stem(sided[1]), sided[2], SIDES.index(sided[2]) % 2
        ids = [f"{name}{mark}{letter}" for mark in "-_" for letter in (side.upper(), side.lower())]
        own = [self._by_id[i] for i in (f"{name}#{channel}", *ids) if i in self._by_id][:1]
        own = own or [u for u in self._named(sided[1]) if (u.origin.channel or 0) == channel]
        return own[0] if len(own) == 1 else None

    def _named(self, written: str) -> list[Utterance]:
        name = stem(written.replace("\\", "/")).removeprefix("./")
        if found := self._by_id.get(written) or self._by_id.get(name):
            return [found]
        depth = name.count("/") + 1
        if depth not in self._by_ending:
            endings = self._by_ending[depth] = defaultdict(list)
            for utterance in self._by_id.values():
                ending = "/".join(stem(utterance.origin.path).split("/")[-depth:])
                endings[ending].append(utterance)
        return self._by_ending[depth].get(name) or self._by_flattened.get(flattened(name), [])

    @cached_property
    def _by_flattened(self) -> dict[str, list[Utterance]]:
        found = defaultdict(list)
        for name, utterance in self._by_id.items():
            found[flattened(name)].append(utterance)
        return found


def has_sides(path: str) -> bool:
    sheet = Sheet(path, 2)
    return sheet.side() is not None or any(SIDED.fullmatch(f) for row in sheet.top for f in row)


def enrolment_rows(path: str, find: Finder) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number, model and utterances: all its other fields, or those under a heading."""
    sheet, started = Sheet(path, 2), False
    if any(map(find, sheet.header)):
        raise DaskspkError(f'{path} needs the header "model utterance", as a row looks like one')
    first, side = sheet.named.get("test", 0), sheet.side()
    model = sheet.named.get("model", int(sheet.named.get("test") == 0))
    # As in spk2utt, the last column may go on past the header.
    last = first + 1 if "test" in sheet.named and first + 1 < len(sheet.header) else None

    def parted(field: str) -> list[str]:
        return [field] if find(field) else re.findall(r"[^\s,]+", field)

    for number, fields in sheet.rows():
        fields = [*fields, *[""] * len(sheet.header)]
        ids = [f for i, f in list(enumerate(fields))[first:last] if i not in (model, side)]
        name, *more = fields[model].split(maxsplit=1) or [""]
        name, ids = (name, more + ids) if any(map(find, more)) else (fields[model], ids)  # m a,b,c
        mark = "" if side is None else "".join(f":{f}" for f in fields[side : side + 1] if f)
        ids = [each for field in ids for each in parted(field)]
        wrong_id = len(ids) == 1 and not sheet.header and len(fields) > 1 and ID.search(ids[0])
        if started := started or bool(wrong_id) or not sheet.is_title(number, ids, find):
            yield number, name, [each + mark for each in ids]


def read_enrolment(path: str, find: Finder, partial: bool) -> dict[str, list[Utterance]]:
    models: dict[str, dict[str, Utterance]] = {}
    problems = []
    for number, name, ids in enrolment_rows(path, find):
        found = [find(written) for written in ids]
        if not (name and ids):
            problems.append(f"line {number} needs a model and an utterance")
        if not partial:
            problems += [f"line {number}: no utterance is called {i}" for i in ids if not find(i)]
        models.setdefault(name, {}).update({u.id: u for u in found if u})
    problems += [
        f"the model {name} has more than one speaker"
        for name, own in models.items()
        if len({u.speaker for u in own.values() if u.has_speaker}) > 1
    ]
    refuse(f"{path} has lines to mend", problems or ([] if models else ["it lists no model"]))
    return {name: [own[i] for i in sorted(own)] for name, own in models.items() if own}


def read_trials(path: str) -> tuple[list[str], Array, Array, Array, Array]:
    """The names in a list, and each trial's line, model and test (as places in them) and label."""
    import polars as pl  # slow to import

    sheet = Sheet(path, 3)
    model, test, label, side = _trial_columns(sheet)
    left, right, is_target = field_at(model), field_at(test), as_label(field_at(label))
    extra = pl.col("fields").list.slice(max(sheet.width, len(sheet.header)))
    run_together = extra.list.eval(as_label(pl.element()).is_not_null()).list.any()
    good = (left != "") & (right != "") & is_target.is_not_null() & ~run_together
    if side is not None:
        right = pl.when(field_at(side) == "").then(right).otherwise(right + ":" + field_at(side))
    table = sheet.table().with_columns(model=left, test=right, label=is_target)
    table = table.with_columns(good=(good & pl.col("test").is_not_null()).fill_null(False))
    trials, bad = table.filter("good"), table.remove("good").select("number", "fields").rows()
    names = pl.concat([trials["model"], trials["test"]]).unique(maintain_order=True)
    if len(trials):  # or the first line is no better than the rest
        first, known = trials["number"][0], set(names).__contains__
        bad = [(n, row) for n, row in bad if n > first or not sheet.is_title(n, row, known)]
    refuse(
        f"in {path}, these lines are neither {FORMS}",
        [f"line {number}: {' '.join(fields)[:100]}" for number, fields in bad],
    )
    if not len(trials):
        raise DaskspkError(f"{path} has no trials; each line is {FORMS}")
    places = pl.col("model", "test").cast(pl.Enum(names)).to_physical().cast(pl.Int32)
    numbers, models, tests, labels = map(np.asarray, trials.select("number", places, "label"))
    return names.to_list(), numbers, models, tests, labels


def _trial_columns(sheet: Sheet) -> tuple[int, int, int, int | None]:
    """Those of the model, the test, the label and the side. A header decides where it can."""
    named, side, label = sheet.named, sheet.side(), _label_column(sheet)
    pair = [i for i, heading in enumerate(sheet.header) if NUMBERED.fullmatch(plain(heading))]
    if len(pair) == 2:
        named = dict(
            zip(("model", "test"), sorted(pair, key=sheet.header.__getitem__), strict=True)
        )
    given = {name: named[name] for name in ("model", "test") if named.get(name, label) != label}
    # A column with no heading is an index.
    filled = [i for i in sorted(sheet.columns(bool)) if sheet.header[i : i + 1] != [""]]
    free = (i for i in [*filled, *range(5)] if i not in (label, side, *given.values()))
    model = given["model"] if "model" in given else next(free)
    test = given["test"] if "test" in given else next(i for i in free if i != model)
    return model, test, label, side


def _label_column(sheet: Sheet) -> int:
    """Ids and further columns may be 0 and 1 too, so a heading counts first, and then words."""
    fitting = sheet.columns(lambda field: field.lower() in LABELS)
    worded = sheet.columns(lambda field: "target" in field.lower() and field.lower() in LABELS)
    third = all(row[2].lower() in LABELS for row in sheet.top if row[2:])
    choices = [sheet.named.get("label"), *worded, 2 if third else 0, 3, *fitting]
    return next((place for place in choices if place in fitting), 2) or 0
