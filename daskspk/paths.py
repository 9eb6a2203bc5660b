"""Paths and URLs, treated alike. A local path is never read as a URL or as a pattern."""

import os
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, cast

from daskspk.errors import DaskspkError

type Place = str | PathLike[str]


def is_url(place: Place) -> bool:
    """
    >>> is_url("s3://bucket/speech"), is_url("curl https://host/a.wav |")
    (True, False)
    """
    return bool(re.match(r"[\w+:-]+://", str(place)))


def absolute(place: Place, folder: Path | None = None) -> str:
    """A full path, or a URL. Results and logs repeat places, so none may hold a secret."""
    text = str(place).removeprefix("file://")
    if not is_url(text):
        # Unlike Path's, this leaves a name such as ~draft alone if it is no user's.
        return str(((folder or Path()) / os.path.expanduser(text)).resolve())  # noqa: PTH111
    if re.search(r"://[^/@]*:[^@]*@|\?[^/]*=", text):
        raise DaskspkError(
            f"a {text.partition(':')[0]} URL holds a password or a token; take it out, and give "
            "credentials in the environment, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    return text.rstrip("/")


def filesystem(place: str) -> Any:
    """The fsspec file system of a place. It remembers no listing: others write there too."""
    import fsspec

    if not is_url(place):
        return fsspec.filesystem("file", auto_mkdir=True)
    try:
        return fsspec.url_to_fs(place, use_listings_cache=False)[0]
    except (ImportError, ValueError) as error:
        raise DaskspkError(f"cannot open {place}: {error}") from None


def path_of(place: Place) -> Path:
    """A `Path`, or for a URL something that acts as one."""
    if not is_url(place):
        return Path(place)
    from upath import UPath

    filesystem(str(place))
    return cast(Path, UPath(str(place), use_listings_cache=False))


def moved_with(path: str, before: str, after: str) -> str:
    """Where a path would be if it had moved along with something that went from before to after.

    >>> moved_with("/old/data", "/old/runs/a", "/home/new/runs/a")
    '/home/new/data'
    """
    if not all(place.startswith("/") for place in (path, before, after)):
        return path
    return os.path.normpath(f"{after}/{os.path.relpath(path, before)}")


def matches(pattern: str) -> Iterable[Path]:
    """The part of a pattern that exists is taken as it stands, even if it has brackets in it."""
    whole = path_of(pattern)
    fixed = next((p for p in (whole, *whole.parents) if p.exists()), whole)
    rest = pattern[len(str(fixed)) :].strip("/")
    return fixed.glob(rest) if rest else [fixed]
