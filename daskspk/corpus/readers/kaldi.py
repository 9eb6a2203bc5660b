"""A Kaldi data directory."""

from pathlib import Path

from daskspk.audio.decoding import Origin
from daskspk.corpus.files import locate
from daskspk.corpus.manifest import Utterance, column_names, gender_of
from daskspk.corpus.readers.records import channel_of, excerpt, seconds
from daskspk.corpus.text import entries
from daskspk.errors import refuse

# These say nothing about the speech itself.
NO_METADATA = ("utt2spk", "utt2dur", "utt2num_frames", "utt2num_samples", "utt2uniq")


def read_kaldi(folder: Path, *, listed: bool = False) -> list[Utterance]:
    """wav.scp and utt2spk, with segments and each utt2NAME that is there."""
    # Kaldi's relative paths start at the recipe's folder, two above the usual data/NAME.
    places = (folder, folder.parent.parent, folder.parent, Path.cwd())
    audio = {
        name: Origin(where[:-1].strip(), is_command=True)
        if where.endswith("|")
        else Origin(locate(where.strip('"'), *places))
        for name, where in pairs(folder / "wav.scp").items()
    }
    segments = pairs(folder / "segments") if (folder / "segments").exists() else None
    names, listing = (audio, "wav.scp") if segments is None else (segments, "segments")
    nameless = listed and not (folder / "utt2spk").exists()
    speakers = {name: name for name in names} if nameless else pairs(folder / "utt2spk")
    tables = {
        file.name.removeprefix("utt2"): pairs(file, strict=False)
        for file in sorted(folder.glob("utt2*"))
        if file.name not in NO_METADATA and not file.suffix
    }
    genders = tables.pop("gender", {})
    problems = [
        f"{name} is in {listing} but not in utt2spk" for name in names if name not in speakers
    ]
    utterances, columns = [], column_names(tuple(tables))
    for name, speaker in speakers.items():
        try:
            if name not in names:
                raise ValueError(f"it is in utt2spk but not in {listing}")
            recording, origin = (
                ("", audio[name]) if segments is None else _cut(segments[name], audio)
            )
            values = tuple(table.get(name, "") for table in tables.values())
            gender = gender_of(genders.get(name, ""))
            utterances.append(
                Utterance(name, speaker, origin, recording, gender, columns=columns, values=values)
            )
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
    return recording, excerpt(audio[recording], start, end, channel_of("".join(fields[2:])))


def pairs(path: Path, *, strict: bool = True) -> dict[str, str]:
    """Lines of an id and a value. Unless `strict`, the value may be missing."""
    found: dict[str, str] = {}
    problems = []
    for number, line in entries(path):
        name, value, *_ = *line.split(maxsplit=1), ""
        if strict and not value:
            problems.append(f"line {number} has an id and nothing else")
        elif found.setdefault(name, value) != value:
            problems.append(f"line {number} repeats the id {name}")
    refuse(f"{path} has lines to mend", problems)
    return found
