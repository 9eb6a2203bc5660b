"""Another toolkit's scores, from the files that it wrote beside the exported audio."""

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.exchange import condition_name, seed_folder, trial_names
from daskspk.corpus.lists import MOST_TITLE_ROWS, rows
from daskspk.engine.plan import Imported, conditions_of
from daskspk.errors import refuse
from daskspk.places import path_of
from daskspk.settings import Experiment
from daskspk.stages.plugins import given_scores
from daskspk.store import Store, fingerprint
from daskspk.systems.catalogue import System
from daskspk.systems.material import Material


def import_scores(
    experiment: Experiment,
    systems: list[System],
    materials: dict[int, list[Material]],
    store: Store,
) -> Imported:
    nodes = {}
    for seed, folds in materials.items() if any(s.params.scores for s in systems) else ():
        names = trial_names([fold.protocol.trials for fold in folds])
        places = {(model, test): i for i, (model, test, _) in enumerate(names)}
        for system in (s for s in systems if s.params.scores):
            root = path_of(str(system.params.scores)) / seed_folder(experiment.axes, seed)
            paths = {
                condition: str(root / condition_name(experiment.axes, *condition) / "scores")
                for condition in conditions_of(experiment)
            }
            refuse(
                f"{system.name} needs these files, with lines of MODEL TEST SCORE",
                [path for path in paths.values() if not path_of(path).is_file()],
            )
            for condition, path in paths.items():
                scores = _read(path, places)
                node = nodes[seed, system.name, condition] = given_scores(
                    digest=fingerprint(scores)
                )
                if not store.has(node.key):
                    store.write(node.key, node.stage.name, {"scores": scores})
    return nodes


def _read(path: str, places: dict[tuple[str, str], int]) -> Array:
    """Lines in any order. Pairs that are no trial are passed over."""
    scores, problems, started = np.full(len(places), np.nan, np.float32), [], False
    for number, fields in rows(path):
        try:
            model, test, text = fields[:3] if fields[3:] in (["target"], ["nontarget"]) else fields
            score = float(text.replace(",", "."))
        except ValueError:
            if started or number > MOST_TITLE_ROWS:
                problems.append(f"line {number} is not MODEL TEST SCORE")
            continue
        started = True
        if not abs(score) < 1e38:
            problems.append(f"line {number}: the score is not finite")
        elif (place := places.get((model, test))) is not None:
            if not np.isnan(scores[place]) and scores[place] != np.float32(score):
                problems.append(f"line {number} gives a second score for {model} {test}")
            scores[place] = score
    if not problems:
        absent = np.isnan(scores)
        problems = [f"no score for {m} {t}" for (m, t), place in places.items() if absent[place]]
    refuse(f"{path} has faults to mend", problems)
    return scores
