"""SPEAKER/…/FILE, below any folders that are splits or parts. What is ambiguous is refused."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import rank
from daskspk.corpus.manifest import GENDERS, Utterance
from daskspk.corpus.readers import splits
from daskspk.errors import DaskspkError, refuse, some

MAX_PARTS = 8  # more folders than this, with no telling names, are speakers


class File(NamedTuple):
    name: str  # the path below the root, less its extension
    path: str


class UnclearTreeError(DaskspkError):
    """The folders do not show who speaks."""


def read_folders(files: list[File], root: str, *, trusted: bool) -> list[Utterance]:
    """With `trusted`, the user has said that the folders are speakers."""
    paths = [(file.name.split("/"), file) for file in without_copies(files)]
    utterances, described = [], cache(_described)
    for depth, (parts, file) in _levels(paths, 0, root, trusted):
        speaker, recording, gender, split = described(tuple(parts[:-1]), depth)
        utterances.append(
            Utterance(file.name, speaker, Origin(file.path), recording, gender, split)
        )
    genders = {(u.speaker, u.gender) for u in utterances}
    refuse(
        f"{root} has these speakers under both genders; rename their folders, or give a manifest",
        sorted(name for name, gender in genders if gender == "f" and (name, "m") in genders),
    )
    return utterances


def _described(folders: tuple[str, ...], depth: int) -> tuple[str, str, str, str]:
    """The speaker, recording, gender and split of a folder's files."""
    above, (speaker, *between) = [name.lower() for name in folders[:depth]], folders[depth:]
    between = [name for name in between if not splits.FORMAT.fullmatch(name.lower())]
    return (
        speaker,
        "/".join((speaker, *between)) if between else "",
        next(filter(None, map(GENDERS.get, above)), ""),
        next(filter(None, map(splits.split_in, above)), ""),
    )


def without_copies(files: list[File]) -> list[File]:
    """One of each file and its conversions: a.m4a, a.wav, a_16k.wav, or wav/a.wav and mp3/a.mp3."""
    folders: dict[str, str] = {}
    names = {file.name for file in files}
    best: dict[tuple[str, str], File] = {}
    for file in files:
        if (found := splits.CONVERTED.search(file.name)) and file.name[: found.start()] in names:
            continue
        folder, _, name = file.name.rpartition("/")
        if folder not in folders:
            kept = (p for p in folder.split("/") if not splits.FORMAT.fullmatch(p.lower()))
            folders[folder] = "/".join(kept)
        other = best.setdefault(key := (folders[folder], name), file)
        if other is not file and rank(file.path) < rank(other.path):
            best[key] = file
    return list(best.values())


type Entry = tuple[list[str], File]


def _levels(
    paths: list[Entry], depth: int, root: str, trusted: bool
) -> Iterator[tuple[int, Entry]]:
    """Each file, and how many folders lie above its speaker's."""
    here, below = "/".join([root, *paths[0][0][:depth]]), defaultdict(list)
    if loose := [file.path for parts, file in paths if len(parts) == depth + 1]:
        raise UnclearTreeError(
            f"these files in {here} are in no speaker's folder: {some(loose, 3)}. Move them, say "
            'how names show the speaker, as in corpus.pattern = "{speaker}_{utterance}", or give '
            "a manifest as corpus.path"
        )
    for entry in paths:
        below[entry[0][depth]].append(entry)
    are_parts = all(map(splits.is_no_speaker, below))
    if trusted:
        are_parts &= all(len(parts) > depth + 2 for parts, _ in paths)
    else:
        are_parts = are_parts or _is_wrapper(below, depth, here)
    for own in below.values():
        yield from (
            _levels(own, depth + 1, root, trusted) if are_parts else ((depth, e) for e in own)
        )


def _is_wrapper(below: dict[str, list[Entry]], depth: int, here: str) -> bool:
    """Whether the only folder holds a corpus's parts. If not they are speakers, or it raises."""
    names = sorted(below)
    entries = [entry for own in below.values() for entry in own]
    nested = all(len(path) > depth + 2 for path, _ in entries)
    inner = sorted({path[depth + 1] for path, _ in entries}) if nested else []
    if len(names) == 1 and inner and all(map(splits.is_no_speaker, inner)):
        return True  # the folder that an archive was unpacked into

    def mostly(pattern: re.Pattern[str], texts: list[str]) -> bool:
        return 2 * sum(bool(pattern.search(text.lower())) for text in texts) > len(texts)

    sample = entries[:: len(entries) // 200 + 1]
    depths = {name: {len(path) for path, _ in own} for name, own in below.items()}
    odd = [n for n in names if splits.is_no_speaker(n) or splits.CLASS.fullmatch(n.lower())]
    usual = set().union(*(depths[name] for name in {*names} - {*odd}))
    if odd := [n for n in odd if not (splits.NAMES.match(n.lower()) and depths[n] <= usual)]:
        doubt = f"{some(odd, 3)} is no speaker's name"
    elif mostly(splits.SPEAKER, names) or all(
        path[depth].isdecimal() and path[-1].startswith(f"{path[depth]}_{path[-2]}_")
        for path, _ in sample
    ):  # as in LibriTTS and MLS
        return False
    elif mostly(splits.SPEAKER, inner) or (
        len(names) <= MAX_PARTS
        and len(names) < len(inner)
        and not mostly(splits.SITTING, inner)
        and not all(map(splits.is_no_speaker, inner))
    ):
        doubt = f"the speakers may be the folders in them ({some(inner, 3)})"
    elif mostly(splits.SPEAKER, [path[-1] for path, _ in sample]) and not any(
        path[depth].lower() in path[-1].lower() for path, _ in sample
    ):
        doubt = f"file names such as {sample[0][0][-1]} seem to show the speaker"
    else:
        return False
    pattern = "*/" * (depth + bool(inner)) + "{speaker}/{utterance}"
    raise UnclearTreeError(
        f"it is not clear that the folders in {here} ({some(names, 5)}) are speakers: {doubt}. If "
        'they are, set corpus.layout = "folders". If not, point corpus.path at one of them, or '
        f'show the speaker in corpus.pattern, as in "{pattern}"'
    )
