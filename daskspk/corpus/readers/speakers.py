"""What a corpus's own tables say about its speakers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from daskspk.corpus.manifest import KNOWN, Utterance, column_names, gender_of
from daskspk.corpus.readers.kaldi import pairs
from daskspk.corpus.readers.records import HEADINGS, meanings
from daskspk.corpus.text import DELIMITERS, MAX_TITLE_ROWS, cells, lines, plain, synonyms

type Table = dict[str, dict[str, str]]  # by speaker, then by column

TABLES = re.compile(
    r"spk2(?!utt|num|warp)\w+|vox[12]_meta\.csv|spkrinfo\.txt|speaker\.info"
    r"|speakers?(?:[-_]?(?:info|meta|metadata))?\.(?:txt|csv|tsv)",
    re.IGNORECASE,
)
NAMES = synonyms(
    speaker="id reader voxceleb1id voxceleb2id speakerid spk spkid clientid",
    gender="sex",
    split="set",
    accent="accents",
    name="vggface1id",
    dialect="dr",
    education="edu",
    height="ht",
)


def with_metadata(utterances: list[Utterance], folders: Iterable[Path]) -> list[Utterance]:
    """Add the speaker tables in some folders, and give all the utterances the same columns."""
    speakers = {u.speaker for u in utterances}
    # VCTK's and TIMIT's tables leave out the letter that their speakers' names start with.
    names = {
        name[1:].lower(): name for name in speakers if re.fullmatch(r"\D(\d{3,4}|\D{3}\d)", name)
    }
    names |= {name.lower(): name for name in speakers}
    known: Table = {}
    for file in chain.from_iterable(map(_tables, folders)):
        for written, row in _read(file):
            if speaker := written if written in speakers else names.get(written.lower()):
                known[speaker] = row | known.get(speaker, {})
    shapes = dict.fromkeys(u.columns for u in utterances)
    if not known and len(shapes) < 2:
        return utterances
    columns = tuple(c for c in dict.fromkeys(chain(*shapes, *known.values())) if c not in KNOWN)

    def filled(u: Utterance) -> Utterance:
        own, row = dict(zip(u.columns, u.values, strict=True)), known.get(u.speaker, {})
        return replace(
            u,
            gender=u.gender or gender_of(row.get("gender", "")),
            split=u.split or row.get("split", "").lower(),
            columns=columns,
            values=tuple(own.get(column) or row.get(column, "") for column in columns),
        )

    return list(map(filled, utterances))


def _tables(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(f for f in folder.iterdir() if TABLES.fullmatch(f.name) and f.is_file())
    return []


def _read(file: Path) -> Iterator[tuple[str, dict[str, str]]]:
    if file.name.startswith("spk2") or file.suffix == ".info":  # AISHELL's has only genders
        [name] = _names([file.name[4:] if file.name.startswith("spk2") else "gender"])
        yield from (
            (speaker, {name: value}) for speaker, value in pairs(file, strict=False).items()
        )
        return
    # LibriSpeech's and TIMIT's headers are the last of many comments that look like one.
    text = ((number, line) for number, line in lines(file) if line.strip("; \t,"))
    top = list(islice(text, 3 * MAX_TITLE_ROWS))
    headers = [
        (place, delimiter, names)
        for place, (_, line) in enumerate(top)
        for delimiter in DELIMITERS
        if len(names := _names(cells(line.lstrip(";"), delimiter))) > 1
        and "speaker" in names[: 1 if delimiter == " " else None]
        and not any(name.isdecimal() for name in names)
    ]
    if not headers or "path" in meanings(headers[-1][2]):  # that is a manifest
        return
    _, delimiter, names = next(each for each in headers if each[0] == headers[-1][0])
    for _, line in chain(top[headers[-1][0] + 1 :], text):
        row = cells(line, delimiter)
        if "region" in names and delimiter == " ":  # VCTK's have spaces, and comments in brackets
            words, _, comment = line.partition("(")
            row = [*words.strip().split(maxsplit=names.index("region")), *[""] * len(names)]
            row = [*row[: names.index("region") + 1], comment.strip(") \t")]
        elif delimiter in "| ":  # so may the last column hold the delimiter
            row[len(names) - 1 :] = [delimiter.join(row[len(names) - 1 :])]
        named = dict(zip(names, row, strict=False))
        yield named.pop("speaker", ""), {name: value for name, value in named.items() if name}


def _names(headings: list[str]) -> list[str]:
    """Beside a column of speakers, one called "id" is something else."""
    meant = [NAMES.get(plain(heading), "") for heading in headings]
    keys = [i for i, name in enumerate(meant) if name == "speaker"]
    key = min(keys, key=lambda i: HEADINGS.get(plain(headings[i])) != "speaker", default=None)
    meant = [name if name != "speaker" or i == key else "" for i, name in enumerate(meant)]
    others = column_names(tuple(headings))
    return [m or (o if h else "") for m, o, h in zip(meant, others, headings, strict=True)]
