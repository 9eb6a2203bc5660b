"""A list of VoxCeleb1-E's size, and a share of it: python -m benchmarks.voxceleb [SHARE...]

The files are short and synthetic, and the embedder is cheap, so this measures all but the network.
The cohort has 6,000 speakers at any share.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import soundfile

import daskspk

SPEAKERS, FILES, TRIALS_EACH, COHORT = 1250, 116, 4, 6000
RATE, SAMPLES = 8000, 1024
EMBEDDER = """
import numpy as np

def embed(waveform, rate):
    return np.log(np.abs(np.fft.rfft(waveform))[1:].reshape(256, 2).sum(axis=1))
"""
EXPERIMENT = """
task = "verification"
systems = ["cheap"]
sample_rate = 8000
corpus = { path = "voices", background = "cohort" }
protocol.trials = "trials.txt"
noise = { test = "white", snr = 10 }

[system.cheap]
embedder = "cheap:embed"
subtract_mean = true
speaker_means = true
norm = { kind = "as", cohort = 6000, top = 300 }
"""


def write_speakers(folder, speakers, files, random):
    """Noise, with a spectrum of each speaker's own."""
    for speaker in range(speakers):
        (own := folder / f"{folder.name}{speaker:04}").mkdir(parents=True)
        spectrum = np.exp(random.normal(0, 0.2, SAMPLES // 2 + 1))
        noise = np.fft.rfft(random.normal(0, 0.05, (files, SAMPLES)))
        for take, samples in enumerate(np.fft.irfft(noise * spectrum)):
            soundfile.write(own / f"{take:03}.wav", samples, RATE)


def write_experiment(folder, share):
    """As in VoxCeleb1-E, each file is a model in two target and two non-target trials."""
    random, speakers = np.random.default_rng(0), round(SPEAKERS * share)
    write_speakers(folder / "voices", speakers, FILES, random)
    write_speakers(folder / "cohort", COHORT, 1, random)
    with (folder / "trials.txt").open("w") as trials:
        for speaker, take in np.ndindex(speakers, FILES):
            steps = 1 + random.choice(FILES - 1, TRIALS_EACH, replace=False)
            others = (speaker + random.integers(1, speakers, TRIALS_EACH // 2)) % speakers
            for other, step in zip([*others, *[speaker] * len(others)], steps, strict=True):
                sides = (speaker, take), (other, (take + step) % FILES)
                names = (f"voices{who:04}/{number:03}.wav" for who, number in sides)
                print(int(other == speaker), *names, file=trials)
    (folder / "cheap.py").write_text(EMBEDDER)
    (folder / "a.toml").write_text(EXPERIMENT)


def measure(folder):
    """The seconds of `daskspk run`; and by process, its CPU seconds and its peak memory."""
    command = [sys.executable, "-m", "daskspk", "run", "a.toml", "--workers", "2"]
    start, used = time.perf_counter(), {}
    run = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for process in (run, *run.children(recursive=True)):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])
                used[process.pid] = sum(process.cpu_times()[:2]), peak
        time.sleep(0.2)
    if run.returncode:
        sys.exit(run.returncode)
    return time.perf_counter() - start, used.pop(run.pid), list(used.values())


def main(*shares):
    print("| Files | Trials | Time | CPU | Client's memory | Any other's | EER: clean, noisy |")
    print("|" + " --- |" * 7)
    for share in map(float, shares or (0.1, 1)):
        with tempfile.TemporaryDirectory() as name:
            write_experiment(folder := Path(name), share)
            seconds, client, others = measure(folder)
            cube = daskspk.open_cube(folder / "results/a").squeeze()
            cells = (
                f"{round(SPEAKERS * share) * FILES:,}",
                f"{int(cube.n_target + cube.n_nontarget):,}",
                f"{seconds:.0f} s",
                f"{sum(cpu for cpu, _ in [client, *others]):.0f} s",
                f"{client[1] / 1e9:.2f} GB",
                f"{max(peak for _, peak in others) / 1e9:.2f} GB",
                ", ".join(f"{rate:.1%}" for rate in cube.eer.values[::-1]),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
