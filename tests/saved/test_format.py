"""Files of format 1 keep opening, and keep their scores."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import daskspk
from daskspk import DaskspkError
from daskspk.corpus.clips import SAMPLES
from daskspk.graph.local import Held
from daskspk.saved.documents import decoded, encoded, records, saved_name
from daskspk.saved.probe import sound

EXAMPLES = Path(__file__).with_name("examples")


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.json")))
def test_a_file_that_was_written_earlier(name, cli):
    """If this fails, mend the code: users have such files. See `daskspk.saved.documents`."""
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    recogniser = daskspk.load(f"{name}.daskspk", ["bands:embed", "bands:tilt"])
    for kind, expected in json.loads(Path(f"{name}.json").read_text()).items():
        verdict = recogniser.verify("ann", sound(kind, 8000), 8000)
        assert vars(verdict) == pytest.approx(expected, abs=0.02)
    recogniser.enrol("bob", sound("low", 8000), 8000)
    assert recogniser.identify(sound("low", 8000), 8000).ranking[0].speaker == "bob"
    assert "ann\n  bob" in cli("describe", f"{name}.daskspk")


def test_no_two_classes_share_a_saved_name():
    assert [name for name, n in Counter(map(saved_name, records())).items() if n > 1] == []


def test_values_come_back_as_they_were():
    value = {"a": (1, [2.5, -np.inf, None]), 3: {"tuple": "é"}, (0, 1): np.float32(0.5)}
    assert decoded(encoded(value)) == value
    array = np.arange(6, dtype=np.int16).reshape(2, 3).T
    np.testing.assert_array_equal(decoded(encoded(array)), array, strict=True)


class Sides(NamedTuple):
    first: object


@dataclass
class Lambda:
    function: object


@pytest.mark.parametrize(
    ("value", "what"),
    [
        (Lambda(lambda: 0), "a function"),
        (Sides(np.array([object()])), "a ndarray"),
        ([Held({SAMPLES: np.ones(9)})], "audio"),
    ],
)
def test_what_needs_a_pickle_or_is_audio_is_refused(value, what):
    with pytest.raises(DaskspkError, match=f"holds {what}"):
        encoded(value)
