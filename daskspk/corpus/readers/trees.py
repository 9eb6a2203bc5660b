"""Layouts in which the folders and file names say who speaks."""

import re
from collections.abc import Callable

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import rank, stem
from daskspk.corpus.manifest import Utterance, gender_of
from daskspk.corpus.readers.folders import File, read_folders, without_copies
from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.settings.experiment import Source

# Each pattern must match the end of a path, less its extension, from the start of a folder.
KNOWN = {
    "timit": r"(?:(?P<split>train|test)/)?dr[1-8]/"
    r"(?P<speaker>(?P<gender>[fm])[a-z]{3}\d)/s[aix]\d+",
    "librispeech": r"(?:(?P<split>(?:train|dev|test)[-\w]*)/)?(?P<speaker>\d+)/(?P<recording>\d+)/"
    r"(?P<id>(?P=speaker)-(?P=recording)-\d+)",
    "voxceleb": r"(?:(?:vox\d_)?(?P<split>dev|test)(?:_\w+)?/(?:wav/|aac/|mp4/)?)?"
    r"(?P<id>(?P<speaker>id\d{5})/(?P<recording>[^/]+)/\d+)",
    "vctk": r"(?P<speaker>[ps]\d+)/(?P<id>(?P=speaker)_\d{3}(?:_mic(?P<microphone>[12]))?)",
    "cnceleb": r"(?:eval/(?P<split>test|enroll)/)?(?P<id>(?P<speaker>id\d{5})[/-]"
    r"(?:enroll|(?P<recording>(?P<genre>[a-z_]+)-\d+)-\d+))",
    "voices": r"(?:(?P<split>train|test)/(?:[^/]+/)*)?(?P<id>Lab41-SRI-VOiCES-"
    r"(?:src|(?P<room>rm\d)-(?P<distractor>[a-z]+))-(?P<speaker>sp\d+)-(?P<recording>ch\d+)-sg\d+"
    r"(?:-(?P<mic>mc\d+)-[-\w]+)?)",
    "speech-commands": r"(?P<word>[a-z]+)/(?P<speaker>[0-9a-f]{8})_nohash_\d+",
}
METADATA = ("genre", "room", "distractor", "mic", "word")
NO_SPEECH = re.compile(r"/(?:_background_noise_|distractors|room-response)/")
FIELDS = ("speaker", "recording", "gender", "split", "utterance")


def read_tree(source: Source, paths: list[str]) -> tuple[str, list[Utterance]]:
    """The layout of some audio files below the source's folder, and their utterances."""
    files = _files(source, paths)
    layout = source.layout or ("flat" if source.pattern else _recognise(files))
    if layout == "flat":
        return layout, _matched(
            without_copies(files), _from_template(source.pattern), source, layout
        )
    if layout != "folders":
        speech = [file for file in files if not NO_SPEECH.search(f"/{file.name}")]
        return layout, _matched(speech, _known(layout), source, layout)
    return layout, read_folders(files, source.path, trusted=bool(source.layout))


def without_speakers(source: Source, paths: list[str]) -> list[Utterance]:
    """For a trial list that says who speaks, where the tree does not."""
    return [
        Utterance(f.name, f.name, Origin(f.path)) for f in without_copies(_files(source, paths))
    ]


def _files(source: Source, paths: list[str]) -> list[File]:
    return [File(stem(path), f"{source.path}/{path}") for path in paths]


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
) -> list[Utterance]:
    strays, twice = [], []
    utterances: dict[str, Utterance] = {}
    columns = tuple(name for name in METADATA if f"<{name}>" in KNOWN.get(layout, ""))
    for file in files:
        if not (found := match(file)):
            strays.append(file.path)
            continue
        fields = {name: value for name, value in found.groupdict().items() if value}
        name, speaker = fields.get("id", file.name), fields["speaker"]
        if layout == "timit":
            speaker = speaker.lower()
            name = f"{speaker}/{name.rpartition('/')[2].lower()}"
            if "/sa" in name and not source.sa_sentences:
                continue
        elif layout == "cnceleb":
            name = name.replace("/", "-")
        if int(fields.get("microphone", source.microphone)) != source.microphone:
            continue
        own = Utterance(
            name,
            speaker,
            Origin(file.path),
            f"{speaker}/{fields['recording']}" if "recording" in fields else "",
            gender_of(fields.get("gender", "")),
            fields.get("split", "").lower(),
            columns=columns,
            values=tuple(fields.get(column, "") for column in columns),
        )
        if (other := utterances.setdefault(name, own)) is not own:
            # TIMIT may hold .WAV and .WAV.wav, and CN-Celeb has its tests in data/ too.
            if layout in ("timit", "cnceleb") or rank(file.path) != rank(other.origin.path):
                utterances[name] = min(other, own, key=lambda u: (not u.split, rank(u.origin.path)))
            else:
                twice.append(own)
    what = f'corpus.pattern "{source.pattern}"' if layout == "flat" else f"the {layout} layout"
    refuse(f"these files do not fit {what}; move them, or set corpus.layout", strays)
    return [*utterances.values(), *twice]
