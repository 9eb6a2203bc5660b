"""The very waveforms that the systems hear, as Kaldi data directories."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import dask.threaded
import numpy as np
import soundfile

from daskspk.conditions.base import CLEAN
from daskspk.conditions.batch import render
from daskspk.corpus.kaldi_names import (
    condition_name,
    kaldi_id,
    seed_folder,
    trial_names,
    write_about,
    write_trials,
)
from daskspk.engine.plan import Plan
from daskspk.store import Store
from daskspk.systems.dataset import LabelledBatch, audio_digest


def export_audio(plan: Plan, store: Store, to: Path, pcm16: bool) -> None:
    axes = plan.inputs.experiment.axes
    for seed, repeat in plan.repeats.items():
        root, folds = to.resolve() / seed_folder(axes, seed), repeat.folds
        trials = [fold.protocol.trials for fold in folds]
        names = [condition_name(axes, *condition) for condition in plan.conditions]
        write_trials(*trial_names(trials), [root / name for name in names])
        folders: dict[str, list[LabelledBatch]] = {}
        for name, condition in zip(names, plan.conditions, strict=True):
            sets = [fold.test_set(condition) for fold in folds]
            made = folds[0].rate.audio, plan.inputs.experiment.noise.measure
            write_about(root / name, *made, audio_digest(folds, condition))
            enrolled_in = sets[0].enrolled_in
            folders[name] = [part for tests in sets for part in tests.batches]
            named = ["channel"] if enrolled_in.channel != "none" else []
            enrol = (
                "enrol" if enrolled_in == CLEAN else f"enrol_{condition_name(named, *enrolled_in)}"
            )
            folders[enrol] = [
                LabelledBatch(
                    group.batch, tuple(u for model in group.models for u in model.utterances)
                )
                for fold in folds
                for group in fold.enrolments(fold.protocol.trials.models, enrolled_in, alone=False)
            ]
        for number, fold in enumerate(folds):
            if parts := fold.batches(fold.protocol.background):
                folders["background" + f"_fold{number}" * (len(folds) > 1)] = parts
        models = [[m.id, *(u.id for u in m.utterances)] for each in trials for m in each.models]
        _write(root / "models", sorted(" ".join(map(kaldi_id, ids)) + "\n" for ids in models))
        for name, parts in folders.items():
            _data_directory(root / name, parts, store, pcm16)


def _data_directory(
    folder: Path, parts: Sequence[LabelledBatch], store: Store, pcm16: bool
) -> None:
    """Files are numbered, since an id may hold anything."""
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    speakers = {kaldi_id(u.id): kaldi_id(u.speaker) for part in parts for u in part.utterances}
    paths = {name: folder / f"wav/{i:06d}.wav" for i, name in enumerate(sorted(speakers))}

    def save(number: int) -> None:
        batch = parts[number].batch
        for clip, degraded in zip(batch.clips, render(store, batch), strict=True):
            waveform = degraded.signal.samples
            scale = max(1.0, np.abs(waveform).max() / 0.999) if pcm16 else 1
            with paths[kaldi_id(clip.id)].open("wb") as file:
                soundfile.write(file, waveform / scale, batch.rate, "PCM_16" if pcm16 else "FLOAT")

    dask.threaded.get(
        {f"{i}": (save, i) for i in range(len(parts))}, [f"{i}" for i in range(len(parts))]
    )
    own = defaultdict(list)
    for name in paths:
        own[speakers[name]].append(name)
    _write(folder / "wav.scp", (f"{name} {path}\n" for name, path in paths.items()))
    _write(folder / "utt2spk", (f"{name} {speakers[name]}\n" for name in paths))
    _write(folder / "spk2utt", (f"{name} {' '.join(own[name])}\n" for name in sorted(own)))


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(lines)
