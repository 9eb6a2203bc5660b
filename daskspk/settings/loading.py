"""From an experiment file, and the options that override it, to checked settings."""

import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from daskspk.errors import DaskspkError
from daskspk.paths import absolute
from daskspk.plugins.objects import call_of, is_importable
from daskspk.settings.component import Component
from daskspk.settings.experiment import Experiment
from daskspk.settings.section import Section

type Config = str | PathLike[str] | Mapping[str, Any] | Experiment

LARGEST_FILE = 2**20
NO_FILE = "the experiment"  # what messages call one that is given as a dict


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
        values, file, folder = dict(vars(config)), config.file, config.folder
    elif isinstance(config, Mapping):
        modules: list[str] = []
        values, file, folder = _plain(config, "", modules), NO_FILE, Path.cwd()
        if modules:
            listed = values.get("extensions", [])
            values["extensions"] = [*([listed] if isinstance(listed, str) else listed), *modules]
    else:
        values, file, folder = read_toml(Path(config)), str(config), Path(config).absolute().parent
    changes: dict[str, Any] = {"systems": chosen} if (chosen := _plain(systems, "", [])) else {}
    for table, path in (("corpus", corpus), ("noise", noise)):
        if path is not None:
            given = values.get(table)
            kept = vars(given) if isinstance(given, Section) else given
            changes[table] = (kept if isinstance(kept, dict) else {}) | {"path": absolute(path)}
    if max_speakers is not None:
        changes["max_speakers"] = max_speakers
    if isinstance(config, Experiment):
        return (
            Experiment.read(values | changes, f"{file} is not valid", folder) if changes else config
        )
    changes |= {"file": file, "folder": folder, "axes": ()}
    experiment = Experiment.read(values | changes, f"{file} is not valid", folder)
    return experiment.model_copy(update={"axes": _axes(values, experiment)})


def file_of(experiment: Experiment) -> str:
    """The full path of the experiment's file, or "" if it has none."""
    if experiment.file in ("", NO_FILE):
        return ""
    return absolute(experiment.folder / Path(experiment.file).name)


def _plain(value: Any, key: str, extensions: list[str]) -> Any:
    """What a TOML file would hold in place of Python's objects.

    The module of any component class is added to `extensions`.

    >>> _plain({"snr": np.arange(0, 10, 5), "seed": range(2), "path": Path("a")}, "", [])
    {'snr': [0, 5], 'seed': [0, 1], 'path': 'a'}
    """
    if isinstance(value, Mapping):
        return {name: _plain(each, str(name), extensions) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        items = [_plain(each, key, extensions) for each in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, Component):
        raise DaskspkError(
            f"{key}: give the class {type(value).__name__}, and its settings as keys"
        )
    if isinstance(value, type) and issubclass(value, Component):
        if not is_importable(value):
            raise DaskspkError(f"workers cannot import {value.__name__}; move it to a module")
        extensions += [value.__module__] * (not value.__module__.startswith("daskspk."))
        return value.name
    if callable(value) and key.rpartition(".")[2] in ("enhancer", "embedder", "call"):
        return call_of(value)
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value).tolist(), key, extensions)
    return fspath(value) if isinstance(value, PathLike) else value


def _axes(values: dict[str, Any], experiment: Experiment) -> tuple[str, ...]:
    """The cube's optional axes: those that have several labels, or were given as a list."""
    lists = (list, tuple)
    has = {
        "channel": len(experiment.channel.test) > 1
        or isinstance(dict(values.get("channel", {})).get("test"), lists),
        "duration": experiment.protocol.test_seconds,
        "seed": isinstance(values.get("seed"), lists),
    }
    return tuple(axis for axis in has if has[axis])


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
