"""Finding audio files, in folders and from the paths that lists give."""

import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from daskspk.audio.decoding import EXTENSIONS
from daskspk.errors import DaskspkError
from daskspk.paths import absolute, filesystem, is_url, path_of

MAX_FILES = 10_000_000
VARIABLE = re.compile(r"^(?:\$\w+|\$?\{\w+\})/")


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


def is_audio(name: str) -> bool:
    return _extension(name) in EXTENSIONS


def rank(name: str) -> int:
    """Of a file and its converted copies, the lowest is used: a lossless one, if there is one."""
    return EXTENSIONS.get(_extension(name), len(EXTENSIONS))


def locate(written: str, *folders: Path) -> str:
    """A listed path, from the first of the folders in which it exists, or else the first."""
    if "://" in written and is_url(written):
        return absolute(written)
    if is_url(folders[0]):
        scheme, _, rest = str(folders[0]).partition("://")
        return f"{scheme}://{posixpath.normpath(f'{rest}/{written}')}"
    name = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    options = [os.path.normpath(f"{folder}/{name}") for folder in folders]
    if name.startswith("/") or name[1:3] == ":/":
        return name
    return next(filter(os.path.exists, options), options[0]) if folders[1:] else options[0]


class Locator:
    """Finds a manifest's files. All its relative paths start where the first that exists does."""

    def __init__(self, manifest: Path) -> None:
        own = manifest.parent
        self._folders = [own, *(own / name for name in ("clips", "wav", "audio"))]
        if not is_url(own):
            self._folders += [Path.cwd(), *own.parents[:2]]
        self._tries = 100

    def __call__(self, written: str) -> str:
        # SpeechBrain fills in these variables from a recipe's settings.
        written = VARIABLE.sub("", written) if written[0] in "${" else written
        found = locate(written, self._folders[0])
        if self._folders[1:] and found != written:
            options = (f for f in self._folders if _exists(locate(written, f)))
            self._tries -= 1
            if (folder := next(options, None)) or not self._tries:
                self._folders = [folder or self._folders[0]]
                return locate(written, self._folders[0])
        return found


def _exists(path: str) -> bool:
    return bool(filesystem(path).exists(path)) if is_url(path) else os.path.exists(path)  # noqa: PTH110
