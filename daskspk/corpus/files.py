"""Finding audio files, and reading the lists that people keep about them."""

import csv
import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from daskspk.audio.decoding import EXTENSIONS
from daskspk.errors import DaskspkError
from daskspk.paths import absolute, filesystem, is_url, path_of

MAX_FILES = 10_000_000
LARGEST_LIST = 2**32
LONGEST_LINE = 2**20
DELIMITERS = "\t;,"


def audio_files(root: str, extensions: Collection[str] = EXTENSIONS) -> list[tuple[str, ...]]:
    """The audio files at any depth, as sorted path parts. Hidden ones are passed over."""
    if is_url(root):
        return _objects(root, extensions)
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
                    if _is_hidden(entry.name):
                        continue
                    if entry.is_dir():
                        folders.append((entry.path, (*parts, entry.name), (*above, identity)))
                    elif _extension(entry.name) in extensions:
                        found.append((*parts, entry.name))
            if len(found) > MAX_FILES:
                raise DaskspkError(f"{root} holds over {MAX_FILES:,} audio files; take a part")
    except OSError as error:
        raise DaskspkError(f"cannot list {error.filename}: {error.strerror}") from None
    return sorted(found)


def _objects(root: str, extensions: Collection[str]) -> list[tuple[str, ...]]:
    depth = path_of(root).path.count("/") + 1  # type: ignore[attr-defined]
    found = (tuple(path.split("/")[depth:]) for path in filesystem(root).find(root))
    return sorted(
        parts
        for parts in found
        if parts and _extension(parts[-1]) in extensions and not any(map(_is_hidden, parts))
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _extension(name: str) -> str:
    return name[name.rfind(".") :].lower()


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
    packing = "gzip" if str(path).lower().endswith(".gz") else None
    size = 0
    try:
        with filesystem(str(path)).open(
            str(path), "rt", compression=packing, encoding="utf-8-sig"
        ) as file:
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


def cells(line: str, delimiter: str) -> list[str]:
    """The fields of one line. A space as the delimiter stands for any white space."""
    if '"' in line:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    elif delimiter == " ":
        return line.split()
    else:
        fields = line.split(delimiter)
    return [field.strip() for field in fields]


def sniff(
    top: Sequence[str], fits: Callable[[list[str]], bool], least: int, delimiters: str = DELIMITERS
) -> tuple[str, int] | None:
    """The first delimiter under which `least` of the lines fit, and the first line that does.

    >>> sniff(["Speakers, by room", "ann;1", "bob;2"], lambda fields: len(fields) > 1, 2)
    (';', 1)
    """
    for delimiter in delimiters:
        fitting = [i for i, line in enumerate(top) if fits(cells(line, delimiter))]
        if len(fitting) >= least:
            return delimiter, fitting[0]
    return None


def locate(written: str, *folders: Path) -> str:
    """A listed path, from the first of the folders in which it exists, or else the first."""
    if is_url(written):
        return absolute(written)
    if is_url(folders[0]):
        scheme, _, rest = str(folders[0]).partition("://")
        return f"{scheme}://{posixpath.normpath(f'{rest}/{written}')}"
    name = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    options = [os.path.normpath(f"{folder}/{name}") for folder in folders]
    if name.startswith("/") or name[1:3] == ":/":
        return name
    return next(filter(os.path.exists, options), options[0]) if folders[1:] else options[0]
