"""A chain of room, noise and codec against audiomentations and Lhotse; STOI against pystoi."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import speech
from benchmarks.peers import fastest
from benchmarks.timing import Row, peer
from daskspk.conditions.bank import InMemory
from daskspk.conditions.batch import Batch, Mixing, render_from
from daskspk.conditions.channels import supplied
from daskspk.conditions.codec import Codec
from daskspk.conditions.noise import NoiseType, Stretch
from daskspk.conditions.room import Room
from daskspk.metrics.stoi import Stoi

RATE, SNRS, RT60, SECONDS = speech.RATE, (0.0, 5.0, 10.0, 20.0), 0.5, 300


def _speech():
    waveforms = speech.utterances()
    ends = np.cumsum([len(each) for each in waveforms])
    count = np.searchsorted(ends, SECONDS * RATE)
    return waveforms[:count], ends[: count - 1]


def chain_rows():
    """MP3 is the one codec that both peers have."""
    (waveforms, ends), memory = _speech(), InMemory(RATE)
    clips = tuple(memory.add(str(i), each, speech=True) for i, each in enumerate(waveforms))
    hiss = np.random.default_rng(0).normal(0, 0.1, 120 * RATE).astype(np.float32)
    noise = NoiseType("hiss", (Stretch(memory.add("hiss", hiss), 0, len(hiss)),))
    responses = Room(rt60=RT60).clips_from(memory.supply(0, {}, []))

    def ours(room):
        chain = room, Codec(name="mp3", bitrate=32_000)
        chain = supplied(chain, memory.supply(0, {"rooms": responses}, []))
        mixings = (Mixing((noise,), (snr,), "active").of_size(len(clips)) for snr in SNRS)
        batches = (Batch(clips, RATE, mixing, chain, (0,)) for mixing in mixings)
        return [each.signal.samples for batch in batches for each in render_from(memory, batch)]

    with tempfile.TemporaryDirectory() as folder:
        files = {f"rooms/{i}.wav": memory.read(clip) for i, clip in enumerate(responses)}
        for name, waveform in (files | {"noise/noise.wav": hiss}).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            soundfile.write(Path(folder, name), waveform, RATE, "FLOAT")
        given = {"speech": np.concatenate(waveforms), "ends": ends, "snrs": SNRS, "rate": RATE}
        for kind, room in (("Simulated", Room(rt60=RT60)), ("Recorded", Room(recorded="rooms"))):
            seconds, heard = fastest(lambda room=room: ours(room), 2)
            rt60 = 0 if room.recorded else RT60
            runs = {
                name: peer(name.lower(), folder=folder, rt60=rt60, **given)
                for name in ("audiomentations", "Lhotse")
            }
            name = min(runs, key=lambda name: runs[name][0])
            others = "; ".join(f"{n} takes {t:.3g} s" for n, (t, _) in runs.items() if n != name)
            whole = len(runs[name][1]) == sum(map(len, heard))
            stage = f"{kind} rooms, noise and MP3, {SECONDS} s at {len(SNRS)} SNRs"
            yield Row(stage, seconds, name, runs[name][0], 3, f"as many samples; {others}", whole)


def stoi_rows():
    waveforms, ends = _speech()
    heard = [[speech.noisy(each, snr) for each in waveforms] for snr in SNRS]
    pairs = [pair for own in heard for pair in zip(own, waveforms, strict=True)]
    ours, found = fastest(lambda: [Stoi()(*pair, RATE) for pair in pairs], 2)
    joined = {"clean": np.concatenate(waveforms), "heard": list(map(np.concatenate, heard))}
    theirs, reference = peer("pystoi", ends=ends, rate=RATE, **joined)
    # For too little speech, pystoi gives 1e-5 and we give NaN.
    gap = np.abs(np.nan_to_num(found, nan=1e-5) - reference).max()
    stage = f"STOI, {SECONDS} s at {len(SNRS)} SNRs"
    yield Row(stage, ours, "pystoi", theirs, 2, f"within {gap:.0e}", gap < 1e-4)


ROWS = {"degradations": chain_rows, "stoi": stoi_rows}
