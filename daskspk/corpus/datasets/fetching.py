"""Downloading a data set. Its folder appears only once all of it is verified and unpacked."""

import hashlib
import logging
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pooch
import soundfile

from daskspk.audio.decoding import BadAudioError, Origin, decode
from daskspk.corpus.datasets.catalogue import Dataset, Download
from daskspk.corpus.files import audio_files, stem
from daskspk.errors import DaskspkError

Show = Callable[[str, int, int], None]

RATE, EXCERPT, PEAK = 16_000, 90, 0.89
MAX_EXPANSION = 100


def fetch_dataset(dataset: Dataset, to: Path, mirror: str | None, show: Show) -> bool:
    """Returns False if the folder was there already. Finished downloads survive a failure."""
    target, kept = to / dataset.folder, to / f".{dataset.folder}-downloads"
    if target.exists() and any(target.iterdir()):
        return False
    files = [_download(download, kept, mirror, show) for download in dataset.downloads]
    with tempfile.TemporaryDirectory(dir=kept) as scratch:
        (draft := Path(scratch) / dataset.folder).mkdir()
        for download, file in zip(dataset.downloads, files, strict=True):
            try:
                (_convert if download.save_as else _unpack)(download, file, draft)
                if dataset.samples_digest and dataset.samples_digest != samples_digest(draft):
                    raise ValueError("its samples are not the expected ones")
            except (
                tarfile.TarError,
                EOFError,
                ValueError,
                BadAudioError,
                soundfile.SoundFileError,
            ) as error:
                file.unlink()
                raise DaskspkError(
                    f"{download.url} is not usable: {error}; try again, or use --mirror"
                ) from None
        draft.replace(target)
    shutil.rmtree(kept)
    return True


def samples_digest(folder: Path) -> str:
    """A SHA-256 of the names and 16-bit samples of the audio, whatever its file format."""
    digest = hashlib.sha256()
    for name in sorted("/".join(parts) for parts in audio_files(str(folder))):
        digest.update(stem(name).encode())
        digest.update(soundfile.read(folder / name, dtype="int16")[0].astype("<i2").tobytes())
    return digest.hexdigest()


@dataclass
class _Meter:
    """A progress bar, as pooch expects one."""

    name: str
    show: Show
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        self.show(self.name, self.done, self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass


def _download(download: Download, folder: Path, mirror: str | None, show: Show) -> Path:
    url = f"{mirror.rstrip('/')}/{download.url.partition('://')[2]}" if mirror else download.url
    name = url.rpartition("/")[2]
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=_Meter(name, show), chunk_size=2**18, timeout=60)
    try:
        return Path(pooch.retrieve(url, download.checksum, name, folder, downloader=downloader))
    except OSError as error:
        raise DaskspkError(f"cannot download {url} ({error}); try again, or use --mirror") from None
    except ValueError:
        raise DaskspkError(
            f"{url} does not match its checksum; try again, or use --mirror"
        ) from None


def _unpack(download: Download, file: Path, folder: Path) -> None:
    """Plain files alone are written, and only below the folder: never links or devices."""
    room = MAX_EXPANSION * file.stat().st_size + 2**20
    with tarfile.open(file, "r|*") as archive:
        for member in archive:
            if not (member.isfile() and (found := re.fullmatch(download.members, member.name))):
                continue
            name, room = PurePosixPath(found[1]), room - member.size
            if name.is_absolute() or ".." in name.parts or re.search(r"[\\:]", found[1]):
                raise ValueError(f"it would write {member.name!r} outside its folder")
            if room < 0:
                raise ValueError("it unpacks to far more than audio would")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if content := archive.extractfile(member):
                with (folder / name).open("wb") as out:
                    shutil.copyfileobj(content, out)


def _convert(download: Download, file: Path, folder: Path) -> None:
    waveform = decode(Origin(str(file), channel="mix"), RATE)[0]
    if download.excerpt:
        waveform = waveform[: EXCERPT * RATE]
        waveform *= PEAK / np.abs(waveform).max()
    (folder / download.save_as).parent.mkdir(exist_ok=True)
    pcm = np.clip(np.round(waveform * 2**15), -(2**15), 2**15 - 1).astype(np.int16)
    soundfile.write(folder / download.save_as, pcm, RATE)
