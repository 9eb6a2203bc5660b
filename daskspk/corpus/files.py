"""Finding audio files, and reading the lists that people keep about them."""

import gzip
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from daskspk.audio.decoding import EXTENSIONS
from daskspk.errors import DaskspkError

MOST_FILES = 10_000_000
LARGEST_LIST = 2**32
LONGEST_LINE = 2**20


def audio_files(root: str, extensions: Collection[str] = EXTENSIONS) -> list[tuple[str, ...]]:
    """The audio files at any depth, as sorted path parts. Hidden ones are passed over."""
    found: list[tuple[str, ...]] = []
    folders: list[tuple[str, tuple[str, ...], tuple[int, ...]]] = [(root, (), ())]
    try:
        while folders:
            folder, parts, above = folders.pop()
            status = Path(folder).stat()
            if (identity := hash((status.st_dev, status.st_ino))) in above:
                continue  # a link back up the tree
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                        continue
                    if entry.is_dir():
                        folders.append((entry.path, (*parts, entry.name), (*above, identity)))
                    elif entry.name[entry.name.rfind(".") :].lower() in extensions:
                        found.append((*parts, entry.name))
            if len(found) > MOST_FILES:
                raise DaskspkError(f"{root} holds over {MOST_FILES:,} audio files; take a part")
    except OSError as error:
        raise DaskspkError(f"cannot list {error.filename}: {error.strerror}") from None
    return sorted(found)


def stem(name: str) -> str:
    """A name less its audio extensions.

    >>> stem("SA1.WAV.wav"), stem("take.2.flac"), stem("a.b")
    ('SA1', 'take.2', 'a.b')
    """
    while (dot := name.rfind(".")) > 0 and name[dot:].lower() in EXTENSIONS:
        name = name[:dot]
    return name


def lines(path: str | Path) -> Iterator[str]:
    """The lines of a UTF-8 text file, which may be gzipped, with any kind of line end."""
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    size = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(LONGEST_LINE):
                size += len(line)
                if len(line) == LONGEST_LINE or size > LARGEST_LIST:
                    raise DaskspkError(f"{path} is over 4 GB, or has a line over 1 MB")
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise DaskspkError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except (OSError, EOFError) as error:
        raise DaskspkError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def numbered(path: str | Path) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, stripped, with their numbers."""
    for number, line in enumerate(lines(path), 1):
        if (text := line.strip()) and not text.startswith("#"):
            yield number, text


def locate(written: str, *folders: Path) -> str:
    """A listed path, from the first of the folders in which it exists, or else the first."""
    name = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    options = [os.path.normpath(f"{folder}/{name}") for folder in folders]
    if name.startswith("/") or name[1:3] == ":/":
        return name
    return next(filter(os.path.exists, options), options[0]) if folders[1:] else options[0]
