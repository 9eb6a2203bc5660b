"""From a file, a part of one or a command's output to one channel of float32 samples."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
import soundfile
import soxr

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.audio.errors import TRUNCATED, BadAudioError, UnavailableError
from daskspk.audio.formats import EXTENSIONS, LARGEST, LONGEST, TOO_LARGE, open_audio
from daskspk.paths import filesystem, is_url

__all__ = [
    "EXTENSIONS", "LONGEST", "BadAudioError", "Origin", "Spool", "UnavailableError", "decode"
]  # fmt: skip

type Choice = int | Literal["mix"] | None  # of a channel

RATES: tuple[Hertz, Hertz] = (4_000, 384_000)
OVERHANG: Seconds = 0.5  # a listed end may pass the file's by this much, as in Kaldi
BLOCK = 2**20
COPIED = 0.99  # of a channel's power: if another's explains this much, it is a copy
DEAD = 1e-6  # of the loudest channel's power


@dataclass(frozen=True, slots=True)
class Origin:
    """Where some audio is. `channel` counts from zero; with none, the channels must be alike."""

    path: str
    start: float = 0.0
    end: float | None = None
    channel: Choice = None
    is_command: bool = False
    in_samples: bool = False  # start and end are otherwise in seconds

    def __str__(self) -> str:
        start = f"sample {self.start:.0f}" if self.in_samples else f"{self.start:g} s"
        whole = self.start == 0 and self.end is None
        return self.path if whole else f"{self.path} (from {start})"


class Spool(ExitStack):
    """The file that was opened last, which the next excerpt may use again."""

    _held: tuple[str, Any] | None = None

    def close(self) -> None:
        self._held = None
        super().close()

    def open(self, origin: Origin) -> Any:
        if not self._held or self._held[0] != origin.path:
            self.close()
            if origin.is_command or is_url(origin.path):
                raw = self.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
                _run(origin.path, raw) if origin.is_command else _download(origin.path, raw)
            else:
                raw = self.enter_context(open(origin.path, "rb", buffering=0))  # noqa: PTH123, SIM115
            self._held = origin.path, open_audio(raw, self)
        return self._held[1]


def decode(
    origin: Origin, rate: Hertz | None, longest: Seconds = LONGEST, spool: Spool | None = None
) -> tuple[Array, Hertz]:
    """The samples at `rate`, or as they are, and the rate that they had."""
    if spool is None:
        with Spool() as own:
            return decode(origin, rate, longest, own)
    try:
        file = spool.open(origin)
        span, native = _span(file, origin, longest), file.samplerate
        channel = channel_of(_blocks(file, span), file.channels, origin.channel)
        parts: Iterable[Array] = (mono(block, channel) for block in _blocks(file, span))
        if rate and rate != native:
            resample = soxr.ResampleStream(native, rate, 1).resample_chunk
            parts = [*map(resample, parts), resample(np.empty(0, np.float32), last=True)]
        return np.concatenate([np.empty(0, np.float32), *parts]), native
    except soundfile.LibsndfileError:
        spool.close()  # the decoder has lost its place
        raise BadAudioError("is truncated or damaged; copy it again") from None
    except OSError as error:
        raise UnavailableError(f"cannot be read ({error.strerror or error})") from None


def _span(file: Any, origin: Origin, longest: Seconds) -> range:
    if not RATES[0] <= (rate := file.samplerate) <= RATES[1]:
        raise BadAudioError(f"has {rate:,} Hz, outside {RATES[0]:,} to {RATES[1]:,}")
    scale, unit = (1, "samples") if origin.in_samples else (rate, "seconds")
    stop = file.frames if origin.end is None else origin.end * scale
    if stop > file.frames + OVERHANG * rate:
        raise BadAudioError(f"ends before {origin.end:g}; start and end are in {unit}")
    span = range(*(round(min(end, file.frames)) for end in (origin.start * scale, stop)))
    if len(span) > longest * rate:
        remedy = "split it" if longest == LONGEST else "set corpus.segment to cut it"
        raise BadAudioError(f"lasts over {longest / 60:g} minutes; {remedy}")
    return span


def _blocks(file: Any, span: range) -> Iterator[Array]:
    size = BLOCK // file.channels
    if span and file.tell() != span.start:
        file.seek(span.start)
    for start in span[::size]:
        block = file.read(wanted := min(size, span.stop - start), "float32", always_2d=True)
        if len(block) < wanted:
            raise BadAudioError(TRUNCATED)
        if not np.isfinite(block).all():
            raise BadAudioError("holds NaN or infinity; export it again")
        yield block


def channel_of(blocks: Iterable[Array], count: int, chosen: Choice) -> int | Literal["mix"]:
    """The one that was chosen; or else the loudest, if each other one is a copy of it or dead."""
    if isinstance(chosen, int) and chosen >= count:
        raise BadAudioError(f"has no channel {chosen}; channels count from 0")
    if chosen is not None or count == 1:
        return chosen or 0
    centred = (block - block.mean(axis=0, dtype=float) for block in blocks)
    products: Array = sum((block.T @ block for block in centred), np.zeros((count, count)))
    power = products.diagonal()
    loudest = int(power.argmax())
    copied = products[loudest] ** 2 >= COPIED * power * power[loudest]
    if not (copied | (power <= DEAD * power[loudest])).all():
        raise BadAudioError(
            f"has {count} channels that differ; pick one with corpus.channel, which "
            'counts from 0, or average them with corpus.channel = "mix"'
        )
    return loudest


def mono(block: Array, channel: int | Literal["mix"]) -> Array:
    """From (samples, channels)."""
    return block.mean(axis=1) if channel == "mix" else np.ascontiguousarray(block[:, channel])


def _run(command: str, file: IO[bytes]) -> None:
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    if (done := subprocess.run(command, shell=True, stdout=file, **pipes)).returncode:
        raise UnavailableError(f"failed: {done.stderr.decode(errors='replace').strip()[-200:]}")


def _download(url: str, file: IO[bytes]) -> None:
    try:
        with filesystem(url).open(url) as remote:
            if (remote.size or 0) <= LARGEST:
                return shutil.copyfileobj(remote, file, 2**23)
    except Exception as error:  # each storage library has errors of its own
        raise UnavailableError(f"cannot be read ({error!r})") from None
    raise BadAudioError(TOO_LARGE)
