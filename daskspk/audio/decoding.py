"""From an audio file to one channel of float32 samples at a given rate."""

import re
from pathlib import Path

import numpy as np
import soundfile
import soxr

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.errors import DaskspkError

EXTENSIONS = frozenset(
    ".wav .flac .ogg .oga .opus .mp3 .sph .nist .aif .aiff .aifc .au .caf .w64 .rf64".split()
)
RATES: tuple[Hertz, Hertz] = (4_000, 384_000)
LONGEST: Seconds = 4 * 3600
BLOCK = 2**20
UNKNOWN_SIZE = 2**31 - 2**16  # a header written to a pipe claims about 2 or 4 GB


def decode(path: str | Path, rate: Hertz) -> tuple[Array, Hertz]:
    """The file's samples, with channels averaged, and the rate that it had."""
    try:
        with Path(path).open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            _check_header(file, path)
            resampler = soxr.ResampleStream(file.samplerate, rate, 1)
            parts, read = [], 0
            while len(block := file.read(BLOCK // file.channels, "float32", always_2d=True)):
                parts.append(resampler.resample_chunk(block.mean(axis=1)))
                read += len(block)
            parts.append(resampler.resample_chunk(np.empty(0, np.float32), last=True))
            if read < file.frames and file.format != "MP3":
                raise DaskspkError("is truncated; copy it again")
            return np.concatenate(parts), file.samplerate
    except soundfile.LibsndfileError as error:
        raise DaskspkError(f"cannot be decoded ({error.error_string.strip()})") from None
    except OSError as error:
        raise DaskspkError(f"cannot be read ({error.strerror})") from None


def _check_header(file: soundfile.SoundFile, path: str | Path) -> None:
    if not RATES[0] <= file.samplerate <= RATES[1]:
        raise DaskspkError(f"has {file.samplerate:,} Hz, outside {RATES[0]:,} to {RATES[1]:,}")
    # libsndfile reads a truncated file short without an error.
    claimed = re.search(r"(?:data|SSND) : (\d+) \(should be \d+\)", file.extra_info)
    truncated = claimed is not None and int(claimed[1]) < UNKNOWN_SIZE
    if file.format == "NIST":
        with Path(path).open("rb") as raw:
            count = re.search(rb"sample_count -i (\d+)", raw.read(1024))
        truncated = count is not None and int(count[1]) > file.frames
    if truncated:
        raise DaskspkError("is truncated; copy it again")
    if file.frames > LONGEST * file.samplerate:
        raise DaskspkError(f"lasts over {LONGEST / 3600:g} hours; split it")
