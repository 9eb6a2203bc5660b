"""The very waveforms that the systems hear, as Kaldi data directories."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import dask.threaded
import numpy as np
import soundfile

from daskspk.conditions.base import CLEAN
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocols.kaldi_names import (
    TrialFiles,
    condition_name,
    kaldi_id,
    seed_folder,
    trial_names,
    write_about,
)
from daskspk.engine.dask.cluster import Workers
from daskspk.engine.dask.driver import materialise
from daskspk.engine.plan import Plan
from daskspk.engine.progress import Progress
from daskspk.errors import refuse
from daskspk.store import Artefact, Store
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.base import Recogniser
from daskspk.systems.dataset import Dataset, LabelledBatch, audio_digest


def export_audio(plan: Plan, workers: Workers, to: Path, pcm16: bool) -> None:
    """If the plan has a system, the audio is what its enhancer puts out."""
    axes = plan.inputs.experiment.axes
    for seed, repeat in plan.repeats.items():
        root, folds = to.resolve() / seed_folder(axes, seed), repeat.folds
        trials = [fold.protocol.trials for fold in folds]
        names = [condition_name(axes, *condition) for condition in plan.conditions]
        *sides, is_target = trial_names(trials)
        TrialFiles(*sides).write_labels(is_target, [root / name for name in names])
        back_ends = (own[0].back_end for own in repeat.systems.values())
        fronts = (each.front for each in back_ends if isinstance(each, Recogniser))
        front = next(fronts, FrontEnd(folds[0].rate.audio))
        folders: dict[str, list[tuple[Dataset, LabelledBatch]]] = {}
        for name, condition in zip(names, plan.conditions, strict=True):
            made = front.rate, plan.inputs.experiment.noise.measure
            write_about(root / name, *made, audio_digest(folds, condition))
            enrolled_in = folds[0].enrolled_in(condition)
            folders[name] = [(fold, part) for fold in folds for part in fold.tests(condition)]
            named = ["channel"] if enrolled_in.channel != "none" else []
            enrol = (
                "enrol" if enrolled_in == CLEAN else f"enrol_{condition_name(named, *enrolled_in)}"
            )
            folders[enrol] = [
                (fold, LabelledBatch(batch, tuple(u for model in run for u in model.utterances)))
                for fold in folds
                for batch, _, run in fold.enrolments(
                    fold.protocol.trials.models, enrolled_in, alone=False
                )
            ]
        for number, fold in enumerate(folds):
            if parts := fold.batches(fold.protocol.background):
                folders["background" + f"_fold{number}" * (len(folds) > 1)] = [
                    (fold, part) for part in parts
                ]
        models = [[m.id, *(u.id for u in m.utterances)] for each in trials for m in each.models]
        _write(root / "models", sorted(" ".join(map(kaldi_id, ids)) + "\n" for ids in models))
        audio = {n: [f.audio(part.batch, front) for f, part in own] for n, own in folders.items()}
        if nodes := [node for own in audio.values() for each in own for node in each.nodes()]:
            failures = materialise(nodes, workers.store, workers.schedule, Progress())
            refuse("cannot enhance the audio", list(map(str, failures.values())))
        for name, own in folders.items():
            utterances = [u for _, part in own for u in part.utterances]
            _data_directory(root / name, utterances, audio[name], workers.store, pcm16)


def _data_directory(
    folder: Path, utterances: Sequence[Utterance], parts: Sequence[Audio], store: Store, pcm16: bool
) -> None:
    """Files are numbered, since an id may hold anything."""
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    speakers = {kaldi_id(u.id): kaldi_id(u.speaker) for u in utterances}
    paths = {name: folder / f"wav/{i:06d}.wav" for i, name in enumerate(sorted(speakers))}

    def save(number: int) -> None:
        audio = parts[number]
        audio = audio.opened(store, [Artefact(store, node.key) for node in audio.nodes()])
        for clip, waveform in zip(audio.batch.clips, audio.waveforms(), strict=True):
            scale = max(1.0, np.abs(waveform).max() / 0.999) if pcm16 else 1
            with paths[kaldi_id(clip.id)].open("wb") as file:
                soundfile.write(file, waveform / scale, audio.rate, "PCM_16" if pcm16 else "FLOAT")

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
