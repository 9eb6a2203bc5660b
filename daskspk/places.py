"""Paths and URLs, treated alike."""

import re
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
        return str(((folder or Path()) / Path(text).expanduser()).resolve())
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
