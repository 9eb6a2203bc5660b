"""Another toolkit's scores, from the files that it wrote beside the exported audio."""

from array import array

import numpy as np
import pandas as pd

from daskspk.arrays import Array
from daskspk.conditions.grid import conditions_of
from daskspk.corpus.kaldi_names import ABOUT, condition_name, seed_folder, trial_names
from daskspk.corpus.lists import MAX_TITLE_ROWS, rows
from daskspk.engine.plan import ImportedScores
from daskspk.errors import DaskspkError, refuse
from daskspk.paths import path_of
from daskspk.settings import Experiment
from daskspk.store import SCORES, Store, fingerprint
from daskspk.systems.catalogue import System
from daskspk.systems.dataset import Dataset, audio_digest
from daskspk.systems.imported import Imported, given_scores

LABELS = (["target"], ["nontarget"])  # which Kaldi's recipes put after the score


def import_scores(
    experiment: Experiment,
    systems: list[System],
    datasets: dict[int, list[Dataset]],
    store: Store,
) -> ImportedScores:
    nodes = {}
    folders = {s.name: s.back_end.scores for s in systems if isinstance(s.back_end, Imported)}
    for seed, folds in datasets.items() if folders else ():
        trials = pd.MultiIndex.from_arrays(trial_names([f.protocol.trials for f in folds])[:2])
        for name, folder in folders.items():
            root = path_of(folder) / seed_folder(experiment.axes, seed)
            paths = {
                condition: str(root / condition_name(experiment.axes, *condition) / "scores")
                for condition in conditions_of(experiment)
            }
            refuse(
                f"{name} needs these files, with lines of MODEL TEST SCORE",
                [path for path in paths.values() if not path_of(path).is_file()],
            )
            for condition, path in paths.items():
                digest = fingerprint(scores := _read(path, trials))
                _check_audio(path, digest, audio_digest(folds, condition), store)
                node = nodes[seed, name, condition] = given_scores(digest=digest)
                if not store.has(node.key):
                    store.write(node.key, node.stage.name, {SCORES: scores})
    return nodes


def _check_audio(path: str, scores: str, audio: str, store: Store) -> None:
    """Scores belong to the audio that was exported beside them, or else to the first they meet."""
    folder = path_of(path).parent
    lines = rows(str(folder / ABOUT)) if (folder / ABOUT).is_file() else ()
    about = {fields[0]: fields[-1] for _, fields in lines}
    record = f"imported/{fingerprint([folder.name, scores])}"
    made_from = about.get("audio") or (store.get(record) or b"").decode()
    # The first release exported audio with no digest, and mixed it in another way.
    if made_from != audio and (made_from or (folder / "wav.scp").exists()):
        raise DaskspkError(
            f"{path} was made from other audio than the experiment has: the speech, noise or "
            "rate differs. Run without that system, export the audio, and score it again"
        )
    if not store.get(record):
        store.put(record, audio.encode())


def _read(path: str, trials: pd.MultiIndex) -> Array:
    """Lines in any order. Pairs that are no trial are passed over."""
    numbers, places, values = _lines(path, trials)
    scores, firsts = np.full(len(trials), np.nan, np.float32), ~pd.Index(places).duplicated()
    scores[places[firsts]] = values[firsts]
    again, heading = np.flatnonzero(scores[places] != values), f"{path} has faults to mend"
    repeated = zip(numbers[again], trials[places[again]], strict=True)
    refuse(heading, [f"line {n} gives a second score for {m} {t}" for n, (m, t) in repeated])
    refuse(heading, [f"no score for {m} {t}" for m, t in trials[np.isnan(scores)]])
    return scores


def _lines(path: str, trials: pd.MultiIndex) -> tuple[Array, Array, Array]:
    """The number of each line that scores a trial, that trial's place, and the score."""
    models, tests = ({name: i for i, name in enumerate(level)} for level in trials.levels)
    columns, values, problems, started = array("i"), array("f"), [], False
    for number, fields in rows(path):
        try:
            model, test, text = fields[:3] if fields[3:] in LABELS else fields
            score = float(text.replace(",", "."))
        except ValueError:
            if started or number > MAX_TITLE_ROWS:
                problems.append(f"line {number} is not MODEL TEST SCORE")
            continue
        started = True
        if not abs(score) < 1e38:
            problems.append(f"line {number}: the score is not finite")
        elif model in models and test in tests:
            columns.fromlist([number, models[model], tests[test]])
            values.append(score)
    refuse(f"{path} has faults to mend", problems)
    numbers, *codes = np.asarray(columns).reshape(-1, 3).T
    places = trials.get_indexer(pd.MultiIndex(trials.levels, codes))
    return numbers[places >= 0], places[places >= 0], np.asarray(values)[places >= 0]
