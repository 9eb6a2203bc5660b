"""From an experiment file, and the options that override it, to checked settings."""

import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from daskspk.errors import DaskspkError
from daskspk.places import absolute
from daskspk.settings.experiment import Experiment

type Config = str | PathLike[str] | Mapping[str, Any] | Experiment

LARGEST_FILE = 2**20


def load(
    config: Config,
    *,
    corpus: str | PathLike[str] | None = None,
    noise: str | PathLike[str] | None = None,
    systems: Sequence[str] | None = None,
    max_speakers: int | None = None,
) -> Experiment:
    """Read a TOML file, or a dict of the same shape whose paths start at the working folder."""
    if isinstance(config, Experiment):
        return config
    if isinstance(config, Mapping):
        values, file, folder = dict(config), "the experiment", Path.cwd()
    else:
        values, file, folder = read_toml(Path(config)), str(config), Path(config).absolute().parent
    for table, path in (("corpus", corpus), ("noise", noise)):
        if path is not None:
            given = values.get(table)
            values[table] = (given if isinstance(given, dict) else {}) | {"path": absolute(path)}
    if systems:
        values["systems"] = systems
    if max_speakers is not None:
        values["max_speakers"] = max_speakers
    channel = values.get("channel")
    lists = {
        "channel": isinstance(channel, dict) and channel.get("test"),
        "seed": values.get("seed"),
    }
    axes = [axis for axis, value in lists.items() if isinstance(value, list | tuple)]
    return Experiment.read(
        values | {"file": file, "folder": folder, "axes": axes}, f"{file} is not valid", folder
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise DaskspkError(f"{path} is over 1 MB, too large for a TOML file of settings")
        return tomllib.loads(text := path.read_text("utf-8-sig"))
    except OSError as error:
        raise DaskspkError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise DaskspkError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "Text needs straight quotes, and decimals a point."
        if "\\" in text:
            hint = "Write paths with forward slashes, or in 'single quotes'."
        raise DaskspkError(f"{path} is not valid TOML: {error}. {hint}") from None
