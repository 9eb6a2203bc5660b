"""A model's files: found in a folder or fetched from Hugging Face, and pinned to a revision."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from daskspk.errors import DaskspkError
from daskspk.plugins.inputs import content_digest

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# How a task gets files that its own machine lacks. It copies them into the given folder.
COPIER: ContextVar[Callable[[Files, Path], None]] = ContextVar("copier")


@dataclass(frozen=True)
class Files:
    folder: Path
    revision: str  # a commit on the hub, or a digest of the files
    stamps: Mapping[str, tuple[int, int]]  # each file's size and time, by name

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.stamps.values())

    @property
    def are_here(self) -> bool:
        with suppress(OSError):
            return _stamps(self.folder, list(self.stamps)) == self.stamps
        return False

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """A folder that holds them, for as long as loading takes."""
        if self.are_here:
            yield self.folder
        elif copier := COPIER.get(None):
            with tempfile.TemporaryDirectory(prefix="daskspk-") as copy:
                copier(self, Path(copy))
                yield Path(copy)
        else:
            raise DaskspkError(f"{self.folder} has changed since it was read; start again")


@dataclass(frozen=True)
class Repository:
    """A model's list of files. On the hub, none of the large ones has been fetched yet."""

    model: str
    folder: Path
    names: Sequence[str]
    commit: str | None = None

    @classmethod
    def find(cls, model: str, revision: str | None) -> Self:
        if (path := Path(model)).is_absolute():
            if not path.exists():
                raise DaskspkError("there is no such file or folder")
            if path.is_dir():
                return cls(model, path, _listing(path))
            # Large ONNX models keep their weights in a file beside them.
            own = [file.name for file in path.parent.iterdir() if file.name.startswith(path.name)]
            return cls(model, path.parent, sorted(own))
        if not find_spec("huggingface_hub"):
            raise DaskspkError(
                "fetching it needs an extra: pip install 'daskspk[neural]', or [speechbrain] or "
                "[onnx] for their models"
            )
        from huggingface_hub import errors, get_cached_repo_tree, utils

        with utils.disable_progress_bars():
            folder = _download(model, revision, ["README.md", ".gitattributes", "config.json"])
        try:
            names = [file.path for file in get_cached_repo_tree(model, revision=folder.name)]
        except errors.CachedRepoTreeNotFoundError:  # an older release filled the cache
            names = _listing(folder)
        return cls(model, folder, sorted(names), folder.name)

    def fetch(self, names: Sequence[str], revision: str | None) -> Files:
        if self.commit:
            if not all((self.folder / name).is_file() for name in names):
                _download(self.model, self.commit, list(names))
            return Files(self.folder, self.commit, _stamps(self.folder, names))
        stamps = _stamps(self.folder, names)
        digests = [(name, content_digest(self.folder / name)) for name in sorted(names)]
        digest = hashlib.sha256(repr(digests).encode()).hexdigest()[:32]
        if revision not in (None, digest):
            raise DaskspkError(f"its files have the revision {digest}, and not {revision}")
        return Files(self.folder, digest, stamps)


def _download(model: str, revision: str | None, names: list[str]) -> Path:
    """Into the hub's own cache, which also answers when the hub cannot be reached."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, revision=revision, allow_patterns=names))
    except Exception as error:  # the hub and its HTTP library share no base
        cause = str(error).strip().partition("\n")[0].removeprefix("Got: ")
        raise DaskspkError(
            f"there is no such folder, and Hugging Face did not give it ({cause}). Check the name "
            "and the revision, and log in with `hf auth login` if it is private. Or fetch it on "
            f"another machine with `hf download {model} --local-dir DIR`, and give that folder"
        ) from None


def _listing(folder: Path) -> list[str]:
    """Down to one level of subfolders, as in onnx/model.onnx."""
    files = (file for pattern in ("*", "*/*") for file in folder.glob(pattern) if file.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _stamps(folder: Path, names: Sequence[str]) -> dict[str, tuple[int, int]]:
    found = {name: (folder / name).stat() for name in names}
    return {name: (status.st_size, status.st_mtime_ns) for name, status in found.items()}
