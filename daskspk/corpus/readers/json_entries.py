"""A manifest in JSON: NeMo's, WeSpeaker's and Hugging Face's lines, or SpeechBrain's object."""

import json
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from daskspk.corpus.files import Locator
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.readers.records import Columns, NotAManifestError, meanings, noting, texts
from daskspk.corpus.text import LARGEST_LIST, LONGEST_LINE, entries
from daskspk.errors import DaskspkError, refuse


def read_json(path: Path, *, listed: bool = False) -> list[Utterance]:
    locator, utterances = Locator(path), []
    problems: list[str] = []
    columns = cache(lambda headings: Columns(headings, locator, listed=listed))
    for place, (where, entry) in enumerate(objects(path)):
        row = texts(entry.items())
        if "file_name" in row:
            row.pop("path", None)  # a Hugging Face audio folder may keep those of an older copy
        if not place and not {"path", "path" if listed else "speaker"} <= set(meanings([*row])):
            raise NotAManifestError(
                f'{path}, {where}, needs a path and a speaker, as in "audio_filepath" and "label"'
            )
        with noting(problems, where):
            if nested := {"segments", "vad", "start", "offset"} & (entry.keys() - row.keys()):
                raise ValueError(f"{min(nested)} is a list; give each part an entry of its own")
            utterances.append(columns(tuple(row))([*row.values()]))
    refuse(f"{path} has entries to mend", problems)
    return utterances


def objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """From lines, an array, or an object whose keys are ids; each with its place in the file."""
    text = entries(path, LARGEST_LIST if ".jsonl" not in path.name else LONGEST_LINE)
    if not (first := next(text, None)):
        return
    whole = _parsed(first[1])
    if isinstance(whole, dict) and not all(isinstance(each, dict) for each in whole.values()):
        found = ((f"line {number}", _parsed(line)) for number, line in chain([first], text))
    elif isinstance(whole := _parsed("".join(line for _, line in chain([first], text))), dict):
        found = ((ascii(k), {"id": k} | v if isinstance(v, dict) else v) for k, v in whole.items())
    elif isinstance(whole, list):
        found = ((f"entry {number}", each) for number, each in enumerate(whole, 1))
    else:
        raise NotAManifestError(f"{path} is no whole JSON, nor is its line {first[0]}")
    for where, entry in found:
        if not isinstance(entry, dict):
            raise DaskspkError(f"{path}, {where}, is not one whole JSON object")
        yield where, entry


def _parsed(text: str) -> Any:
    """None unless it is JSON whose strings are text, as a path or an id must be."""
    try:
        value = json.loads(text)
        if "\\u" in text and b"\\u0000" in json.dumps(value, ensure_ascii=False).encode():
            return None
    except ValueError, RecursionError:
        return None
    return value
