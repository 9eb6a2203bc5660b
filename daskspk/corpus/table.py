"""A CSV or TSV manifest, as a spreadsheet or a person saves it."""

import csv
import math
import sys
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import DELIMITERS, lines, locate, sniff, stem
from daskspk.corpus.manifest import Utterance, column_names, gender_of
from daskspk.errors import DaskspkError, refuse
from daskspk.paths import path_of

# Each column, and its other headings. Case, spaces and underscores do not count.
COLUMNS = {
    "path": ("file", "filename", "filepath", "wav", "audio", "audiopath"),
    "speaker": ("speakerid", "spk", "spkid"),
    "id": ("utterance", "utteranceid", "utt", "uttid"),
    "recording": ("recordingid", "session"),
    "gender": ("sex",),
    "split": (),
    "start": (),
    "end": ("stop",),
    "channel": (),
}
HEADINGS = {other: name for name, others in COLUMNS.items() for other in (name, *others)}
MAX_TITLE_ROWS = 30


def read_table(path: str) -> list[Utterance]:
    utterances, problems, folder = [], [], path_of(path).parent
    _, headings = next(rows := _rows(path))
    header = _names(headings)
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise DaskspkError(f"{path} has two columns for {twice[0]}; rename one")
    others = [i for i, heading in enumerate(headings) if heading and not header[i]]
    columns = column_names(headings[i] for i in others)
    for number, row in rows:
        # Tables that were joined end to end repeat their header.
        if not any(row) or (row[0].lower() in HEADINGS and _names(row) == header):
            continue
        try:
            if any(row[len(header) :]):
                raise ValueError("it has more cells than the header; put quotes round such a path")
            # Most values come up many times, and interning stores each of them once.
            values = tuple(sys.intern(row[i]) if i < len(row) else "" for i in others)
            named = dict(zip(header, row, strict=False))
            utterances.append(_utterance(named, folder, columns, values))
        except ValueError as error:
            problems.append(f"line {number}: {error}")
    refuse(f"{path} has rows to mend", problems)
    return utterances


def seconds(text: str | float, name: str) -> float:
    """A time, with a decimal point or comma."""
    try:
        if math.isfinite(value := float(str(text).replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f'{name} is "{text}", which is not a number of seconds')


def excerpt(origin: Origin, start: float, end: float | None, channel: int | None = None) -> Origin:
    """A part of a recording. An end of −1 is the recording's own, as in Kaldi."""
    end = None if end == -1 else end
    if start < 0 or (end is not None and end <= start):
        raise ValueError(f"the times {start:g} and {end} are not a start and a later end")
    return Origin(origin.path, start, end, channel, origin.is_command)


def _utterance(
    row: dict[str, str], folder: Path, columns: tuple[str, ...], values: tuple[str, ...]
) -> Utterance:
    if empty := [name for name in ("path", "speaker") if not row.get(name)]:
        raise ValueError(f"it has no {empty[0]}")
    start, end = (seconds(row[k], k) if row.get(k) else None for k in ("start", "end"))
    channel = row.get("channel", "").removesuffix(".0")
    if channel and not channel.isdecimal():
        raise ValueError(f'channel is "{channel}"; channels count from 0')
    whole = Origin(locate(row["path"], folder))
    origin = excerpt(whole, start or 0.0, end, int(channel) if channel else None)
    file = stem(row["path"].replace("\\", "/").removeprefix("./"))
    part = (f"@{start:.3f}" if start is not None else "") + (f"#{channel}" if channel else "")
    recording = row.get("recording") or (file if start is not None else "")
    gender, split = gender_of(row.get("gender", "")), row.get("split", "").lower()
    # Names that look alike must not make two speakers of one.
    speaker = " ".join(unicodedata.normalize("NFC", row["speaker"]).split())
    name = row.get("id") or file + part
    return Utterance(name, speaker, origin, recording, gender, split, 0, columns, values)


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """The header, which is the line that names path and speaker, and then the rows below it."""
    text = lines(path)
    top = list(islice(text, MAX_TITLE_ROWS))
    try:
        found = sniff(top, lambda row: {"path", "speaker"} <= set(_names(row)), 1, DELIMITERS + "|")
        if not found:
            raise DaskspkError(f'{path} needs a header row with the columns "path" and "speaker"')
        delimiter, above = found
        reader = csv.reader(chain(top[above:], text), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            yield above + reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise DaskspkError(f"{path} is not a table ({error}); look for an open quote") from None


def _names(cells: list[str]) -> list[str]:
    plain = ["".join(filter(str.isalnum, cell.lower())) for cell in cells]
    meant = [HEADINGS.get(name, "") for name in plain]
    # Beside a column "path", a column "file" is something else.
    return ["" if m != name and m in plain else m for name, m in zip(plain, meant, strict=True)]
