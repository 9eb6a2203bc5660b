"""A small corpus of synthetic voices, and the demo's experiment on it."""

from pathlib import Path

import soundfile

from daskspk.arrays import Hertz, Seconds
from daskspk.audio.voices import Voice
from daskspk.seeding import generator

DEMO = """\
# The demo's voices are synthetic: its figures say nothing about real speech.
task = "verification"
systems = ["gmm-ubm", "sparse-a", "sparse-b", "multi-condition", "rpca-tvs"]

[corpus]
path = "voices"

[protocol]
speakers = 12
enrol = 4

[noise]
test = ["white", "pink"]
snr = [0, 10]
train = ["pink", "brown"]
train_snr = [5, 15]
train_copies = 2
"""


def write_voices(
    folder: Path,
    speakers: int,
    utterances: int,
    duration: Seconds = 2.0,
    rate: Hertz = 8000,
    seed: int = 0,
    variation: float = 0.25,
) -> None:
    """SPEAKER/UTTERANCE.flac. Files that are there already are left as they are."""
    for speaker in range(speakers):
        voice, own = Voice.draw(generator(seed, "voice", speaker)), folder / f"voice{speaker:03d}"
        own.mkdir(parents=True, exist_ok=True)
        for take in range(utterances):
            if not (path := own / f"take{take:03d}.flac").exists():
                random = generator(seed, "take", speaker, take)
                seconds = duration * random.uniform(1 - variation, 1 + variation)
                speech = voice.speak(seconds, rate, random)
                soundfile.write(draft := own / ".draft.flac", speech, rate)
                draft.replace(path)


def write_demo(folder: Path) -> Path:
    """Returns the experiment file, which is the user's to edit from then on."""
    write_voices(folder / "voices", speakers=40, utterances=8)
    if not (config := folder / "demo.toml").exists():
        config.write_text(DEMO)
    return config
