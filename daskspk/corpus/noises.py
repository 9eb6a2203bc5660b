"""Which files hold each named noise and each room."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from daskspk.audio.decoding import EXTENSIONS
from daskspk.audio.mixing import ASSORTED, COLOURS
from daskspk.corpus.files import audio_files, stem
from daskspk.errors import DaskspkError, refuse, unknown
from daskspk.paths import matches, path_of
from daskspk.settings.channels import Channel
from daskspk.settings.experiment import Noise

FROM_SPEECH = ("babble", "speech-shaped")
NOISE_EXTENSIONS = EXTENSIONS | {".mat"}


def find_noises(noise: Noise) -> dict[str, list[str]]:
    """The files of each noise in use. One that is built in has none."""
    names = list(dict.fromkeys(noise.train + noise.test))
    offered = named_files(noise.path) if names else {}
    for name, patterns in noise.types.items():
        if name in names:
            offered[name.lower()] = sorted({f for each in patterns for f in _matching(each, name)})
    built_in: dict[str, list[str]] = {name: [] for name in (*COLOURS, ASSORTED, *FROM_SPEECH)}
    return _pick("noise", names, built_in | offered, noise.path)


def find_rooms(channel: Channel, others: Collection[str]) -> dict[str, list[str]]:
    """The impulse responses of each channel in use that is none of the `others`."""
    offered = named_files(channel.path)
    offered.update({name: [] for name in others})
    return _pick(
        "channel", [name for name in channel.test if name not in others], offered, channel.path
    )


def named_files(folder: str | None) -> dict[str, list[str]]:
    """A folder or a file per type, by its name in lower case."""
    if folder is None:
        return {}
    if not path_of(folder).exists():
        raise DaskspkError(
            f"there is nothing at {folder}; mend the path, or run: daskspk fetch noise"
        )
    if path_of(folder).is_file():
        return {Path(folder).stem.lower(): [folder]}
    types = defaultdict(list)
    for parts in audio_files(folder, NOISE_EXTENSIONS):
        name = parts[0].lower()
        types[name if parts[1:] else stem(name).removesuffix(".mat")].append(
            "/".join((folder, *parts))
        )
    return {name: _without_twins(files) for name, files in types.items()}


def _without_twins(files: list[str]) -> list[str]:
    """NOISEX-92 often comes as both .wav and .mat, which must not pass for two recordings."""
    return sorted({file.rpartition(".")[0]: file for file in files}.values())


def _matching(pattern: str, name: str) -> list[str]:
    files = []
    for match in matches(pattern):
        if match.is_dir():
            files += ["/".join((str(match), *p)) for p in audio_files(str(match), NOISE_EXTENSIONS)]
        elif match.suffix.lower() in NOISE_EXTENSIONS and not match.name.startswith("."):
            files.append(str(match))
    if not files:
        raise DaskspkError(f"noise.types.{name}: no audio file matches {pattern}")
    return _without_twins(sorted(files))


def _pick(
    kind: str, names: list[str], offered: dict[str, list[str]], folder: str | None
) -> dict[str, list[str]]:
    refuse(
        f"{folder} lacks some of the {kind}s" if folder else f"{kind}.path is not set",
        [unknown(kind, name, offered) for name in names if name.lower() not in offered],
    )
    return {name: offered[name.lower()] for name in names}
