"""A manifest in rows: a CSV or TSV table as people save it, or lines of a speaker and a path."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from daskspk.audio.decoding import EXTENSIONS
from daskspk.corpus.files import Locator, is_audio
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.readers.records import Columns, NotAManifestError, meanings
from daskspk.corpus.text import (
    DELIMITERS,
    MAX_TITLE_ROWS,
    Line,
    Row,
    cells,
    is_comment,
    lines,
    table_rows,
)
from daskspk.errors import DaskspkError, refuse
from daskspk.paths import path_of

NAMES_AUDIO = re.compile(rf"\w\.(?:{'|'.join(e[1:] for e in EXTENSIONS)})\b", re.IGNORECASE)


def read_table(path: str, *, listed: bool = False) -> list[Utterance]:
    text = lines(path)
    top = list(islice(text, MAX_TITLE_ROWS))
    headings, rows = _below_header(top, text, listed) or _pairs(path, top, text)
    if path_of(path).stem == "metadata" and "file_name" in headings:
        # A Hugging Face audio folder may keep the paths of an older copy.
        headings = [{"path": "old_path", "file_name": "path"}.get(h, h) for h in headings]
    try:
        columns = Columns(headings, Locator(path_of(path)), listed=listed)
    except ValueError as error:
        raise DaskspkError(f"{path} cannot be read: {error}") from None
    utterances, problems = [], []
    for number, row in rows:
        try:
            utterances.append(columns(row))
        except ValueError as error:
            problems.append(f"line {number}: {error}")
    refuse(f"{path} has rows to mend", problems)
    return utterances


def _below_header(
    top: list[Line], rest: Iterator[Line], listed: bool
) -> tuple[list[str], Iterator[Row]] | None:
    """The header is the line that names the columns of the path and the speaker."""
    for needed in [{"path", "speaker"}] + [{"path"}] * listed:
        for delimiter in DELIMITERS:
            for place, (_, line) in enumerate(top):
                if needed <= set(meanings(header := cells(line, delimiter))) and (
                    needed != {"path"} or header[1:] or delimiter == " "
                ):
                    return header, _rows(header, chain(top[place + 1 :], rest), delimiter)
    return None


def _rows(header: list[str], text: Iterator[Line], delimiter: str) -> Iterator[Row]:
    below = list(islice(text, MAX_TITLE_ROWS))
    has_extensions = any(NAMES_AUDIO.search(line) for _, line in below)

    def is_row(line: str) -> bool:
        return bool(NAMES_AUDIO.search(line)) if has_extensions else delimiter in line

    first, meant = header[0].lower(), meanings(header)
    for number, row in table_rows(chain(below, text), delimiter, is_row):
        if not any(row) or (row[0][:1] == "#" and not any(row[1:]) and not is_row(row[0])):
            continue
        # Tables that were joined end to end repeat their header.
        if row[0].lower() != first or meanings(row) != meant:
            yield number, row


def _pairs(path: str, top: list[Line], rest: Iterator[Line]) -> tuple[list[str], Iterator[Row]]:
    """With no header, each line is a speaker and a path in either order."""
    start = next((i for i, (_, line) in enumerate(top) if NAMES_AUDIO.search(line)), len(top))
    for delimiter in DELIMITERS if top[start:] else "":
        if any(map(is_audio, first := _pair(top[start][1], delimiter))) and len(first) == 2:
            break
    else:
        raise NotAManifestError(
            f'{path} needs a header row with the columns "path" and "speaker", or a speaker and '
            "an audio file on each line"
        )
    rows = [
        (number, row)
        for number, line in chain(top, rest)
        if any(row := _pair(line, delimiter)) and not is_comment(row)
    ]
    above = [row for number, row in rows[:start] if number < top[start][0]]
    if any(len(row) == 2 and "path" in meanings(row) for row in above):
        raise NotAManifestError(f'{path} has no column "speaker"; if another names them, rename it')
    place = int(is_audio(first[0]) and not is_audio(first[1]))
    speakers = {row[place] for _, row in rows[len(above) :] if row[1:]}
    # What is above the first audio file is a title, unless it names a speaker.
    rows = [row for i, row in enumerate(rows) if i >= len(above) or speakers & {*row[1]}]
    if len(speakers) == len(rows) > 2:
        raise NotAManifestError(
            f"{path} has another name on each line, so those are no speakers; for a Kaldi data "
            "directory, give its folder"
        )
    if speakers <= set("0123") and all(re.match(r"id\d{5}/", row[-1]) for _, row in rows):
        raise NotAManifestError(f"{path} lists VoxCeleb's splits; give the folder of its audio")
    return ["speaker", "path"][:: -1 if place else 1], iter(rows)


def _pair(line: str, delimiter: str) -> list[str]:
    """A path may have spaces in it, and a speaker then may not."""
    if delimiter != " " or '"' in line:
        return cells(line.rstrip(delimiter + " "), delimiter)
    words = line.split()
    if sum(map(is_audio, words)) != 1 or not any(map(is_audio, words[-2:])):
        return words
    return (
        line.strip().split(maxsplit=1) if is_audio(words[-1]) else line.strip().rsplit(maxsplit=1)
    )
