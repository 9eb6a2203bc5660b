"""From a file, a part of one or a command's output to one channel of float32 samples."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy
import soundfile
import soxr

from daskspk.arrays import Array, Hertz, Seconds
from daskspk.paths import filesystem, is_url

CONTAINERS = frozenset({".m4a", ".aac", ".mp4", ".amr", ".3gp", ".wma", ".webm", ".mka"})
EXTENSIONS = CONTAINERS.union(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".wv1", ".aif", ".aiff"},
    {".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".voc", ".ircam", ".sf", ".htk"},
)
RATES: tuple[Hertz, Hertz] = (4_000, 384_000)
NOISEX_RATE: Hertz = 19_980
LONGEST: Seconds = 6 * 3600
LARGEST = 2**34
OVERHANG: Seconds = 0.5  # a listed end may pass the file's by this much, as in Kaldi
BLOCK = 2**20
UNKNOWN_SIZE = 2**31 - 2**16  # a header written to a pipe claims about 2 or 4 GB
TRUNCATED = "is truncated; copy it again"


class BadAudioError(Exception):
    """What is wrong with a file, worded to follow its name."""


class UnavailableError(BadAudioError):
    """The file may be fine, and is worth another try on the next run."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where some audio is. With no `channel`, which counts from zero, all are averaged."""

    path: str
    start: Seconds = 0.0
    end: Seconds | None = None
    channel: int | None = None
    is_command: bool = False

    def __str__(self) -> str:
        whole = self.start == 0 and self.end is None
        return self.path if whole else f"{self.path} (from {self.start:g} s)"


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile would seek after each read, which garbles an MP3."""

    def seekable(self) -> bool:
        return False


class Spool(ExitStack):
    """The last download, or a command's last output, which the next excerpt may use again."""

    _held: tuple[str, IO[bytes]] | None = None

    def fetch(self, origin: Origin) -> IO[bytes]:
        if not self._held or self._held[0] != origin.path:
            self._held = None
            self.close()
            file = self.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            _run(origin.path, file) if origin.is_command else _download(origin.path, file)
            self._held = origin.path, file
        self._held[1].seek(0)
        return self._held[1]


def decode(
    origin: Origin, rate: Hertz | None, longest: Seconds = LONGEST, spool: Spool | None = None
) -> tuple[Array, Hertz]:
    """The samples at `rate`, or as they are, and the rate that they had."""
    suffix = "" if origin.is_command else Path(origin.path).suffix.lower()
    reader = _matlab if suffix == ".mat" else _container if suffix in CONTAINERS else _sndfile
    try:
        with _opened(origin, spool) as raw, reader(raw, origin.start) as (blocks, native, skip):
            if not RATES[0] <= native <= RATES[1]:
                raise BadAudioError(f"has {native:,} Hz, outside {RATES[0]:,} to {RATES[1]:,}")
            mono = _excerpt(blocks, native, skip, origin, longest)
            resampler = soxr.ResampleStream(native, rate or native, 1)
            parts = [resampler.resample_chunk(block) for block in mono]
            parts.append(resampler.resample_chunk(np.empty(0, np.float32), last=True))
            return np.concatenate(parts), native
    except OSError as error:
        raise UnavailableError(f"cannot be read ({error.strerror or error})") from None


def _excerpt(
    blocks: Iterable[Array], rate: Hertz, skip: int, origin: Origin, longest: Seconds
) -> Iterator[Array]:
    """One channel of the (samples, channels) blocks, from `skip` samples in to the listed end."""
    first = round(origin.start * rate)
    wanted, given = None if origin.end is None else round(origin.end * rate) - first, 0
    for whole in blocks:
        block, skip = (
            whole[skip:][: None if wanted is None else wanted - given],
            max(0, skip - len(whole)),
        )
        if origin.channel is not None and origin.channel >= block.shape[1]:
            raise BadAudioError(f"has no channel {origin.channel}; channels count from 0")
        if not np.isfinite(block).all():
            raise BadAudioError("holds NaN or infinity; export it again")
        given += len(block)
        if given > longest * rate:
            remedy = "split it" if longest == LONGEST else "set corpus.segment to cut it"
            raise BadAudioError(f"lasts over {longest / 60:g} minutes; {remedy}")
        alone = origin.channel is not None or block.shape[1] == 1
        yield np.ascontiguousarray(block[:, origin.channel or 0]) if alone else block.mean(axis=1)
        if given == wanted:
            return
    if wanted is not None and wanted - given > OVERHANG * rate:
        raise BadAudioError(f"ends before {origin.end:g} s; times are in seconds")


@contextmanager
def _opened(origin: Origin, spool: Spool | None) -> Iterator[IO[bytes]]:
    if origin.is_command or is_url(origin.path):
        with Spool() as own:
            yield (spool or own).fetch(origin)
    else:
        _check_size(Path(origin.path).stat().st_size)
        with Path(origin.path).open("rb", buffering=0) as file:
            yield file


