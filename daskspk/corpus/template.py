"""A first experiment file for a corpus."""

import json
import os
import re
from pathlib import Path

from daskspk.corpus import suite as standard
from daskspk.corpus.layouts import read_source
from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.noises import named_files
from daskspk.errors import DaskspkError
from daskspk.settings.experiment import Source

FEWEST_TO_VERIFY = 20
MAX_SPEAKERS, MAX_TESTS, MAX_NOISES = 200, 10, 4
SYSTEMS = ["gmm-ubm", "sparse-b", "multi-condition", "rpca-tvs"]

TEMPLATE = """\
# Found: {speakers:,} speakers and {utterances:,} utterances, in the "{layout}" layout.

# "verification" trains on speakers who are not evaluated; "identification" on the enrolment.
task = "{task}"
# `daskspk systems` lists them all.
systems = {systems}
{grid}# sample_rate = 8000  # by default 16 kHz if the corpus has that band, and otherwise 8
seed = 0

[corpus]
path = {path}  # relative paths start at this file's folder
{corpus}# background = ["more/speakers"]  # more speech for the background models
# segment = 3.0  # cut long files into pieces of this many seconds

[protocol]
{split}speakers = {evaluated}  # how many are evaluated
enrol = {enrol}  # utterances for each speaker; {able:,} speakers have enough
{test}{lengths}
{conditions}
# [params]  # `daskspk systems NAME` lists a system's settings
# ubm.components = 128
"""
NOISE = """\
[noise]
{path}
test = {test}  # white, pink and brown are built in
snr = [0, 10, 20]  # dB; clean speech is always tested too
train = {train}  # for multi-condition training
train_snr = [0, 8, 15]
train_copies = 2  # noisy copies of each training utterance
"""


def write_experiment(
    out: Path,
    path: str,
    noise: str | None = None,
    pattern: str | None = None,
    run_commands: bool = False,
    layout: str | None = None,
    channel: str | None = None,
    suite: bool = False,
) -> None:
    if out.exists():
        raise DaskspkError(f"{out} exists; remove it, or choose another name with --out")
    if suite and noise:
        raise DaskspkError(
            "the suite has noises of its own; leave out --noise, and add yours to the file"
        )
    number = int(channel) if channel and channel.isdecimal() else channel
    given = {
        "layout": layout,
        "pattern": pattern,
        "channel": number,
        "run_commands": run_commands or None,
    }
    options = {key: value for key, value in given.items() if value is not None}
    source = Source.read({"path": path, **options}, "cannot read the corpus")
    try:
        layout, utterances = read_source(source)
    except DaskspkError as error:
        # There is no experiment file yet, in which to set a key.
        remedy = re.sub(r"corpus\.(layout|pattern)(?: =)?", r"--\1", str(error))
        raise DaskspkError(remedy.replace("corpus.path", "PATH")) from None
    protocol = _protocol(utterances, path)
    out.parent.mkdir(parents=True, exist_ok=True)
    text = TEMPLATE.format(
        layout=layout,
        systems=_toml(standard.SYSTEMS if suite else SYSTEMS),
        grid=standard.GRID * suite,
        path=_path(source.path, out),
        corpus="".join(f"{key} = {_toml(value)}\n" for key, value in options.items()),
        lengths=standard.LENGTHS * suite,
        conditions=standard.suite_tables(has_background=protocol["task"] == "verification")
        if suite
        else _noise_table(noise, source.path, out),
        **protocol,
    )
    out.write_text(text, "utf-8")


def _noise_table(noise: str | None, corpus: str, out: Path) -> str:
    beside = Path(corpus).parent / "noise"
    noise = noise or (str(beside) if beside.is_dir() and str(beside) != corpus else None)
    types = list(named_files(noise))
    # Half the types are kept for training, so that the tests are of unheard noise.
    tested = [name for name in types[::2] if name != "white"][:MAX_NOISES]
    trained = [name for name in types[1::2] if name != "white"][:MAX_NOISES]
    return NOISE.format(
        path=f"path = {_path(noise, out)}"
        if noise
        else '# path = "noise"  # a file or folder a type',
        test=_toml(["white", *tested]),
        train=_toml(trained or ["pink", "brown"]),
    )


def _protocol(utterances: list[Utterance], path: str) -> dict[str, str | int]:
    everyone = by_speaker(utterances)
    tested = by_speaker(u for u in utterances if u.split == "test")
    by_split = 1 < len(tested) <= len(everyone) - FEWEST_TO_VERIFY // 2
    counts = sorted(len(own) for own in (tested if by_split else everyone).values() if len(own) > 1)
    if len(counts) < 2:
        raise DaskspkError(
            f"{path} needs two or more speakers with two or more utterances each; if it has long "
            "recordings, write the file by hand with corpus.segment"
        )
    enrol = min(counts[len(counts) // 4] // 2, 10)
    limit = counts[len(counts) // 4] >= enrol + MAX_TESTS
    able = sum(count >= enrol + (MAX_TESTS if limit else 1) for count in counts)
    verify = by_split or len(counts) >= FEWEST_TO_VERIFY
    return {
        "speakers": len(everyone),
        "utterances": len(utterances),
        "task": "verification" if verify else "identification",
        "split": 'split = "test"  # evaluate on the corpus\'s own test speakers\n' * by_split,
        "evaluated": min(able // 2 if verify and not by_split else able, MAX_SPEAKERS),
        "enrol": enrol,
        "able": able,
        "test": f"test = {MAX_TESTS}  # remove this to test all the other utterances\n" * limit,
    }


def _path(path: str, file: Path) -> str:
    """Relative if it is near the file, so that the two can move together."""
    whole, folder = Path(path).resolve(), file.resolve().parent
    near = whole.is_relative_to(folder.parent)
    return _toml((Path(os.path.relpath(whole, folder)) if near else whole).as_posix())


def _toml(value: object) -> str:
    """JSON's strings, booleans and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
