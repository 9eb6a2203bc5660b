"""What shows that a file may have changed. Later keys hash its samples, and not this."""

import os
import shlex
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from daskspk.audio.decoding import Origin
from daskspk.paths import filesystem, is_url

type Stamp = list[tuple[Any, ...]]  # for each file, its size and then its times or tag

VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "mtime", "created")


def stamps_of(origins: Iterable[Origin]) -> dict[str, Stamp]:
    """By path. Object stores are asked once for each folder."""
    distinct = {origin.path: origin for origin in origins}
    urls = [path for path in distinct if is_url(path)]
    with ThreadPoolExecutor(16) as threads:
        listings = threads.map(_listing, {url.rpartition("/")[0] for url in urls})
        remote = {url: stamp for listing in listings for url, stamp in listing.items()}
    return {p: remote.get(p, []) if is_url(p) else _local(o) for p, o in distinct.items()}


def _listing(folder: str) -> dict[str, Stamp]:
    with suppress(FileNotFoundError):
        return {
            f"{folder}/{file['name'].rpartition('/')[2]}": [
                (file["size"] or 0, *(str(file.get(field)) for field in VERSION_FIELDS))
            ]
            for file in filesystem(folder).ls(folder, detail=True)
        }
    return {}


def _local(origin: Origin) -> Stamp:
    """No program can set the time of the last change back. A command has its files' stamps."""
    paths = [origin.path]
    stamp: Stamp = []
    if origin.is_command:
        with suppress(ValueError):
            paths = shlex.split(origin.path)
    for path in paths:
        with suppress(OSError, ValueError):
            if not origin.is_command or Path(path).is_file():
                status = os.stat(path)  # noqa: PTH116 (a Path would take longer than the call)
                stamp.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stamp
