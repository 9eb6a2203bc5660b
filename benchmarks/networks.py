"""A pretrained encoder over a grid, against a plain loop: python -m benchmarks.networks [CASE...]

Each side is a new process on two cores, with an empty store and the weights already fetched. The
loop gets the noisy audio ready made, and is not asked for scores, intervals or a report.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import daskspk
from benchmarks.timing import HEADINGS, ROOT, Row, header, python
from daskspk.arrays import unit_rows
from daskspk.metrics import eer
from daskspk.networks import Network

WHISPER = {"model": "openai/whisper-tiny", "layers": [1, 2], "pad": True}
# The network, the files' seconds (None for AN4's own, of about 2.7), and speakers × files.
CASES = {
    "whisper-short": (WHISPER, None, 10, 5),
    "whisper-long": (WHISPER, 15, 20, 3),
    "unpadded-short": (WHISPER | {"pad": False}, None, 36, 13),
    "unpadded-long": (WHISPER | {"pad": False}, 15, 36, 3),
}
EXPERIMENT = """
task = "verification"
systems = ["network"]
corpus.path = "speech"
protocol = {{ speakers = {}, enrol = 1 }}
noise = {{ test = ["white", "pink"], snr = [0, 10, 20] }}
[system.network]
{}
"""
COMMANDS = {
    "CLI": ["-m", "daskspk", "run", "a.toml", "--store", "CLI-store", "--out", "CLI"],
    "API": ["-c", "import daskspk; daskspk.evaluate('a.toml', store='API-store', out='API')"],
}


def write_speech(seconds, speakers, files):
    """A long file is a speaker's utterances end to end, from another start each time."""
    folders = [f for f in sorted((ROOT / "data/an4").iterdir()) if len([*f.glob("*")]) >= files]
    for folder in folders[:speakers]:
        own = [soundfile.read(file)[0] for file in sorted(folder.iterdir())]
        Path("speech", folder.name).mkdir(parents=True)
        for take in range(files):
            joined = np.concatenate(own[4 * take :] + own[: 4 * take])
            samples = np.resize(joined, seconds * 16000) if seconds else own[take]
            soundfile.write(f"speech/{folder.name}/{take}.wav", samples, 16000)


def agreement(network):
    """The least cosine over some of the files, and the most that any cell's EER differs."""
    with np.load("audio/vectors.npz") as saved:
        theirs = dict(zip(saved["names"], unit_rows(saved["vectors"]), strict=True))

    def table(path):
        return [line.split() for line in Path("audio", path).read_text().splitlines()]

    some = table("white_0dB/wav.scp")[:5]
    ours = unit_rows(network.embed([soundfile.read(path)[0] for _, path in some], 16000))
    cosine = min(v @ theirs[f"white_0dB {name}"] for v, (name, _) in zip(ours, some, strict=True))
    models, cube, gaps = dict(table("models")), daskspk.open_cube("CLI").squeeze(), []
    for noise in cube.noise.values:
        for snr in cube.snr.values:
            trials = table(f"{(cell := f'{noise}_{snr:g}dB' if snr < np.inf else 'clean')}/trials")
            scores = [theirs[f"enrol {models[m]}"] @ theirs[f"{cell} {t}"] for m, t, _ in trials]
            rate = eer(scores, [label == "target" for *_, label in trials])
            gaps.append(abs(rate - cube.eer.sel(noise=noise, snr=snr).item()))
    return cosine, 100 * max(gaps)


def rows(case):
    table, seconds, speakers, files = CASES[case]
    network = Network(**table).pinned()
    write_speech(seconds, speakers, files)
    keys = "\n".join(f"embedder.{key} = {json.dumps(value)}" for key, value in table.items())
    Path("a.toml").write_text(EXPERIMENT.format(speakers, keys))
    ours = {way: python(*command) for way, command in COMMANDS.items()}
    daskspk.export("CLI", "audio", "audio")
    given = network.model, ",".join(map(str, network.layers)), str(network.pad)
    theirs = python(ROOT / "benchmarks/plain_loop.py", "audio", *given)
    cosine, gap = agreement(network)
    for way, own in ours.items():
        quality = f"cosine {cosine:.6f}; EER within {gap:.2f} points"
        equal = cosine >= 0.999 and gap <= 0.1
        yield Row(f"{case}, by the {way}", own, "a plain loop", theirs, 2, quality, equal)


def main(*cases):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(header(*HEADINGS))
    for case in cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for row in rows(case):
                print(row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
