"""The manifests of other toolkits: Kaldi data directories and Lhotse."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import locate, numbered
from daskspk.corpus.manifest import Utterance, gender_of
from daskspk.corpus.table import excerpt, seconds
from daskspk.errors import DaskspkError, refuse


def read_kaldi(folder: Path) -> list[Utterance]:
    """wav.scp and utt2spk, with segments and spk2gender if they are there."""
    # Kaldi's relative paths start at the recipe's folder, two above the usual data/NAME.
    places = (folder, folder.parent.parent, folder.parent, Path.cwd())
    audio = {
        name: Origin(where[:-1].strip(), is_command=True)
        if where.endswith("|")
        else Origin(locate(where.strip('"'), *places))
        for name, where in _pairs(folder / "wav.scp").items()
    }
    speakers = _pairs(folder / "utt2spk")
    genders = _pairs(folder / "spk2gender") if (folder / "spk2gender").exists() else {}
    segments = _pairs(folder / "segments") if (folder / "segments").exists() else None
    listed, listing = (audio, "wav.scp") if segments is None else (segments, "segments")
    problems = [
        f"{name} is in {listing} but not in utt2spk" for name in listed if name not in speakers
    ]
    utterances = []
    for name, speaker in speakers.items():
        try:
            if name not in listed:
                raise ValueError(f"it is in utt2spk but not in {listing}")
            recording, origin = (
                ("", audio[name]) if segments is None else _cut(segments[name], audio)
            )
            gender = gender_of(genders.get(speaker, ""))
            utterances.append(Utterance(name, speaker, origin, recording, gender))
        except ValueError as error:
            problems.append(f"{name}: {error}")
    refuse(f"the lists in {folder} disagree; mend them, or run Kaldi's fix_data_dir.sh", problems)
    return utterances


def _cut(segment: str, audio: dict[str, Origin]) -> tuple[str, Origin]:
    recording, *fields = segment.split()
    if len(fields) not in (2, 3):
        raise ValueError("a line of segments is: utterance recording start end")
    if recording not in audio:
        raise ValueError(f"its recording {recording} is not in wav.scp")
    start, end = seconds(fields[0], "start"), seconds(fields[1], "end")
    return recording, excerpt(audio[recording], start, end, int(fields[2]) if fields[2:] else None)


def _pairs(path: Path) -> dict[str, str]:
    pairs: dict[str, str] = {}
    problems = []
    for number, line in numbered(path):
        name, *rest = line.split(maxsplit=1)
        if not rest:
            problems.append(f"line {number} has an id and nothing else")
        elif pairs.setdefault(name, rest[0]) != rest[0]:
            problems.append(f"line {number} repeats the id {name}")
    refuse(f"{path} has lines to mend", problems)
    return pairs


def lhotse_manifests(path: Path) -> list[Path]:
    """The supervisions in a folder; or, for a file of supervisions or recordings, just those."""
    if path.is_file():
        return [path.with_name(path.name.replace("recordings", "supervisions"))]
    return sorted([*path.glob("[!.]*supervisions*.jsonl*"), *path.glob("supervisions*.jsonl*")])


def read_lhotse(path: Path) -> list[Utterance]:
    """Each file of supervisions, with the file of recordings that is named like it."""
    utterances, problems = [], []
    for file in lhotse_manifests(path):
        if "supervisions" not in file.name:
            raise DaskspkError(
                f"{file} is not Lhotse supervisions; for cuts, run: lhotse cut decompose"
            )
        sibling = file.with_name(file.name.replace("supervisions", "recordings"))
        recordings = {str(entry.get("id")): entry for _, entry in _entries(sibling)}
        split = re.sub(r".*supervisions[-_]?|\.jsonl.*", "", file.name).lower()
        for number, entry in _entries(file):
            try:
                if (name := str(entry["recording_id"])) not in recordings:
                    raise ValueError(f"the recording {name} is not in {sibling.name}")
                if entry.get("speaker") is None:
                    raise KeyError("speaker")
                origin = _supervised(entry, recordings[name], file.parent)
                speaker, gender = str(entry["speaker"]), gender_of(entry.get("gender") or "")
                utterances.append(Utterance(str(entry["id"]), speaker, origin, name, gender, split))
            except (KeyError, ValueError, TypeError, AttributeError) as error:
                cause = f"{error} is missing" if isinstance(error, KeyError) else error
                problems.append(f"{file.name}, line {number}: {cause}")
    refuse(f"the Lhotse manifests at {path} have entries to mend", problems)
    return utterances


def _supervised(entry: dict[str, Any], recording: dict[str, Any], folder: Path) -> Origin:
    wanted = entry.get("channel", 0)
    wanted = wanted if isinstance(wanted, list) else [wanted]
    source = next((s for s in recording["sources"] if set(wanted) <= set(s["channels"])), None)
    if source is None or 1 < len(wanted) < len(source["channels"]):
        raise ValueError(f"channel {wanted} is neither one channel of a source nor all of them")
    if source["type"] not in ("file", "command") or recording.get("transforms"):
        raise ValueError("its recording is not a plain file or command; save the audio to files")
    is_command = source["type"] == "command"
    where = source["source"] if is_command else locate(source["source"], folder, Path.cwd())
    start = seconds(entry["start"], "start")
    end = start + seconds(entry["duration"], "duration")
    # Lhotse rounds durations, which must not shave a sample off a whole recording.
    whole = abs(end - recording.get("duration", -1)) < 1e-3
    channel = source["channels"].index(wanted[0]) if len(source["channels"]) > len(wanted) else None
    return excerpt(Origin(where, is_command=is_command), start, None if whole else end, channel)


def _entries(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in numbered(path):
        try:
            yield number, dict(json.loads(line))
        except ValueError, TypeError, RecursionError:
            raise DaskspkError(f"{path}, line {number}, is not one whole JSON object") from None
