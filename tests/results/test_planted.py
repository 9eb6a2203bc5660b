"""Queries on scores whose truth is known. `python` on this file prints the figures."""

from itertools import combinations

import numpy as np
import pytest
import xarray as xr
from scipy.special import ndtri

from daskspk.metrics import Roc, ScoredTrials
from daskspk.metrics.bootstrap import Bootstrap, speaker_weights
from daskspk.metrics.groups import Group, p_value
from daskspk.metrics.intervals import interval
from daskspk.metrics.open_set import open_set_misses
from daskspk.metrics.standard import Eer
from daskspk.report.crossings import crossings_of
from daskspk.report.figures import Figures

TESTS, SPEAKER, SIDE = 6, 0.6, 0.3  # for each speaker; the deviations of its targets and its roles


def trials_of(speakers):
    tests, models = np.divmod(np.arange(speakers**2).repeat(TESTS), speakers)
    return Bootstrap(speaker_weights([f"s{i}" for i in range(speakers)]), tests, models)


def noise_of(trials, random):
    own, left, right = random.normal(0, [[SPEAKER], [SIDE], [SIDE]], (3, len(trials.weights)))
    effects = np.where(trials.tests == trials.models, own[trials.tests], left[trials.tests] + right[trials.models])  # fmt: skip
    return effects + random.normal(size=len(effects))


def called_different(sizes, shift, runs):
    """How often groups of these sizes differ in EER, misses and false alarms."""
    trials, random = trials_of(sum(sizes)), np.random.default_rng(sizes)
    group_of, labels = np.repeat(range(len(sizes)), sizes), trials.tests == trials.models
    whole = ScoredTrials(list, labels, trials.tests, np.arange(sum(sizes)), trials, {})
    sides = group_of[trials.tests], group_of[trials.models]
    groups = [Group.of(whole, np.flatnonzero((sides[0] == g) & (sides[1] == g))) for g in range(len(sizes))]  # fmt: skip
    found = []
    for _ in range(runs):
        scores = (3 - shift * (sides[0] == 0)) * labels + noise_of(trials, random)
        threshold = Roc.of(scores, labels).eer_threshold()
        each = [g.figures(scores, [Eer()]) | g.rates(scores, threshold) for g in groups]
        found.append([p_value(np.array([[own[n]] for own in each]), np.array(sizes)) for n in each[0]])  # fmt: skip
    return (np.array(found) < 0.05).mean(axis=0)


@pytest.mark.parametrize("sizes", [(20, 20), (5, 10, 25)])
def test_equal_groups_are_seldom_called_different(sizes):
    assert (called_different(sizes, 0, 200) <= 0.07).all()


def test_a_planted_difference_is_found():
    eer, miss, false_alarm = called_different((20, 20), 1.5, 50)
    assert min(eer, miss) >= 0.9
    assert false_alarm <= 0.15


def covered_snrs(speakers, runs):
    """How often the intervals hold the true SNR of a system, and its true gain of 3 dB."""
    trials, random, snrs = (
        trials_of(speakers),
        np.random.default_rng(speakers),
        [-5.0, 0, 5, 10, 15],
    )
    labels, width = trials.tests == trials.models, np.hypot(1, SPEAKER) + np.sqrt(1 + 2 * SIDE**2)
    truth, covered = (-ndtri(0.15) * width - 1.5) / 0.15, np.zeros(2)
    for _ in range(runs):
        common, cells = noise_of(trials, random), []
        for gain in (0, 3):
            own = 0.8 * common + 0.6 * noise_of(trials, random)
            for snr in snrs:
                scores = (1.5 + 0.15 * (snr + gain)) * labels + own
                value, draws = (
                    Roc.of(scores, labels).eer(),
                    trials.roc([scores], scores[labels]).eer(),
                )
                cells.append([value, *interval(value, draws, speakers, labels.sum()), *draws])
        cells, dims = np.reshape(cells, (2, 1, len(snrs), -1)), ("system", "noise", "snr")
        cube = xr.Dataset(
            {f"eer{end}": (dims, cells[..., i]) for i, end in enumerate(("", "_low", "_high"))} | {"n_speakers": speakers},
            {"system": ["a", "b"], "noise": ["white"], "snr": snrs},
            {"sample_rate": 8000, "experiment": '{"noise": {"measure": "rms"}}'},
        )  # fmt: skip
        draws = xr.Dataset({"eer": ((*dims, "draw"), cells[..., 3:])})
        found = crossings_of(Figures(cube, "eer", draws), 0.15).squeeze()
        first, gain = found.sel(system="a"), found.sel(system="b", baseline="a")
        covered += first.snr_low <= truth <= first.snr_high, gain.gain_low <= 3 <= gain.gain_high
    return covered / runs


def test_the_intervals_of_an_snr_and_of_a_gain_cover_the_truth():
    assert (covered_snrs(20, 60) >= 0.88).all()


@pytest.mark.parametrize("size", [1, 3, 5])
def test_open_set_misses_are_those_of_every_gallery(size, random):
    is_target = np.arange(21)[:, None] % 7 == np.arange(6)  # the seventh speaker has no model
    scores = random.normal(1.5 * is_target)
    strangers, enrolled = [], []
    for own, labels in zip(scores, is_target, strict=True):
        tops = [max(gallery) for gallery in combinations(own[~labels], size)]
        strangers += [(top, 1 / len(tops) / len(scores)) for top in tops]
        if labels.any():
            rivals = [max(g, default=-np.inf) for g in combinations(own[~labels], size - 1)]
            enrolled.append((own[labels][0], np.mean(rivals < own[labels][0])))
    (tops, shares), (targets, first) = np.transpose(strangers), np.transpose(enrolled)
    rates, ones = np.array([0.06, 0.31]), np.ones((len(scores), 3))
    (found,) = open_set_misses(scores, is_target, ones, [size], rates)
    for rate, (miss, *draws) in zip(rates, found, strict=True):
        threshold = min(top for top in tops if shares[tops > top].sum() <= rate)
        assert miss == pytest.approx(1 - np.mean(first * (targets > threshold)))
        np.testing.assert_allclose(draws, miss, atol=0.06)


if __name__ == "__main__":
    for counts in [(20, 20), (5, 10, 25), (5, 5)]:
        print(counts, "equal:", called_different(counts, 0, 1000))
    print("planted:", called_different((20, 20), 1.5, 200))
    print("SNR and gain covered:", covered_snrs(40, 400))
