"""The checks that users run on their plug-ins: ours pass them, and faulty ones do not."""

import re
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from daskspk import DaskspkError, metrics, testing
from daskspk.extend import Degradation, Enhancer, Metric, Signal
from daskspk.settings.component import Components
from daskspk.testing import ContractError

CHECKS = {Enhancer: testing.check_enhancer, Degradation: testing.check_degradation, Metric: testing.check_metric}  # fmt: skip
BUILT_IN = [(kind, name) for kind in CHECKS for name in Components().of_kind(kind)]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_built_in_components_pass(kind, name):
    CHECKS[kind](name)


@pytest.fixture
def guide(root):
    page = (root / "docs/extending.md").read_text()
    for name, source in re.findall(r"^`(\w+\.py)`.*?```python\n(.*?)```", page, re.DOTALL | re.M):
        Path(name).write_text(source)


def test_the_docs_examples_pass(guide, root):
    testing.check_enhancer("gate:Gate", {"gain": 0.5})
    testing.check_degradation("dropouts:Dropouts")
    testing.check_metric("misses:Misses")
    testing.check_recogniser("spectrum:MeanSpectrum")
    example = re.search(r"```python\n(.*?)```", (root / "docs/testing.md").read_text(), re.DOTALL)
    exec(example[1] + "test_denoise()", {})


UBM = {"ubm.components": 8, "ubm.iterations": 1}
SMALL = {
    "pitch": {},
    "exemplar": {},
    "gmm-ubm": UBM,
    "gmm-svm": UBM,
    "ivector": UBM | {"ivector.iterations": 2},
    "sparse-a": {"background_dictionary": {"atoms": 32, "iterations": 1}},
}


@pytest.mark.parametrize("name", SMALL)
def test_built_in_recognisers_pass(name):
    testing.check_recogniser(name, SMALL[name])


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("tests @ voices.T", "-tests @ voices.T", "right speaker must score higher"),
        ("tests @ voices.T", "tests @ voices.T + np.random.default_rng().random()", "second training"),
        ("tests @ voices.T", "tests @ voices.T + _.sum()", "only on its model and its test"),
    ],
)  # fmt: skip
def test_faulty_recognisers_fail(guide, old, new, fault):
    Path("faulty.py").write_text(Path("spectrum.py").read_text().replace(old, new))
    with pytest.raises(ContractError, match=fault):
        testing.check_recogniser("faulty:MeanSpectrum")


class Bands:
    def __init__(self, size):
        self.size = size

    def __call__(self, waveform, rate):
        return np.array([b.mean() for b in np.array_split(abs(np.fft.rfft(waveform)), self.size)])


def test_functions_and_plain_classes_pass():
    testing.check_embedder(Bands, {"size": 8})
    testing.check_degradation(lambda x, rate, random: x * random.random())
    testing.check_metric(metrics.eer)


class Unwrapped(Enhancer):
    name = "unwrapped"

    def __call__(self, signal):
        return signal.samples


class Forgetful(Degradation):
    name = "forgetful"

    def __call__(self, signal, random):
        return Signal.of(signal.samples / 2, signal.rate)


class Backwards(Metric):
    name, title = "backwards", "Backwards"

    def __call__(self, trials):
        return trials.scores[trials.is_target].mean()


CALLS = count(1)


@pytest.mark.parametrize(
    ("kind", "subject", "fault"),
    [
        ("enhancer", lambda x, rate: x[::2], "4,000 samples for 8,000"),
        ("enhancer", lambda x, rate: np.c_[x, x], "one row"),
        ("enhancer", lambda x, rate: np.multiply(x, 0.5, out=x), "changed its input"),
        ("enhancer", lambda x, rate: x / next(CALLS), "two results"),
        ("enhancer", lambda x, rate: x - x[2000], "on short speech.*IndexError"),
        ("enhancer", lambda x, rate: np.where(abs(x) > 1, np.nan, x), "on loud speech.*NaN"),
        ("enhancer", lambda x, rate: np.where(x == 0, np.inf, x), "digital silence"),
        ("enhancer", Unwrapped, "with_samples"),
        ("enhancer", Forgetful, "another kind"),
        ("degradation", Forgetful(), "clean reference"),
        ("degradation", lambda x, rate, random: x + np.random.default_rng().normal(size=len(x)), "two results"),
        ("embedder", lambda x, rate: x[::100], "lengths"),
        ("embedder", lambda x, rate: np.ones(4), "same vector"),
        ("embedder", lambda x, rate: x.std(), "one row"),
        ("metric", Backwards, "higher_is_better is False"),
        ("metric", lambda scores, is_target: scores[is_target], "not a finite number"),
        ("metric", lambda scores, is_target: 1 / float(scores.std()), "all equal"),
        ("metric", lambda scores, is_target: scores.sort() or 0.0, "changed the trials"),
    ],
)  # fmt: skip
def test_faulty_plug_ins_fail(kind, subject, fault):
    with pytest.raises(ContractError, match=fault):
        getattr(testing, f"check_{kind}")(subject)


def test_a_wrong_name_or_setting_is_explained():
    with pytest.raises(DaskspkError, match='did you mean "wiener"'):
        testing.check_enhancer("weiner")
    with pytest.raises(DaskspkError, match='did you mean "block"'):
        testing.check_enhancer("wiener", {"blocks": 1})
