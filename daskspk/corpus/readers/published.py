"""Corpora that come with their manifests: Common Voice, and Hugging Face's audio folders."""

import posixpath
from dataclasses import replace
from itertools import islice
from pathlib import Path

from daskspk.corpus.manifest import Utterance
from daskspk.corpus.readers.json_entries import read_json
from daskspk.corpus.readers.records import NotAManifestError
from daskspk.corpus.readers.splits import split_in
from daskspk.corpus.readers.table import read_table
from daskspk.corpus.text import lines

COMMON_VOICE = "validated.tsv"
AUDIO_FOLDER = ("metadata.csv", "metadata.jsonl")


def read_common_voice(folder: Path) -> list[Utterance]:
    """The validated clips. Those in train.tsv, dev.tsv or test.tsv have that split."""
    splits = {
        u.id: name
        for name in ("train", "dev", "test")
        if (table := folder / f"{name}.tsv").exists()
        for u in read_table(str(table))
    }
    return [replace(u, split=splits.get(u.id, "")) for u in read_table(str(folder / COMMON_VOICE))]


def read_audio_folder(root: Path, tables: list[str]) -> list[Utterance]:
    """The rows of each metadata file; or none, if they are another kind or name no speakers."""
    utterances = []
    for name in tables:
        folder, table = posixpath.dirname(name), root / name
        if not any("file_name" in line for _, line in islice(lines(table), 1)):
            return []
        try:
            rows = read_table(str(table)) if name.endswith(".csv") else read_json(table)
        except NotAManifestError:
            return []
        for u in rows:
            below = u.origin.path.removeprefix(f"{root}/").split("/")[:-1]
            split = u.split or next(filter(None, map(split_in, below)), "")
            utterances.append(replace(u, id=posixpath.join(folder, u.id), split=split))
    return utterances
