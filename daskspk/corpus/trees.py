"""Layouts in which the folders and file names say who speaks."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import audio_files, stem
from daskspk.corpus.manifest import Utterance, gender_of
from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.settings.experiment import Source

# Each pattern must match the end of a path, less its extension, from the start of a folder.
KNOWN = {
    "timit": r"(?:(?P<split>train|test)/)?dr[1-8]/"
    r"(?P<speaker>(?P<gender>[fm])[a-z]{3}\d)/s[aix]\d+",
    "librispeech": r"(?:(?P<split>(?:train|dev|test)[-\w]*)/)?(?P<speaker>\d+)/(?P<recording>\d+)/"
    r"(?P=speaker)-(?P=recording)-\d+",
    "voxceleb": r"(?:(?:vox\d_)?(?P<split>dev|test)(?:_\w+)?/(?:wav/|aac/)?)?"
    r"(?P<id>(?P<speaker>id\d{5})/(?P<recording>[^/]+)/\d+)",
    "vctk": r"(?P<speaker>[ps]\d+)/(?P=speaker)_\d{3}(?:_mic(?P<microphone>[12]))?",
}
FIELDS = ("speaker", "recording", "gender", "split", "utterance")
SPLITS = {"train", "dev", "test"}


class File(NamedTuple):
    name: str  # the path below the root, less its extension
    path: str


def read_tree(source: Source) -> tuple[str, list[Utterance]]:
    """The layout of a folder of audio, and its utterances."""
    root = source.path
    files = [
        File("/".join((*parts[:-1], stem(parts[-1]))), "/".join((root, *parts)))
        for parts in audio_files(root)
    ]
    if not files:
        raise DaskspkError(
            f"{root} holds no audio files; point corpus.path at a folder of speakers"
        )
    layout = source.layout or ("flat" if source.pattern else _recognise(files))
    if layout == "folders":
        return layout, list(_folders(files, root))
    if layout == "flat":
        return layout, list(_matched(files, _from_template(source.pattern), source, layout))
    return layout, list(_matched(files, _known(layout), source, layout))


def _known(layout: str) -> Callable[[File], re.Match[str] | None]:
    pattern = re.compile(f"(?:^|/){KNOWN[layout]}$", re.IGNORECASE)
    return lambda file: pattern.search(stem(file.path))


def _recognise(files: list[File]) -> str:
    sample = files[:: len(files) // 200 + 1]
    fits = {name: sum(bool(_known(name)(file)) for file in sample) for name in KNOWN}
    return next((name for name, count in fits.items() if 2 * count > len(sample)), "folders")


def _from_template(template: str | None) -> Callable[[File], re.Match[str] | None]:
    if not template or "{speaker}" not in template:
        raise DaskspkError('corpus.pattern must show the speaker, as in "{speaker}_{utterance}"')
    pattern, seen = "", set()
    for piece in re.split(r"(\{\w*\}|\*)", stem(template).removesuffix(".*")):
        name = piece[1:-1]
        if not (piece.startswith("{") and piece.endswith("}")):
            pattern += "[^/]*" if piece == "*" else re.escape(piece)
        elif name not in FIELDS:
            raise DaskspkError(f"corpus.pattern has an {unknown('field', name, FIELDS)}")
        else:
            pattern += f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+?)"
            seen.add(name)
    compiled = re.compile(f"(?:^|/){pattern}$", re.IGNORECASE)
    return lambda file: compiled.search(file.name)


def _matched(
    files: list[File], match: Callable[[File], re.Match[str] | None], source: Source, layout: str
) -> Iterator[Utterance]:
    strays, seen = [], set()
    for file in files:
        if not (found := match(file)):
            strays.append(file.path)
            continue
        fields = {name: value for name, value in found.groupdict().items() if value}
        name, speaker = fields.get("id", file.name), fields["speaker"]
        if layout == "timit":
            speaker = speaker.lower()
            name = f"{speaker}/{name.rpartition('/')[2].lower()}"
            # Some copies hold each utterance twice, as .WAV and .WAV.wav.
            if name in seen or ("/sa" in name and not source.sa_sentences):
                continue
            seen.add(name)
        elif layout in ("librispeech", "vctk"):
            name = name.rpartition("/")[2]
        if int(fields.get("microphone", source.microphone)) == source.microphone:
            recording = f"{speaker}/{fields['recording']}" if "recording" in fields else ""
            gender, split = gender_of(fields.get("gender", "")), fields.get("split", "").lower()
            yield Utterance(name, speaker, Origin(file.path), recording, gender, split)
    what = f'corpus.pattern "{source.pattern}"' if layout == "flat" else f"the {layout} layout"
    refuse(f"these files do not fit {what}; move them, or set corpus.layout", strays)


def _folders(files: list[File], root: str) -> Iterator[Utterance]:
    """SPEAKER/…/FILE, where a folder in between is a recording; perhaps below SPLIT/."""
    refuse(
        f"these files in {root} are in no speaker's folder; move them, or say how names show "
        'the speaker, as in corpus.pattern = "{speaker}_{utterance}"',
        [file.path for file in files if "/" not in file.name],
    )
    tops = {file.name.partition("/")[0].lower() for file in files}
    has_splits = tops <= SPLITS and all(file.name.count("/") > 1 for file in files)
    twins = Counter(file.name for file in files)
    refuse(
        "these files differ only in extension, so are probably one utterance; keep one of each",
        [file.path for file in files if twins[file.name] > 1],
    )
    for file in files:
        parts = file.name.split("/")
        split = parts[0].lower() if has_splits else ""
        speaker, *between, _ = parts[has_splits:]
        recording = "/".join((speaker, *between)) if between else ""
        yield Utterance(file.name, speaker, Origin(file.path), recording, split=split)
