"""Single files to listen to: degraded speech, and what an enhancer makes of it."""

import itertools
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from daskspk.arrays import Array, Decibels, Hertz
from daskspk.audio import levels
from daskspk.audio.decoding import BadAudioError, Origin, decode
from daskspk.audio.mixing import ASSORTED, COLOURS
from daskspk.audio.signal import Signal
from daskspk.conditions.bank import InMemory
from daskspk.conditions.batch import Batch, Mixing, render_from
from daskspk.conditions.channels import Step, chain_of, recordings_of, supplied
from daskspk.conditions.noise import NoiseType, Stretch
from daskspk.conditions.talker import Talker
from daskspk.corpus.clips import Clip, Kind, checked_pieces
from daskspk.corpus.noises import find_rooms, named_files
from daskspk.enhance.base import Enhancer, SpectralEnhancer
from daskspk.errors import DaskspkError, unknown
from daskspk.features.spectra import Analysis
from daskspk.plugins.checks import checked_waveform
from daskspk.settings.channels import Channel
from daskspk.settings.component import Components
from daskspk.systems.base import Recogniser
from daskspk.systems.settings_table import back_end_of, check_table


def mix_file(
    speech: Path,
    noise: str | None,
    out: Path,
    snr: Decibels,
    measure: levels.Measure,
    rate: Hertz | None,
    seed: int,
    channel: str = "none",
    rooms: str | None = None,
    talker: str | None = None,
    extensions: Sequence[str] = (),
) -> dict[str, float]:
    """Degrade one file as an experiment would, and return what its channel drew.

    `noise` is a built-in one, a file or a folder. `channel` is names, or steps in TOML.
    """
    if not noise and channel == "none":
        raise DaskspkError("give a NOISE, a --channel, or both")
    responses, where = named_files(rooms), "the channel is not valid"
    chain = chain_of(_steps(channel), Components(extensions), responses, where, Path.cwd())
    if not talker and any(isinstance(step, Talker) for step in chain):
        raise DaskspkError("give the talker's speech with --talker")
    noises, talks = _files(noise, (*COLOURS, ASSORTED)), _files(talker, ())
    asked = Channel(path=rooms).model_copy(update={"test": recordings_of([chain])})
    recorded = find_rooms(asked, ())
    _check_output(out, speech, *map(Path, itertools.chain(noises, talks, *recorded.values())))
    waveform, rate = _read(str(speech), rate, "speech")
    memory = InMemory(rate)

    def clips(files: Sequence[str], kind: Kind) -> list[Clip]:
        return [memory.add(file, _read(file, rate, kind)[0]) for file in files]

    rooms_read = {name: clips(files, "room") for name, files in recorded.items()}
    chain = supplied(chain, memory.supply(seed, rooms_read, clips(talks, "speech")))
    stretches = tuple(Stretch(clip, 0, clip.samples) for clip in clips(noises, "noise"))
    added = NoiseType("recorded" if noises else str(noise), stretches)
    mixing = Mixing((added,), (snr,), measure) if noise else None
    batch = Batch((memory.add("speech", waveform, speech=True),), rate, mixing, chain, (seed,))
    [degraded] = render_from(memory, batch)
    _write(out, degraded.signal.samples, rate)
    return dict(zip(batch.records, degraded.records, strict=True))


def enhance_file(
    noisy: Path,
    out: Path,
    name: str,
    settings: Mapping[str, str],
    rate: Hertz | None,
    picture: Path | None,
    extensions: Sequence[str] = (),
) -> None:
    """`name` is an enhancer's, or "module:function", whose arguments `settings` then are."""
    components, where = Components(extensions), "these settings are not valid"
    _check_output(out, noisy)
    table: dict[str, Any] = {key: value for key, value in settings.items() if "." in key}
    own = {key: _value(value) for key, value in settings.items() if "." not in key}
    if components.offers(Enhancer, name):
        table |= {"enhancer": name} | {f"{name}.{key}": value for key, value in own.items()}
    else:
        table["enhancer"] = {"call": name, "args": own}
    check_table(table, components, where, Path.cwd())
    system = back_end_of(table | {"back_end": "pitch"}, components, where, Path.cwd())
    assert isinstance(system, Recogniser)
    enhancer = system.enhancer
    assert enhancer
    waveform, rate = _read(str(noisy), rate, "speech")
    analysis = Analysis.of(rate, **system.spectrum.model_dump())
    if isinstance(enhancer, SpectralEnhancer):
        enhanced, before, after = enhancer.restore(waveform, analysis)
    else:
        result = enhancer(Signal.of(waveform.copy(), rate)).samples
        enhanced = checked_waveform(name, result, waveform, rate)
        before, after = map(analysis.magnitudes, (waveform, enhanced))
    if picture:
        from daskspk.report.spectrograms import draw_parts

        parts = ("low-rank", "sparse") if name == "rpca" else ("removed", "kept")
        panels = {"noisy": before, parts[0]: np.abs(before - after), parts[1]: after}
        draw_parts(panels, analysis, picture)
    _write(out, enhanced, rate)


def _value(text: str) -> Any:
    """As TOML reads it, or else the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _steps(channel: str) -> list[Step]:
    """
    >>> _steps("room, opus"), _steps('{ kind = "room", rt60 = 1 }')
    (['room', 'opus'], [{'kind': 'room', 'rt60': 1}])
    """
    if not channel.lstrip().startswith(("[", "{")):
        return [name.strip() for name in channel.split(",")]
    steps = _value(channel if channel.lstrip().startswith("[") else f"[{channel}]")
    if not isinstance(steps, list) or not all(isinstance(step, str | dict) for step in steps):
        raise DaskspkError(
            """--channel takes names, or steps in TOML, as in '[{ kind = "room" }, "opus"]'"""
        )
    return steps


def _files(path: str | None, built_in: Sequence[str]) -> list[str]:
    if path is None or (path in built_in and not Path(path).exists()):
        return []
    if not Path(path).exists():
        hint = f", and it is an {unknown('noise', path, built_in)}" if built_in else f": {path}"
        raise DaskspkError(f"there is no such file{hint}")
    if not (files := [file for kind in named_files(path).values() for file in kind]):
        raise DaskspkError(f"{path} holds no audio files")
    return files


def _read(path: str, rate: Hertz | None, kind: Kind) -> tuple[Array, Hertz]:
    try:
        rate = rate or max(decode(Origin(path, end=0.01), None)[1], 8000)
        return checked_pieces(Origin(path), rate, kind, None)[0][0], rate
    except BadAudioError as error:
        raise DaskspkError(f"{path} {error}") from None


def _check_output(out: Path, *inputs: Path) -> None:
    if out.suffix[1:].upper() not in ("WAV", "FLAC", "OGG", "AIFF"):
        raise DaskspkError(f"{out} must end in .wav, .flac, .ogg or .aiff")
    if out.exists() and any(each.exists() and out.samefile(each) for each in inputs):
        raise DaskspkError(f"{out} is an input, and would be lost; choose another name")


def _write(out: Path, waveform: Array, rate: Hertz) -> None:
    """libsndfile clips in silence, so a loud result is turned down as a whole."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("wb") as file:
        soundfile.write(file, waveform / max(1.0, np.abs(waveform).max() / 0.999), rate)
