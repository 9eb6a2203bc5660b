"""From one entry of a manifest, be it a table's row or a JSON object, to an utterance."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import Locator, stem
from daskspk.corpus.manifest import Utterance, column_names, gender_of
from daskspk.corpus.text import plain, synonyms
from daskspk.errors import DaskspkError

# Each column, and its other headings. Case, spaces and underscores do not count.
HEADINGS = synonyms(
    path="file filename filepath wav audio audiopath audiofile audiofilepath wavpath wavfile "
    "wavfilename",
    speaker="speakerid spk spkid spkr spkrid clientid",
    id="utterance utteranceid utt uttid",
    recording="recordingid session",
    gender="sex",
    split="",
    start="starttime begin begintime offset startsec startseconds",
    end="stop endtime stoptime endsec endseconds",
    channel="",
)
SECOND_CHOICES = synonyms(speaker="speakername talker", id="key")
SPEECHBRAIN = {"id", "duration", "wav", "start", "stop"}
OTHER_UNITS = re.compile(r"(start|begin|offset|end|stop)(time)?(ms|msec|samples?|frames?)|wavopts")
FEWEST_SAMPLES = 400  # of an utterance


class NotAManifestError(DaskspkError):
    """The file is something else, and no manifest with faults in it."""


def meanings(headings: Sequence[str]) -> list[str]:
    """What each heading means; empty for the other columns."""
    names = [plain(heading) for heading in headings]
    meant = [HEADINGS.get(name, "") for name in names]
    # Beside a column "path", a column "file" is something else.
    meant = ["" if m != name and m in names else m for name, m in zip(names, meant, strict=True)]
    # NeMo calls the speaker a label. Elsewhere a label may be anything.
    second = SECOND_CHOICES | ({"label": "speaker"} if "audiofilepath" in names else {})
    for place, name in enumerate(names):
        if not meant[place] and name in second and second[name] not in meant:
            meant[place] = second[name]
    return meant


class Columns:
    """The headings of a manifest, which turn its rows into utterances."""

    def __init__(self, headings: Sequence[str], locator: Locator, *, listed: bool = False) -> None:
        """With `listed`, a trial list says who speaks, so the manifest need not."""
        self._meant, self._locator, self._listed = meanings(headings), locator, listed
        names = [plain(heading) for heading in headings]
        if twice := [name for name in self._meant if name and self._meant.count(name) > 1]:
            raise ValueError(f"it has two columns for {twice[0]}; rename one")
        unit = next(filter(OTHER_UNITS.fullmatch, names), None)
        if unit and "start" not in self._meant:
            raise ValueError(f'for "{unit}", give the columns "start" and "end" in seconds')
        self._others = [i for i, heading in enumerate(headings) if heading and not self._meant[i]]
        self._names = column_names(tuple(headings[i] for i in self._others))
        self._duration = names.index("duration") if "duration" in names else len(names)
        self._is_speechbrain, self._is_nemo = set(names) >= SPEECHBRAIN, "audiofilepath" in names
        self._has_offset = "offset" in names

    def __call__(self, cells: Sequence[str]) -> Utterance:
        if any(cells[len(self._meant) :]):
            raise ValueError("it has more cells than the header; put quotes round such a path")
        cells = [*cells, *[""] * (len(self._meant) + 1 - len(cells))]
        row = dict(zip(self._meant, cells, strict=False))
        if not row.get("path") or not (row.get("speaker") or self._listed):
            raise ValueError(f"it has no {'speaker' if row.get('path') else 'path'}")
        start, end, in_samples = self._times(row, cells[self._duration])
        channel = channel_of(row.get("channel", ""))
        whole = Origin(self._locator(row["path"]), in_samples=in_samples)
        file = stem(row["path"].replace("\\", "/").removeprefix("./"))
        part = "" if start is None else f"@{start:.3f}"
        name = row.get("id") or file + part + ("" if channel is None else f"#{channel}")
        return Utterance(
            name,
            speaker_of(row.get("speaker", "")) or name,
            excerpt(whole, start or 0.0, end, channel),
            row.get("recording") or (file if start is not None or end is not None else ""),
            gender_of(row.get("gender", "")),
            row.get("split", "").lower(),
            columns=self._names,
            # Most values come up many times, and interning stores each of them once.
            values=tuple(sys.intern(cells[i]) for i in self._others),
        )

    def _times(self, row: dict[str, str], duration: str) -> tuple[float | None, float | None, bool]:
        start, end = (seconds(row[k], k) if row.get(k) else None for k in ("start", "end"))
        if self._is_speechbrain and start is not None and end is not None and duration:
            if start == end:
                return start, None, True  # to the end of the file
            # No excerpt is longer than its duration, so these count samples.
            return start, end, end - start >= max(FEWEST_SAMPLES, seconds(duration, "duration") + 2)
        if end is None and duration and (start is not None or self._is_nemo):
            end = (start or 0) + length if (length := seconds(duration, "duration")) else None
        return (start or None if self._has_offset else start), end, False


def speaker_of(text: str) -> str:
    """Names that look alike must not make two speakers of one."""
    if text.isascii() and text.isalnum():
        return text
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text):
        raise ValueError(f"a spreadsheet has rounded the speaker to {text}; import it as text")
    return " ".join(unicodedata.normalize("NFC", text).split())


def channel_of(text: str) -> int | None:
    """Channels count from 0, and NIST calls the first two A and B."""
    if (name := text.removesuffix(".0").lower()) in ("", "a", "b"):
        return "ab".index(name) if name else None
    if not re.fullmatch("[0-9]{1,4}", name):
        raise ValueError(f'channel is "{text}"; channels count from 0')
    return int(name)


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
    return Origin(origin.path, start, end, channel, origin.is_command, origin.in_samples)


def texts(items: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """The plain values of a JSON object, as text."""
    return {
        name: "" if value is None else str(value).strip()
        for name, value in items
        if not isinstance(value, list | dict)
    }


@contextmanager
def noting(problems: list[str], where: str) -> Iterator[None]:
    """Adds what is wrong with a JSON entry, which may have any shape, to the problems."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        problems.append(f"{where}: {f'{error} is missing' if type(error) is KeyError else error}")
