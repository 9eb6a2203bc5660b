"""What trial lists, enrolment lists and score files share: rows of ids, perhaps below a header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from daskspk.corpus.text import MAX_TITLE_ROWS, Line, Row, blocks, cells, is_comment, lines, plain

if TYPE_CHECKING:
    import polars as pl

LABELS = {
    **dict.fromkeys(("target", "tgt", "tar", "1", "1.0", "true", "yes", "same", "genuine"), True),
    **dict.fromkeys(("nontarget", "non-target", "non_target", "non", "imp", "impostor"), False),
    **dict.fromkeys(("imposter", "0", "0.0", "-1", "false", "no", "different"), False),
}
SIDES = ("a", "b", "A", "B")  # of a call, in NIST's keys
_OF = "(?:id|name|utt|uttid|utterance|file|filename|path|wav|audio|segment|segmentid)?s?"
# Where two columns could be one thing, the first of these decides.
HEADINGS = [
    ("model", re.compile(f"(?:model|enroll?(?:ment)?|reference|ref|claim(?:ed)?){_OF}")),
    ("test", re.compile(f"(?:test|segment|seg|probe|query|verification){_OF}")),
    ("label", re.compile("label|targettype|istarget|trialtype|truth|groundtruth")),
    ("score", re.compile("scores?|llr|similarity|cosine")),
    ("side", re.compile("side")),
    ("model", re.compile("(?:speaker|spk)(?:id)?")),
    ("test", re.compile("(?:utterance|utt|file|filename|path|wav|audio)(?:id)?s?")),
    ("label", re.compile("key|class|type|y")),
]
ID = re.compile(r"[\d/]")  # ids have these, and most words do not
SAMPLED = 1000  # rows, from which the columns are judged


class Sheet:
    """A list whose rows have `fewest` fields or more.

    Attributes:
        header: The cells of the header, if there is one. Above it may be a title.
        named: The place of each column that the header names.
        top: The fields of the first rows below it.
        width: How many fields most of those have.
    """

    def __init__(self, path: str, fewest: int) -> None:
        self.path, self._fewest = path, fewest
        top = list(islice(((n, line) for n, line in lines(path) if line.strip()), SAMPLED))
        self._delimiter = _delimiter([line for _, line in top if line[:2] != "# "], fewest)
        self.header: list[str] = []
        widths = Counter(len(fields) for _, fields in self._rows(reversed(top)))
        self.width = max(widths, key=lambda width: (width >= fewest, widths[width]), default=0)
        # A header may be written as a comment.
        first = [(n, self._fields(line.lstrip("# "))) for n, line in top[:MAX_TITLE_ROWS]]
        self._start, self.header = max(
            (row for row in first if self._is_header(row[1])),
            key=lambda row: len(_named(row[1])),
            default=(0, []),
        )
        self.named = _named(self.header)
        # A title of three words, such as "Test speaker list", must not swap the sides.
        strong = _named(self.header, HEADINGS[:2])
        spaced = self._delimiter not in dict(top).get(self._start, "").replace(" ", "")
        if spaced and len(self.named) < fewest and len(strong) < 2:
            self.named = {}
        self.top = [fields for number, fields in self._rows(top) if number > self._start]

    def rows(self) -> Iterator[Row]:
        """All but the header, comments and empty rows."""
        return self._rows(lines(self.path))

    def table(self) -> pl.DataFrame:
        """The same rows, as the columns `number` and `fields`."""
        import polars as pl  # slow to import

        line, mark = pl.col("line"), self._delimiter
        text = pl.Series("line", blocks(self.path), pl.String).to_frame().lazy()
        every = text.select(line.str.split("\n").explode()).with_row_index("number", 1)
        # Nearly all lines have no quotes, padding or empty cells, and need only be cut.
        cell = f'[!-~&&[^"{mark}]]+'
        bare = line.str.contains(f"^{cell}(?:[{mark}]{cell})*$") & ~line.str.starts_with("#")
        bare &= line != mark.join(self.header)
        found = every.with_columns(bare=bare, fields=line.str.split(mark)).collect(
            engine="streaming"
        )
        cut = found.filter("bare").select("number", "fields")
        others = self._rows(found.remove("bare").select("number", "line").iter_rows())
        rest = pl.DataFrame(list(others), cut.schema, orient="row")
        return cut.merge_sorted(rest, "number") if len(rest) else cut

    def _rows(self, text: Iterable[Line]) -> Iterator[Row]:
        for number, line in text:
            fields = self._fields(line)
            if fields and fields != self.header and not ("#" in fields[0] and is_comment(fields)):
                yield number, fields

    def _is_header(self, fields: list[str]) -> bool:
        named = len(_named(fields))
        if any(field.lower() in LABELS or is_number(field) for field in fields):
            # A column may be called "target", but a row of data has ids too.
            named *= named > 1 and not any(map(ID.search, fields))
        sure = named > 1 and (self._delimiter != " " or named == len(fields))
        return len(fields) >= self._fewest and (sure or (named > 0 and len(fields) == self.width))

    def columns(self, fits: Callable[[str], object]) -> list[int]:
        """The columns in which most of the first rows fit, the best first."""
        full = [fields for fields in self.top if len(fields) >= self._fewest]
        counts = Counter(i for fields in full for i, field in enumerate(fields) if fits(field))
        return [
            i for i in sorted(counts, key=lambda i: (-counts[i], i)) if 2 * counts[i] >= len(full)
        ]

    def side(self) -> int | None:
        """The column of NIST's sides, which with no header follows the two ids."""
        unnamed = not self.header and self.width > 3 and 2 in self.columns(SIDES.__contains__)
        return self.named.get("side", 2 if unnamed else None)

    def is_title(self, number: int, fields: list[str], is_id: Callable[[str], object]) -> bool:
        """Whether a row above the first good one is a title, and not a row gone wrong."""
        if number > (self._start or MAX_TITLE_ROWS) or any(map(is_id, fields)):
            return False
        ids = sum(bool(ID.search(field)) for field in fields)
        labelled = any(field.lower() in ("target", "nontarget") for field in fields[2:3])
        return bool(self.header) or (not labelled and (ids < 2 or len(fields) > self.width + 1))

    def _fields(self, line: str) -> list[str]:
        fields = cells(line, self._delimiter)
        while fields and not fields[-1]:
            fields.pop()
        # Hands mix tabs and spaces.
        if self._delimiter == "\t" and len(fields) < self._fewest:
            return cells(line, " ")
        return fields


