"""The one door for corpora: any layout in, utterances out."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from daskspk.corpus.manifest import Utterance
from daskspk.corpus.table import read_table
from daskspk.corpus.toolkits import lhotse_manifests, read_kaldi, read_lhotse
from daskspk.corpus.trees import read_tree
from daskspk.errors import DaskspkError, refuse, some, unknown
from daskspk.paths import path_of
from daskspk.settings.experiment import Corpus, Source


def read_source(source: Source) -> tuple[str, list[Utterance]]:
    """The layout that a corpus has, and its utterances in order of id."""
    path = path_of(source.path)
    if not path.exists():
        raise DaskspkError(
            f"there is no corpus at {source.path}; mend the path, or get one: daskspk fetch an4"
        )
    if path.name == "wav.scp":
        path = path.parent
    layout: str | None = source.layout or _listed_layout(path)
    if layout == "kaldi":
        utterances = read_kaldi(path)
    elif layout == "lhotse":
        utterances = read_lhotse(path)
    elif layout == "table":
        utterances = read_table(source.path)
    else:
        layout, utterances = read_tree(source)
    if not utterances:
        raise DaskspkError(f"{path} lists no utterances")
    commands = [u.origin.path for u in utterances if u.origin.is_command]
    if commands and not source.run_commands:
        raise DaskspkError(
            f"{path} gets its audio from shell commands, such as: {commands[0]}\n"
            "If you trust them, set run_commands = true beside its path."
        )
    return str(layout), sorted(_without_lone_recordings(utterances), key=lambda u: u.id)


def read_corpus(corpus: Corpus) -> list[Utterance]:
    """The main corpus and the background ones, as one manifest."""
    manifest = read_source(corpus)[1]
    for number, source in enumerate(corpus.background, 1):
        found, p = in_split(read_source(source)[1], source.split, source.path), source.prefix
        manifest += [
            replace(
                u,
                id=p + u.id,
                speaker=p + u.speaker,
                recording=u.recording and p + u.recording,
                corpus=number,
            )
            for u in found
        ]
    counts = Counter(utterance.id for utterance in manifest)
    refuse(
        "each utterance needs an id of its own; list a file once, keep evaluated speakers out of "
        "the background, and give a background corpus whose names only look the same a prefix",
        [
            f"{u.id}: {u.origin}"
            for u in sorted((u for u in manifest if counts[u.id] > 1), key=lambda u: u.id)
        ],
    )
    return manifest


def in_split(utterances: list[Utterance], split: str | None, where: str) -> list[Utterance]:
    """The utterances of one of a corpus's own splits, or with None all of them."""
    if split is None:
        return utterances
    splits = sorted({u.split for u in utterances} - {""})
    if not splits:
        raise DaskspkError(f'{where} shows no splits, so has no "{split}"; remove the split key')
    if split.lower() not in splits:
        raise DaskspkError(f"{where} ({some(splits)}): {unknown('split', split, splits)}")
    return [u for u in utterances if u.split == split.lower()]


def _listed_layout(path: Path) -> str | None:
    if path.is_file():
        return "lhotse" if ".jsonl" in path.name.lower() else "table"
    if (path / "wav.scp").exists():
        return "kaldi"
    return "lhotse" if lhotse_manifests(path) else None


def _without_lone_recordings(utterances: list[Utterance]) -> list[Utterance]:
    """A recording for each utterance, as Lhotse must have, says nothing about sittings."""
    if len({u.recording for u in utterances}) < len(utterances):
        return utterances
    return [replace(u, recording="") for u in utterances]
