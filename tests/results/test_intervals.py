"""Coverage in a simulation whose truth is known. `python` on this file prints the figures."""

import numpy as np
import pytest
from scipy.special import ndtr

from daskspk.metrics import Roc
from daskspk.metrics.bootstrap import Bootstrap, speaker_weights
from daskspk.metrics.intervals import differences, interval, over_seeds

TESTS, SEPARATION = 6, 3.0
SPEAKER, SIDE, PAIR = 0.6, 0.3, 0.4  # deviations: of a speaker's targets; of a role; of a pair
# Both kinds of score are normal over the population of speakers.
TRUTH = ndtr(-SEPARATION / (np.sqrt(1 + SPEAKER**2) + np.sqrt(1 + 2 * SIDE**2 + PAIR**2)))


def simulate(speakers, runs):
    """How often the interval covers the truth, and how often two equal systems seem to differ."""
    random, covered, different = np.random.default_rng(speakers), 0, 0
    tests, models = np.divmod(np.arange(speakers**2).repeat(TESTS), speakers)
    is_target = tests == models
    bootstrap = Bootstrap(speaker_weights([f"s{i}" for i in range(speakers)]), tests, models)

    def effects():
        own, left, right = random.normal(0, [[SPEAKER], [SIDE], [SIDE]], (3, speakers))
        others = (
            left[tests] + right[models] + random.normal(0, PAIR, (speakers,) * 2)[tests, models]
        )
        return np.where(is_target, own[tests], others) + random.normal(size=len(tests))

    for _ in range(runs):
        common = effects()
        systems = [SEPARATION * is_target + 0.8 * common + 0.6 * effects() for _ in range(2)]
        values = [Roc.of(s, is_target).eer() for s in systems]
        draws = [bootstrap.roc([s], s[is_target]).eer() for s in systems]
        low, high = interval(values[0], draws[0], speakers, is_target.sum())
        covered += low <= TRUTH <= high
        different += (
            differences(np.diff(values)[None], np.diff(draws, axis=0), speakers).p_value[0] < 0.05
        )
    return covered / runs, different / runs


@pytest.mark.parametrize(("speakers", "least", "most"), [(40, 0.92, 0.98), (12, 0.90, 1)])
def test_coverage_and_false_discoveries(speakers, least, most):
    covered, different = simulate(speakers, 400)
    assert least <= covered <= most
    assert different <= 0.07


def simulate_seeds(seeds, spread, runs):
    """The same, where each seed also moves each system's separation, as another UBM would."""
    random, speakers, covered, different = np.random.default_rng(seeds), 20, 0, 0
    tests, models = np.divmod(np.arange(speakers**2).repeat(TESTS), speakers)
    is_target = tests == models
    bootstrap = Bootstrap(speaker_weights([f"s{i}" for i in range(speakers)]), tests, models)
    width = np.sqrt(1 + SPEAKER**2) + 1
    truth = ndtr(-SEPARATION / np.hypot(width, spread))  # the mean over seeds
    for _ in range(runs):
        own, values, draws = random.normal(0, SPEAKER, speakers)[tests], [], []
        for shift in random.normal(0, spread, 2 * seeds):
            scores = (SEPARATION + shift + own) * is_target + random.normal(size=len(tests))
            values.append(Roc.of(scores, is_target).eer())
            draws.append(bootstrap.roc([scores], scores[is_target]).eer())
        values, draws = np.reshape(values, (2, seeds)), np.reshape(draws, (2, seeds, -1))
        ends = [
            interval(*each, speakers, is_target.sum())
            for each in zip(values[0], draws[0], strict=True)
        ]
        low, high = over_seeds(values[0], *np.transpose(ends))
        covered += low <= truth <= high
        found = differences(np.diff(values, axis=0), np.diff(draws.mean(axis=1), axis=0), speakers)
        different += found.p_value[0] < 0.05
    return covered / runs, different / runs


def test_intervals_over_seeds_cover_the_truth():
    covered, different = simulate_seeds(3, 0.8, 200)
    assert covered >= 0.9
    assert different <= 0.07


def test_a_draw_is_the_figure_of_the_reweighted_trials(random):
    tests, models = np.divmod(np.arange(64).repeat(3), 8)
    scores, counts = np.round(random.normal(2.0 * (tests == models)), 1), random.integers(1, 4, 8)
    weights = np.tile(counts.astype(np.float32)[:, None], 500)
    drawn = Bootstrap(weights, tests, models).roc([scores], scores[tests == models])
    repeats = np.where(tests == models, counts[tests], counts[tests] * counts[models])
    exact = Roc.of(scores.repeat(repeats), (tests == models).repeat(repeats))
    np.testing.assert_allclose(drawn.eer(), exact.eer())
    np.testing.assert_allclose(drawn.min_dcf(0.05, 1, 1), exact.min_dcf(0.05, 1, 1))


@pytest.mark.parametrize("rate", [0.0, 1.0])
def test_no_errors_still_leave_doubt(rate):
    low, high = interval(rate, np.full(500, rate), 40, 300)
    assert low <= rate <= high
    assert high - low > 0.005


if __name__ == "__main__":
    for count in (12, 40):
        print(
            count,
            "speakers: covered {:.1%}, called different {:.1%}".format(*simulate(count, 3000)),
        )
    for count, moved in [(2, 0.8), (3, 0.8), (5, 0.8)]:
        rates = "covered {:.1%}, called different {:.1%}".format(*simulate_seeds(count, moved, 500))
        print(f"{count} seeds with a spread of {moved}: {rates}")
