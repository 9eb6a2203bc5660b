"""Lines and cells of the lists that toolkits, spreadsheets and hands write."""

import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from daskspk.errors import DaskspkError
from daskspk.paths import filesystem

type Line = tuple[int, str]
type Row = tuple[int, list[str]]

LARGEST_LIST = 2**32
LONGEST_LINE = 2**20
BLOCK = 2**16  # characters
MAX_TITLE_ROWS = 30
MAX_LINES_IN_CELL = 100
DELIMITERS = "\t;,| "  # the space stands for any white space


def lines(path: str | Path, longest: int = LONGEST_LINE) -> Iterator[Line]:
    """The lines of a UTF-8 text file, which may be gzipped, with their numbers."""
    return enumerate((line for block in blocks(path, longest) for line in block.split("\n")), 1)


def blocks(path: str | Path, longest: int = LONGEST_LINE) -> Iterator[str]:
    """The same, as runs of whole lines, each without its last line end."""
    packing, size = "gzip" if str(path).lower().endswith(".gz") else None, 0
    try:
        with filesystem(str(path)).open(
            str(path), "rt", compression=packing, encoding="utf-8-sig"
        ) as file:
            while block := file.read(BLOCK):
                room = longest - (len(block) - block.rfind("\n") - 1)
                block += (rest := file.readline(room))
                if len(rest) == room or (size := size + len(block)) > LARGEST_LIST:
                    raise DaskspkError(f"{path} is over 4 GB, or has a line over 1 MB")
                if "\0" in block:
                    raise UnicodeError
                # Files that were joined end to end have byte-order marks in the middle.
                yield block.removesuffix("\n").replace("\ufeff", "")
    except UnicodeError:
        raise DaskspkError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DaskspkError(f"cannot read {path}: {cause}") from None


def entries(path: str | Path, longest: int = LONGEST_LINE) -> Iterator[Line]:
    """The lines that are neither blank nor comments, stripped."""
    for number, line in lines(path, longest):
        if (text := line.strip()) and not (text[0] == "#" and is_comment(text.split())):
            yield number, text


def is_comment(fields: list[str]) -> bool:
    """An id may start with "#", so a comment has a space after it, or only that one word.

    >>> [is_comment(line.split()) for line in ("# of May", "#----", "#12 ann")]
    [True, True, False]
    """
    first = fields[0]
    return first[:1] == "#" and (len(fields) == 1 or not first.split()[0].strip("#"))


def cells(line: str, delimiter: str) -> list[str]:
    """Quotes count only round a whole cell. Elsewhere they are text, as in Common Voice.

    >>> cells('"a, b" ,5" disk,"Wait', ",")
    ['a, b', '5" disk', '"Wait']
    """
    if '"' not in line:
        return line.split() if delimiter == " " else [c.strip() for c in line.split(delimiter)]
    found = _cell(delimiter).findall(line.strip() + " " if delimiter == " " else line + delimiter)
    return [(quoted.replace('""', '"') or plain).strip() for quoted, plain in found]


@cache
def _cell(delimiter: str) -> re.Pattern[str]:
    if delimiter == " ":
        return re.compile(r'(?:"((?:[^"]|"")*+)"|(\S+))\s+')
    mark, barred = re.escape(delimiter), '"\t' if delimiter == "\t" else '"'
    return re.compile(rf'(?: *+"((?:[^{barred}]|"")*+)" *|([^{mark}]*)){mark}')


def table_rows(
    text: Iterable[Line], delimiter: str, is_row: Callable[[str], bool]
) -> Iterator[Row]:
    """A quoted cell may hold line breaks, but never a second row: that quote is a stray one."""
    rest, ahead = iter(text), deque[Line]()
    while line := ahead.popleft() if ahead else next(rest, None):
        number, joined = line
        if joined.count('"') % 2:
            rows = int(is_row(joined))
            for place in range(MAX_LINES_IN_CELL):
                if place == len(ahead):
                    if not (line := next(rest, None)):
                        break
                    ahead.append(line)
                if (rows := rows + is_row(ahead[place][1])) > 1:
                    break
                if ahead[place][1].count('"') % 2:
                    joined = "\n".join([joined, *(ahead.popleft()[1] for _ in range(place + 1))])
                    break
        yield number, cells(joined, delimiter)


def plain(heading: str) -> str:
    """
    >>> plain("# Speaker_ID ")
    'speakerid'
    """
    return "".join(filter(str.isalnum, heading.lower()))


def synonyms(**names: str) -> dict[str, str]:
    """What each plain heading means, from each meaning's other headings."""
    return {other: name for name, others in names.items() for other in (name, *others.split())}
