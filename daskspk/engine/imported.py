"""Another toolkit's scores, from the files that it wrote beside the exported audio."""

import pandas as pd

from daskspk.conditions.grid import conditions_of
from daskspk.corpus.protocols.kaldi_names import ABOUT, condition_name, seed_folder, trial_names
from daskspk.corpus.protocols.score_files import read_scores
from daskspk.corpus.text import entries
from daskspk.engine.plan import ImportedScores
from daskspk.errors import DaskspkError, refuse
from daskspk.paths import path_of
from daskspk.settings import Experiment
from daskspk.store import SCORES, Store, fingerprint
from daskspk.systems.catalogue import System
from daskspk.systems.dataset import Dataset, audio_digest
from daskspk.systems.imported import Imported, given_scores


def import_scores(
    experiment: Experiment,
    systems: list[System],
    datasets: dict[int, list[Dataset]],
    store: Store,
) -> ImportedScores:
    nodes = {}
    folders = {s.name: s.back_end.scores for s in systems if isinstance(s.back_end, Imported)}
    for seed, folds in datasets.items() if folders else ():
        *sides, is_target = trial_names([fold.protocol.trials for fold in folds])
        trials = pd.MultiIndex.from_arrays(sides)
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
                digest = fingerprint(scores := read_scores(path, trials, is_target))
                _check_audio(path, digest, audio_digest(folds, condition), store)
                node = nodes[seed, name, condition] = given_scores(digest=digest)
                if not store.has(node.key):
                    store.write(node.key, node.stage.name, {SCORES: scores})
    return nodes


def _check_audio(path: str, scores: str, audio: str, store: Store) -> None:
    """Scores belong to the audio that was exported beside them, or else to the first they meet."""
    folder = path_of(path).parent
    lines = entries(folder / ABOUT) if (folder / ABOUT).is_file() else ()
    about = {line.split()[0]: line.split()[-1] for _, line in lines}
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
