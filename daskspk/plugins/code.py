"""What is known of a user's function before it runs, and its digest."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from daskspk.plugins.inputs import content_digest

LARGEST_SOURCES = 2**23


@dataclass
class Code:
    """Keys hash `call`, `digest` and `revision`, which do not depend on where anything lies."""

    call: str
    digest: str
    args: Mapping[str, Any] = field(compare=False, repr=False)
    files: Mapping[str, str] = field(compare=False)  # each one's digest, by path
    resources: Mapping[str, float] = field(compare=False)
    folder: str = field(compare=False)
    # Modules that are not installed travel with the tasks, by their paths below `folder`.
    sources: Mapping[str, bytes] = field(compare=False)
    installed: str = field(compare=False)
    revision: int = 0  # stands for all that it loads as it runs; set before any key is made

    @classmethod
    def find(
        cls,
        call: str,
        args: Mapping[str, Any],
        files: Sequence[str],
        resources: Mapping[str, float],
        folder: Path,
        source: bytes | None = None,
    ) -> Code:
        """Raises `ValueError` with the remedy. An argument that names a file declares it.

        `source` is the text of a module that has no file.
        """
        module = call.partition(":")[0]
        if module == "__main__":
            raise ValueError(
                "workers cannot import a script or notebook; move it to a module, or give the "
                "function itself in place of its name"
            )
        paths = {k: str(folder / v) for k, v in args.items() if _names_a_file(v, folder)}
        digests = {path: tree_digest(path) for path in [*files, *paths.values()]}
        home = next((f for f in (folder, Path.cwd()) if _files_of(module, f)), folder)
        sources = {f"{module}.py": source} if source else dict(_local_sources(module, home, set()))
        if sum(map(len, sources.values())) > LARGEST_SOURCES:
            raise ValueError(f"{module} has over 8 MB of source; install it on the workers")
        installed = "" if sources else installed_digest(module)
        described = [
            sorted(sources.items()),
            installed,
            list(digests.values()),
            sorted(args.items()),
        ]
        digest = hashlib.sha256(repr(described).encode()).hexdigest()[:32]
        return cls(
            call, digest, {**args, **paths}, digests, resources, str(home), sources, installed
        )


def installed_digest(module: str) -> str:
    """Of a module's own file."""
    try:
        spec = importlib.util.find_spec(module)
    except Exception as error:  # it imports the packages above the module
        raise ValueError(f"importing {module} fails with {error!r}") from None
    if spec is None or not spec.has_location:
        raise ValueError(
            f"there is no module {module}; put it beside the experiment, or install it"
        )
    return tree_digest(str(spec.origin))


def tree_digest(path: str) -> str:
    """Of a file, or of all the files in a folder."""
    if not (place := Path(path)).exists():
        raise ValueError(f"there is no file {path}")
    whole = hashlib.sha256()
    for file in sorted(place.rglob("*")) if place.is_dir() else [place]:
        if file.is_file() and "__pycache__" not in file.parts:
            whole.update(content_digest(file).encode())
    return whole.hexdigest()[:32]


def _names_a_file(value: Any, folder: Path) -> bool:
    return isinstance(value, str) and len(value) < 250 and (folder / value).is_file()


def _files_of(module: str, folder: Path) -> list[Path]:
    """The source of a module's top package, if that lies in the folder."""
    top = module.partition(".")[0]
    if top == "daskspk" or top in sys.stdlib_module_names:
        return []
    if (single := folder / f"{top}.py").is_file():
        return [single]
    named = folder.joinpath(*module.split("."))
    is_package = (folder / top / "__init__.py").is_file() or named.with_suffix(".py").is_file()
    return sorted((folder / top).rglob("*.py")) if is_package else []


def _local_sources(module: str, folder: Path, seen: set[Path]) -> Iterator[tuple[str, bytes]]:
    """A module, and whatever it imports from the same folder."""
    files = [file for file in _files_of(module, folder) if file not in seen]
    seen.update(files)
    for file in files:
        yield file.relative_to(folder).as_posix(), (source := file.read_bytes())
        try:
            tree = ast.parse(source)
        except SyntaxError as error:
            raise ValueError(f"{file}, line {error.lineno}: {error.msg}") from None
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                above = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in node.names:
                    yield from _local_sources(above + name.name, folder, seen)
                if above:
                    yield from _local_sources(above[:-1], folder, seen)