def field_at(place: int) -> pl.Expr:
    """One column of a `Sheet.table`. It is null in rows that are too short."""
    import polars as pl

    return pl.col("fields").list.get(place, null_on_oob=True)


def as_label(field: pl.Expr) -> pl.Expr:
    """True for a target, false for a non-target, and null for any other word."""
    return field.str.to_lowercase().replace_strict(LABELS, default=None)


def is_number(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return False
    return True


def _named(
    fields: list[str], headings: list[tuple[str, re.Pattern[str]]] = HEADINGS
) -> dict[str, int]:
    named: dict[str, int] = {}
    for meaning, pattern in headings:
        for place, field in enumerate(fields):
            if pattern.fullmatch(plain(field)) and not re.search(r"[./]", field):
                named.setdefault(meaning, place)
    return named


def _delimiter(top: list[str], fewest: int) -> str:
    """The first that parts most of the lines or, below a long title, the last two."""
    for delimiter in "\t;,|":
        parted = [line for line in top if len(cells(line, delimiter)) >= fewest]
        # Commas may only be the decimal marks of a list that spaces part.
        decimal = delimiter == "," and all(
            len(line.split()) >= fewest and not re.search(r"\D,|,\D", line) for line in parted
        )
        if not decimal and (2 * len(parted) > len(top) or parted[-2:] == top[-2:]):
            return delimiter
    return " "
