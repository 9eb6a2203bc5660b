"""Lhotse's manifests: cuts, or supervisions with their recordings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import Locator
from daskspk.corpus.manifest import Utterance, column_names, gender_of
from daskspk.corpus.readers.json_entries import objects
from daskspk.corpus.readers.records import excerpt, noting, seconds, speaker_of, texts
from daskspk.corpus.readers.splits import split_in
from daskspk.errors import DaskspkError, refuse

type Entry = dict[str, Any]

USED = {"id", "recording_id", "start", "duration", "channel", "speaker", "gender", "split"}
OPTIONAL = {"text", "language", "custom", "alignment"}


def is_lhotse(entry: Entry) -> bool:
    return bool({"supervisions", "tracks", "sources"} & entry.keys()) or (
        {"recording_id", "start", "duration"} <= entry.keys() and entry.keys() - OPTIONAL <= USED
    )


def lhotse_manifests(folder: Path) -> list[Path]:
    """The supervisions in a folder or, if it has none, its cuts."""
    files = sorted(
        f for f in folder.glob("*.json*") if re.search(r"^[^.].*\.jsonl?(\.gz)?$", f.name)
    )
    kinds = ([f for f in files if re.search(k, f.name)] for k in ("supervisions", "(?<![a-z])cuts"))
    return next(filter(None, kinds), [])


def read_lhotse(path: Path, *, listed: bool = False) -> list[Utterance]:
    utterances: list[Utterance] = []
    problems: list[str] = []
    own = path.with_name(path.name.replace("recordings", "supervisions"))
    for file in [own] if path.is_file() else lhotse_manifests(path):
        split = re.sub(r".*(supervisions|cuts)[-_]?|\.json.*", "", file.name).lower()
        split = split if re.search("supervisions|cuts", file.name) else split_in(split)
        locator, recordings = Locator(file), None
        for where, entry in objects(file):
            if "recording_id" in entry and recordings is None:
                recordings = _recordings(file)
            with noting(problems, f"{file.name}, {where}"):
                for name, own_entry, recording, start, end in _parts(entry, recordings):
                    origin = _origin(own_entry, recording, start, end, locator)
                    utterances.append(_utterance(name, own_entry, origin, split, listed))
    refuse(f"the Lhotse manifests at {path} have entries to mend", problems)
    return utterances


def _recordings(supervisions: Path) -> dict[str, Entry]:
    if "supervisions" not in (name := supervisions.name):
        raise DaskspkError(
            f'{supervisions} needs "supervisions" in its name, and "recordings" in that of the '
            "manifest beside it"
        )
    sibling = supervisions.with_name(name.replace("supervisions", "recordings"))
    return {str(entry.get("id")): entry for _, entry in objects(sibling)}


def _parts(
    entry: Entry, recordings: dict[str, Entry] | None
) -> Iterator[tuple[str, Entry, Entry, float, float]]:
    """The id, supervision, recording, start and end of each utterance in an entry."""
    start = seconds(entry.get("start", 0), "start")
    if recordings is not None:
        if (name := str(entry["recording_id"])) not in recordings:
            raise ValueError(f"the recording {name} is not among the recordings")
        yield entry["id"], entry, recordings[name], start, start + _length(entry)
        return
    if entry.get("type", "MonoCut") not in ("MonoCut", "MultiCut", "Cut") or "sources" in entry:
        raise ValueError("it is no plain cut or supervision; save mixed and padded cuts to files")
    supervisions = entry["supervisions"] or [{"start": 0, "duration": entry["duration"]}]
    for each in supervisions:
        # Its times start at the cut's, and may reach outside it.
        offset = seconds(each["start"], "start")
        end = min(offset + _length(each), _length(entry))
        custom = (entry.get("custom") or {}) | (each.get("custom") or {})
        own = each | {"custom": custom, "recording_id": entry["recording"]["id"]}
        held = _listed(entry.get("channel", 0))
        own["channel"] = [c for c in held if c in _listed(each.get("channel", held))]
        if not own["channel"]:
            raise ValueError(f"the supervision {each['id']} is on a channel that the cut lacks")
        name = entry["id"] if len(supervisions) == 1 else f"{entry['id']}/{each['id']}"
        yield name, own, entry["recording"], start + max(offset, 0), start + end


def _length(entry: Entry) -> float:
    return seconds(entry["duration"], "duration")


def _listed(channels: Any) -> list[Any]:
    return channels if isinstance(channels, list) else [channels]


def _origin(entry: Entry, recording: Entry, start: float, end: float, locator: Locator) -> Origin:
    wanted = _listed(entry.get("channel", 0))
    source = next((s for s in recording["sources"] if set(wanted) <= set(s["channels"])), None)
    if source is None or 1 < len(wanted) < len(source["channels"]):
        raise ValueError(f"channel {wanted} is neither one channel of a source nor all of them")
    changed = [t for t in recording.get("transforms") or () if t["name"] != "Resample"]
    if source["type"] not in ("file", "command") or changed:
        raise ValueError("its recording is not a plain file or command; save the audio to files")
    is_command, where = source["type"] == "command", texts(source.items())["source"]
    # Lhotse rounds durations, which must not shave a sample off a whole recording.
    whole = abs(end - recording.get("duration", -1)) < 1e-3
    channel = source["channels"].index(wanted[0]) if len(source["channels"]) > len(wanted) else None
    origin = Origin(where if is_command else locator(where), is_command=is_command)
    return excerpt(origin, start, None if whole else end, channel)


def _utterance(name: Any, entry: Entry, origin: Origin, split: str, listed: bool) -> Utterance:
    row = texts([*(entry.get("custom") or {}).items(), *entry.items(), ("id", name)])
    if not row.get("speaker") and not listed:
        raise KeyError("speaker")
    others = {heading: value for heading, value in row.items() if heading not in USED}
    return Utterance(
        row["id"],
        speaker_of(row.get("speaker", "")) or row["id"],
        origin,
        row["recording_id"],
        gender_of(row.get("gender", "")),
        split or row.get("split", "").lower(),
        columns=column_names(tuple(others)),
        values=tuple(others.values()),
    )
