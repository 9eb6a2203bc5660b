"""Checks for results of the first release, which have no checksums.

That release left out any chunk that held only the fill value: NaN, zero or "". So a missing chunk
is damage only where the rest of the results show that it held something else.
"""

import json
import re
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from daskspk.store.checksums import CheckedFiles

# The arrays that match one of these patterns are blank all together, or not at all.
BLANK_TOGETHER = (
    r"(draws/)?accuracy.*|speaker_error",
    r"cllr_calibrated|act_dcf",
    r"(cllr_calibrated|act_dcf)_pooled",
)
# In a long list, a whole chunk of these may be zero.
TRIALS = ("scores/is_target", "scores/trial_model", "scores/trial_test", "scores/test_seed")
FIGURES = r"(accuracy|eer|min_dcf|min_cllr|cllr|act_dcf|det|speaker|n)(_.*)?"
LABELS = ("system", "noise", "snr", "channel", "speaker", "false_alarm", "base", "settings")


def check_files(files: CheckedFiles, root: dict[str, Any]) -> None:
    """The root repeats the metadata of every array, and so says which chunks there could be."""
    nodes, attributes = root["consolidated_metadata"]["metadata"], root["attributes"]
    experiment, chunks = json.loads(attributes["experiment"]), {}
    for name, node in nodes.items():
        if (path := f"{name}/zarr.json") not in files:
            raise files.damaged(f"{path} is missing")
        if node["node_type"] == "array":
            if json.loads(files.read(path)) != node:
                raise files.damaged(f"{path} disagrees with zarr.json")
            chunks[name] = [chunk in files for chunk in _chunks(name, node)]
    for name, found in chunks.items():
        family = next((p for p in BLANK_TOGETHER if re.fullmatch(p, name)), None)
        if family:
            blank = not any(any(each) for n, each in chunks.items() if re.fullmatch(family, n))
        else:
            blank = _may_be_blank(name, attributes, experiment)
        gaps = blank or family or attributes["failed"] or name in TRIALS or "noise_" in name
        if not (all(found) or blank or (gaps and any(found))):
            raise files.damaged(f"a chunk of {name} is missing")


def check_scores(files: CheckedFiles, cube: xr.Dataset, raw: xr.Dataset) -> None:
    """Decode all of the group `scores`, and compare it with the cube."""
    index = raw.drop_vars("score").compute()
    if index.is_target.sum() != cube.n_target.sum():
        raise files.damaged("scores/is_target disagrees with n_target")
    (systems, conditions, _), step = raw.score.shape, raw.score.encoding["chunks"][1]
    for row, start in product(range(systems), range(0, conditions, step)):
        scores = raw.score[row, start : start + step].values
        if np.isnan(scores).any() and not cube.failure.values[row]:
            raise files.damaged("a chunk of scores/score is missing")


def _chunks(name: str, array: dict[str, Any]) -> list[str]:
    sizes = zip(array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"], strict=True)
    places = product(*(range(-(-whole // size)) for whole, size in sizes))
    return ["/".join([name, "c", *map(str, place)]) for place in places]


def _may_be_blank(name: str, attributes: dict[str, Any], experiment: dict[str, Any]) -> bool:
    match name:
        case "seed" | "draws/seed" | "scores/test_seed":
            return not any(experiment["seed"])
        case "failure":
            return not attributes["failed"]
        case "closed_set":
            return bool(attributes["task"] == "verification")
        case "scores/noise_gain":
            return not experiment["noise"]["test"]
        case "shared_recording" | "scores/noise_file" | "scores/noise_offset":
            return True
        case "scores/trial_model":
            return True  # there may be only one model
    if attributes["failed"] and re.search("_pooled|_mean|^speaker_", name):
        return True  # every system may have failed in some noise
    return not (
        "/" in name or re.fullmatch(FIGURES, name) or name in (*LABELS, "departures")
    )  # a sweep
