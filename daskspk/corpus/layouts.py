"""The one door for corpora: any layout in, utterances out."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from daskspk.audio.decoding import EXTENSIONS
from daskspk.corpus.files import audio_files, is_audio
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocols.listed import as_listed
from daskspk.corpus.readers import published
from daskspk.corpus.readers.folders import UnclearTreeError
from daskspk.corpus.readers.json_entries import objects, read_json
from daskspk.corpus.readers.kaldi import read_kaldi
from daskspk.corpus.readers.lhotse import is_lhotse, lhotse_manifests, read_lhotse
from daskspk.corpus.readers.speakers import with_metadata
from daskspk.corpus.readers.splits import SPLIT
from daskspk.corpus.readers.table import read_table
from daskspk.corpus.readers.trees import KNOWN, read_tree, without_speakers
from daskspk.corpus.text import LARGEST_LIST, entries
from daskspk.errors import DaskspkError, refuse, some, unknown
from daskspk.paths import is_url, path_of
from daskspk.settings.experiment import Corpus, Protocol, Source

MANIFESTS = {".csv", ".tsv", ".json", ".jsonl", ".gz", ".scp", ".list", ".lst", ".txt"}
MAX_DEPTH = 3  # of a manifest below a corpus's folder
MAX_TRIED = 20  # of the files there that may be manifests


def read_source(source: Source, *, listed: bool = False) -> tuple[str, list[Utterance]]:
    """The layout that a corpus has, and its utterances in order of id.

    With `listed`, a trial list says who speaks where the corpus does not.
    """
    path = path_of(source.path)
    if not path.exists():
        raise DaskspkError(
            f"there is no corpus at {source.path}; mend the path, or get one: daskspk fetch an4"
        )
    if layout := source.layout if source.layout in ("kaldi", "lhotse", "table") else None:
        found = _read_manifest(path, layout, listed)
    elif not source.layout and (path.is_file() or _has_manifest(path)):
        found = _read_manifest(path, None, listed)
    else:
        found = _read_folder(source, listed)
    if not (utterances := found[1]):
        raise DaskspkError(f"{path} lists no utterances")
    commands = [u.origin.path for u in utterances if u.origin.is_command]
    if commands and not source.run_commands:
        raise DaskspkError(
            f"{path} gets its audio from shell commands, such as: {commands[0]}\n"
            "If you trust them, set run_commands = true beside its path."
        )
    _check_speakers(utterances, source.path)
    utterances = with_metadata(utterances, _homes(path, found[0], utterances))
    if source.channel is not None:
        utterances = [
            replace(u, origin=replace(u.origin, channel=source.channel))
            if u.origin.channel is None
            else u
            for u in utterances
        ]
    return found[0], sorted(_without_lone_recordings(utterances), key=lambda u: u.id)


def read_corpus(corpus: Corpus, rules: Protocol) -> list[Utterance]:
    """The main corpus and the background ones, as one manifest."""
    manifest = as_listed(read_source(corpus, listed=bool(rules.trials))[1], rules)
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


def _has_manifest(folder: Path) -> bool:
    own = (folder / name for name in ("wav.scp", published.COMMON_VOICE))
    return any(file.exists() for file in own) or bool(lhotse_manifests(folder))


def _read_manifest(path: Path, layout: str | None, listed: bool) -> tuple[str, list[Utterance]]:
    if path.name in ("wav.scp", "utt2spk"):
        path = path.parent
    if layout == "kaldi" or (not layout and (path / "wav.scp").exists()):
        return "kaldi", read_kaldi(path, listed=listed)
    if not layout and (path / published.COMMON_VOICE).exists():
        return "table", published.read_common_voice(path)
    if layout == "lhotse" or (not layout and path.is_dir()):
        return "lhotse", read_lhotse(path, listed=listed)
    if is_audio(path.name):
        raise DaskspkError(f"{path} is one audio file; give a folder of speakers, or a manifest")
    start = next(entries(path, LARGEST_LIST if ".json" in path.name else 2**20), (0, ""))[1]
    if ".json" not in path.name.lower() and not start.startswith('{"'):
        return "table", read_table(str(path), listed=listed)
    if is_lhotse(next(objects(path), ("", {}))[1]):
        return "lhotse", read_lhotse(path, listed=listed)
    return "table", read_json(path, listed=listed)


def _read_folder(source: Source, listed: bool) -> tuple[str, list[Utterance]]:
    """A tree of audio, unless a manifest in it says otherwise."""
    root, audio, others = path_of(source.path), [], []
    for parts in audio_files(source.path, MANIFESTS.union(EXTENSIONS)):
        if is_audio(parts[-1]):
            audio.append("/".join(parts))
        elif len(parts) <= (1 if parts[-1].lower().endswith(".txt") else MAX_DEPTH):
            others.append(parts)
    if source.layout or source.pattern:
        others = []
    languages = [parts[:-1] for parts in others if parts[-1] == published.COMMON_VOICE]
    if len(languages) == 1:
        return "table", published.read_common_voice(root.joinpath(*languages[0]))
    tables = ["/".join(parts) for parts in others if parts[-1] in published.AUDIO_FOLDER]
    if utterances := published.read_audio_folder(root, tables):
        return "table", utterances
    try:
        if languages or not audio:
            kind = "several languages of Common Voice" if languages else "no audio files"
            raise UnclearTreeError(
                f"{root} holds {kind}; point corpus.path at a folder of speakers"
            )
        layout, utterances = read_tree(source, audio)
        doubt = None
    except UnclearTreeError as error:
        layout, utterances, doubt = "folders", [], error
    if doubt and listed and audio and not languages:
        return layout, without_speakers(source, audio)
    if layout == "folders":
        # Beside good folders, a list with no header is more likely to be one of models or labels.
        others = [parts for parts in others if doubt or not parts[-1].endswith((".txt", ".lst"))]
        tried = [(*parts, published.COMMON_VOICE) for parts in languages] or sorted(others, key=len)
        files = [root.joinpath(*parts) for parts in tried[:MAX_TRIED]]
        if manifests := [str(file) for file in files if _says_otherwise(file, utterances)]:
            cause = "do not show who speaks" if doubt else "show other speakers than a manifest"
            remedy = "" if doubt else ', or set corpus.layout = "folders" to go by the folders'
            raise DaskspkError(
                f"the folders of {root} {cause}. It holds {some(manifests, 5)}; give one "
                f"manifest as corpus.path{remedy}"
            )
    if doubt:
        raise doubt
    return layout, utterances


def _says_otherwise(file: Path, tree: list[Utterance]) -> bool:
    """Whether a file is a manifest that groups the audio in another way than the folders do."""
    with suppress(DaskspkError):
        own = [u for u in _read_manifest(file, None, False)[1] if u.has_speaker]
        folders = {u.origin.path: u.speaker for u in tree}
        pairs = {(u.speaker, folders[u.origin.path]) for u in own if u.origin.path in folders}
        agree = all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))
        return not agree if tree else bool(own)
    return False


def _check_speakers(utterances: list[Utterance], where: str) -> None:
    speakers = sorted({u.speaker for u in utterances if u.has_speaker})
    if len(speakers) > 1 and all(SPLIT.fullmatch(name.lower()) for name in speakers):
        raise DaskspkError(f"{where} has splits ({some(speakers)}) where its speakers should be")
    alike = defaultdict(list)
    for name in speakers:
        alike[name.casefold().removesuffix(".0").lstrip("#")].append(name)
    refuse(
        f'these speakers in {where} differ only in case, ".0" or "#"; spell each one way or, if '
        "they are two people, rename one",
        [" and ".join(names) for names in alike.values() if names[1:]],
    )


def _homes(path: Path, layout: str, utterances: list[Utterance]) -> list[Path]:
    """The folders in which a corpus may keep a table of its speakers."""
    root = path.parent if path.is_file() else path
    homes = [root]
    if layout not in ("kaldi", "lhotse", "table"):
        for u in utterances[:: len(utterances) // 20 + 1]:
            parts = u.origin.path.removeprefix(f"{root}/").split("/")[:-2]
            homes += [root.joinpath(*parts[:depth]) for depth in (1, 2)]
    # The path may be that of one split, as in LibriSpeech/dev-clean.
    above = layout in KNOWN or (layout == "folders" and SPLIT.search(root.name.lower()))
    homes += root.parents[: 2 if layout in KNOWN else 1] if above and not is_url(root) else []
    docs = [home / name for home in homes for name in ("DOC", "doc") if layout == "timit"]
    return list(dict.fromkeys(homes + docs))


def _without_lone_recordings(utterances: list[Utterance]) -> list[Utterance]:
    """A recording for each utterance, as Lhotse must have, says nothing about sittings."""
    if len({u.recording for u in utterances}) < len(utterances):
        return utterances
    return [replace(u, recording="") for u in utterances]
