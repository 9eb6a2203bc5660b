"""Single files to listen to: speech in noise, and what an enhancer makes of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from daskspk.arrays import Array, Decibels, Hertz
from daskspk.audio import levels, mixing
from daskspk.audio.decoding import BadAudioError, Origin, decode
from daskspk.corpus.clips import Kind, checked_pieces
from daskspk.corpus.noises import named_files
from daskspk.enhance.base import Enhancer, SpectralEnhancer
from daskspk.errors import DaskspkError, unknown
from daskspk.features.spectra import Analysis
from daskspk.seeding import generator
from daskspk.settings.component import Components
from daskspk.systems.base import Recogniser
from daskspk.systems.settings_table import back_end_of, check_table


def mix_file(
    speech: Path,
    noise: str,
    out: Path,
    snr: Decibels,
    measure: levels.Measure,
    rate: Hertz | None,
    seed: int,
) -> None:
    """`noise` is a built-in colour, a file or a folder of files."""
    _check_output(out, speech, Path(noise))
    waveform, rate = _read(str(speech), rate, "speech")
    random = generator(seed, "listening")
    if Path(noise).exists():
        files = [file for kind in named_files(noise).values() for file in kind]
        recordings = [_recording(file, rate) for file in files]
        if not recordings:
            raise DaskspkError(f"{noise} holds no audio files")
        segment = mixing.draw_segment(recordings, len(waveform), random)[0]
    elif noise in mixing.COLOURS:
        segment = mixing.coloured_noise(noise, len(waveform), rate, random)
    else:
        raise DaskspkError(
            f"there is no such file, and it is an {unknown('noise', noise, mixing.COLOURS)}"
        )
    _write(out, mixing.mix(waveform, segment, rate, snr, measure)[0], rate)


def enhance_file(
    noisy: Path,
    out: Path,
    name: str,
    settings: Mapping[str, Any],
    rate: Hertz | None,
    picture: Path | None,
) -> None:
    """The enhanced magnitudes take the noisy phase."""
    (components := Components()).get(Enhancer, name)
    _check_output(out, noisy)
    keyed = {key if "." in key else f"{name}.{key}": value for key, value in settings.items()}
    check_table(keyed, components, where := "these settings are not valid", Path())
    system = back_end_of(keyed | {"back_end": "pitch", "enhancer": name}, components, where, Path())
    if not (isinstance(system, Recogniser) and isinstance(system.enhancer, SpectralEnhancer)):
        raise DaskspkError(f"{name} does not work on spectra; call it on the waveform in Python")
    waveform, rate = _read(str(noisy), rate, "speech")
    analysis = Analysis.of(rate, **system.spectrum.model_dump())
    enhanced, before, after = system.enhancer.restore(waveform, analysis)
    if picture:
        from daskspk.report.spectrograms import draw_parts

        parts = ("low-rank", "sparse") if name == "rpca" else ("removed", "kept")
        panels = {"noisy": before, parts[0]: np.abs(before - after), parts[1]: after}
        draw_parts(panels, analysis, picture)
    _write(out, enhanced, rate)


def _read(path: str, rate: Hertz | None, kind: Kind) -> tuple[Array, Hertz]:
    try:
        rate = rate or max(decode(Origin(path, end=0.01), None)[1], 8000)
        return checked_pieces(Origin(path), rate, kind, None)[0][0], rate
    except BadAudioError as error:
        raise DaskspkError(f"{path} {error}") from None


def _recording(path: str, rate: Hertz) -> mixing.Recording:
    noise = _read(path, rate, "noise")[0]
    return mixing.Recording(path, 0, len(noise), levels.rms_level(noise), lambda a, b: noise[a:b])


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
