"""Which files hold each named noise and each room."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from daskspk.audio.decoding import EXTENSIONS
from daskspk.audio.mixing import ASSORTED, COLOURS
from daskspk.corpus.files import audio_files, rank, stem
from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.paths import matches, path_of
from daskspk.settings.channels import Channel
from daskspk.settings.experiment import Noise

FROM_SPEECH = ("babble", "speech-shaped")
NOISE_EXTENSIONS = {*EXTENSIONS, ".mat"}
NOISE = re.compile(r"(?<![a-z])noises?(?![a-z])")
RESPONSE = re.compile(r"(?<![a-z])b?rirs?(?![a-z])")


def find_noises(noise: Noise) -> dict[str, list[str]]:
    """The files of each noise in use. One that is built in has none."""
    names = list(dict.fromkeys(noise.train + noise.test))
    built_in: dict[str, list[str]] = {name: [] for name in (*COLOURS, ASSORTED, *FROM_SPEECH)}
    offered = named_files(noise.path) if names else {}
    if {name.lower() for name in names if name not in noise.types} - {*offered, *built_in}:
        offered = named_files(noise.path, deep=True) | built_in | offered
    for name, patterns in noise.types.items():
        if name in names:
            offered[name.lower()] = sorted({f for each in patterns for f in _matching(each, name)})
    return _pick("noise", names, built_in | offered, noise.path)


def find_rooms(channel: Channel, others: Collection[str]) -> dict[str, list[str]]:
    """The impulse responses of each channel in use that is none of the `others`."""
    offered = named_rooms(channel.path)
    offered.update({name: [] for name in others})
    return _pick(
        "channel", [name for name in channel.test if name not in others], offered, channel.path
    )


def named_rooms(folder: str | None) -> dict[str, list[str]]:
    return named_files(folder, rooms=True, deep=True)


def named_files(
    folder: str | None, *, rooms: bool = False, deep: bool = False
) -> dict[str, list[str]]:
    """A folder or a file per type, by its name in lower case.

    With `deep`, so is each folder further down whose name is nobody else's, such as "smallroom".
    """
    if folder is None:
        return {}
    if not path_of(folder).exists():
        raise DaskspkError(
            f"there is nothing at {folder}; mend the path, or run: daskspk fetch noise"
        )
    if path_of(folder).is_file():
        return {Path(folder).stem.lower(): [folder]}
    types, inner = defaultdict(list), defaultdict[str, dict[tuple[str, ...], list[str]]](dict)
    for parts in audio_files(folder, NOISE_EXTENSIONS):
        name, file = parts[0].lower(), "/".join((folder, *parts))
        types[name if parts[1:] else stem(name).removesuffix(".mat")].append(file)
        for depth in range(2, len(parts) if deep else 0):
            inner[parts[depth - 1].lower()].setdefault(parts[:depth], []).append(file)
    unique = {name: next(iter(own.values())) for name, own in inner.items() if len(own) == 1}
    found = {name: _of_kind(_without_twins(own), rooms) for name, own in (unique | types).items()}
    return {name: files for name, files in found.items() if files}


def _without_twins(files: list[str]) -> list[str]:
    """NOISEX-92 often comes as both .wav and .mat, which must not pass for two recordings."""
    worst_first = sorted(files, key=rank, reverse=True)
    return sorted({file.rpartition(".")[0]: file for file in worst_first}.values())


def _of_kind(files: list[str], rooms: bool) -> list[str]:
    """RIRS_NOISES and REVERB keep each room's noise beside its responses, and say so in names."""
    names = [file.rpartition("/")[2].lower() for file in files]
    noises = [bool(NOISE.search(name)) and not RESPONSE.search(name) for name in names]
    if all(noises) or not (rooms or any(map(RESPONSE.search, names))):
        return files
    return [file for file, is_noise in zip(files, noises, strict=True) if is_noise != rooms]


def _matching(pattern: str, name: str) -> list[str]:
    files = []
    for match in matches(pattern):
        if match.is_dir():
            files += ["/".join((str(match), *p)) for p in audio_files(str(match), NOISE_EXTENSIONS)]
        elif match.suffix.lower() in NOISE_EXTENSIONS and not match.name.startswith("."):
            files.append(str(match))
    if not files:
        raise DaskspkError(f"noise.types.{name}: no audio file matches {pattern}")
    return _of_kind(_without_twins(files), rooms=False) or files


def _pick(
    kind: str, names: list[str], offered: dict[str, list[str]], folder: str | None
) -> dict[str, list[str]]:
    refuse(
        f"{folder} lacks some of the {kind}s" if folder else f"{kind}.path is not set",
        [unknown(kind, name, offered) for name in names if name.lower() not in offered],
    )
    return {name: offered[name.lower()] for name in names}
