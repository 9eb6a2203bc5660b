"""The set-ups on which the fusions are tuned, and as many on which they are only tested.

The two sets evaluate different speakers in different noises. Within a set, the verification
set-ups train on the same hour of speech, the other set's speakers, and so share their models.
"""

import tomllib
from pathlib import Path

from daskspk.corpus.suite import suite_tables

DATA = Path(__file__).parent.parent / "data"
SETS = "tuning", "untouched"
NOISES = {
    "tuning": ["cafe", "vacuum-cleaner", "babble", "construction"],
    "untouched": ["copy-machine", "keyboard-typing", "white", "air-conditioning", "birds", "wind"],
}
TRAINING = {"train": ["car", "rain", "pink", "music"], "train_snr": [0, 8, 15], "train_copies": 2}
CALLS = {
    "tuning": [{"kind": "room", "rt60": 0.5}, {"kind": "codec", "name": "g711"}],
    "untouched": [{"kind": "room", "rt60": 0.4}, {"kind": "codec", "name": "gsm"}],
}


def speakers_of(half):
    """Every second speaker: of AN4, of LibriSpeech with several chapters, and with one."""
    an4 = sorted(path for path in (DATA / "an4").iterdir() if path.is_dir())
    read = sorted(DATA.glob("librispeech/*/*"), key=lambda path: path.name)
    several = [p for p in read if p.parent.name == "dev-other" and len(list(p.iterdir())) > 1]
    return [each[half::2] for each in (an4, several, [p for p in read if p not in several])]


def manifest(path, speakers):
    files = [(f, p.name, f.parent.name) for p in speakers for f in sorted(p.rglob("*.flac"))]
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "path,speaker,recording\n" + "".join("{},{},{}\n".format(*row) for row in files)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return str(path.resolve())


def set_ups(name, folder):
    """By name, the experiments of one set, without their systems."""
    half, folder = SETS.index(name), Path(folder)
    an4, several, single = speakers_of(half)
    background = manifest(folder / "background.csv", [p for g in speakers_of(1 - half) for p in g])

    def experiment(task, corpus, speakers, **protocol):
        tables = {"path": manifest(folder / f"{corpus}.csv", speakers)}
        if task == "verification":
            tables["background"], protocol["speakers"] = [background], len(speakers)
        return {
            "task": task,
            "corpus": tables,
            "protocol": {k: v for k, v in protocol.items() if v},
        }

    short = experiment("verification", "an4", an4, enrol=5)
    found = {
        "an4": short,
        "call": short | {"channel": {"test": ["call"], "steps": {"call": CALLS[name]}}},
        "sitting": experiment(
            "verification", "single", single, enrol=[1, 5][half], recordings="any"
        ),
        "chapters": experiment("verification", "several", several, enrol=3, recordings="different"),
        "an4-identification": experiment("identification", "an4", an4, test=5),
        "librispeech-identification": experiment(
            "identification", "librispeech", several + single, enrol=4, test=[None, 5][half]
        ),
    }
    found[["librispeech-identification", "an4-identification"][half]]["sample_rate"] = 8000
    for turn, (case, config) in enumerate(found.items()):
        noises = [NOISES[name][(2 * turn + i) % len(NOISES[name])] for i in (0, 1)]
        noise = {"path": str(DATA / "noise"), "test": noises, "snr": [0, 5, 10]} | TRAINING
        found[case] = config | {"noise": noise}
    # Few tests, since there are many conditions. It trains as the others do.
    suite = tomllib.loads(suite_tables(has_background=True))["channel"]
    rules = short["protocol"] | {"test": 3, "test_seconds": [1]}
    found["suite"] = found["an4"] | {"grid": "separate", "channel": suite, "protocol": rules}
    return found