def _check_size(size: int) -> None:
    if size > LARGEST:
        raise BadAudioError(f"is over {LARGEST >> 30} GB; split it")


def _run(command: str, file: IO[bytes]) -> None:
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    if (done := subprocess.run(command, shell=True, stdout=file, **pipes)).returncode:
        raise UnavailableError(f"failed: {done.stderr.decode(errors='replace').strip()[-200:]}")


def _download(url: str, file: IO[bytes]) -> None:
    try:
        with filesystem(url).open(url) as remote:
            _check_size(remote.size or 0)
            shutil.copyfileobj(remote, file, 2**23)
    except BadAudioError:
        raise
    except Exception as error:  # each storage library has errors of its own
        raise UnavailableError(f"cannot be read ({error!r})") from None


# Each reader gives blocks, their rate, and how many samples still lie before `start`.
@contextmanager
def _sndfile(raw: IO[bytes], start: Seconds) -> Iterator[tuple[Iterable[Array], Hertz, int]]:
    header = raw.read(1024)
    raw.seek(0)
    if not header:
        raise BadAudioError("is empty")
    try:
        with _Stream(raw.fileno(), closefd=False) as file:
            # libsndfile reads most truncated files short, with no error.
            size = re.search(r"(?:data|SSND) : (\d+) \(should be \d+\)", file.extra_info)
            count = re.search(rb"sample_count -i (\d+)", header) if file.format == "NIST" else None
            cut_short = file.format == "OGG" and re.search(
                "(?i)lacks an end|ended", file.extra_info
            )
            if (size and int(size[1]) < UNKNOWN_SIZE) or (count and int(count[1]) > file.frames):
                raise BadAudioError(TRUNCATED)
            if cut_short:
                raise BadAudioError(TRUNCATED)
            # An MP3 frame leans on those before it, so a seek into one leaves a gap.
            first = round(start * file.samplerate)
            skipped = file.seek(min(first, file.frames)) if first and file.format != "MP3" else 0
            # An MP3 knows its length only from a Xing or Info frame.
            exact = file.format != "MP3" or b"Xing" in header or b"Info" in header
            yield _blocks(file, file.frames - skipped, exact), file.samplerate, first - skipped
    except soundfile.LibsndfileError as error:
        shorten = b"shorten" in header
        command = "sph2pipe -f wav FILE NEW.wav" if shorten else "ffmpeg -i FILE NEW.flac"
        cause = "shorten compression" if shorten else error.error_string.strip(" .")
        raise BadAudioError(
            f"cannot be decoded ({cause}); if it is whole, try: {command}"
        ) from None


def _blocks(file: Any, left: int, exact: bool) -> Iterator[Array]:
    size = 2**16  # small at first, for a short excerpt of a long file
    while left and len(block := file.read(min(size, left), "float32", always_2d=True)):
        left, size = left - len(block), min(2 * size, BLOCK // file.channels)
        yield block
    if left and exact:
        raise BadAudioError(TRUNCATED)


@contextmanager
def _container(raw: IO[bytes], start: Seconds) -> Iterator[tuple[Iterable[Array], Hertz, int]]:
    remedy = "ffmpeg -i FILE NEW.flac"
    try:
        import av
    except ImportError:
        raise UnavailableError(f"needs PyAV (pip install av), or convert it: {remedy}") from None
    try:
        # A playlist under an audio file's name must not make FFmpeg open anything else.
        with av.open(raw, "r", options={"protocol_whitelist": "none"}) as container:
            stream, planar = container.streams.audio[0], av.AudioResampler("fltp")
            frames = chain.from_iterable(map(planar.resample, container.decode(stream)))
            yield (
                (frame.to_ndarray().T for frame in frames),
                stream.codec_context.sample_rate,
                round(start * stream.codec_context.sample_rate),
            )
    except (av.FFmpegError, IndexError) as error:
        raise BadAudioError(f"cannot be decoded ({error}); if it is whole, try: {remedy}") from None


@contextmanager
def _matlab(raw: IO[bytes], start: Seconds) -> Iterator[tuple[Iterable[Array], Hertz, int]]:
    """NOISEX-92 as it is handed round: one vector of 16-bit values, with no rate."""
    try:
        arrays = {k.lower(): v for k, v in scipy.io.loadmat(raw).items() if not k.startswith("__")}
        rate = int(arrays.pop("fs", np.array(NOISEX_RATE)).item())
        samples = np.float32(max(arrays.values(), key=np.size)).reshape(-1, 1) / np.float32(2**15)
    except scipy.io.matlab.MatReadError, ValueError, TypeError, NotImplementedError:
        raise BadAudioError(
            "is not a MATLAB 5 file with a vector of samples; save as WAV"
        ) from None
    yield [samples], rate, round(start * rate)
