"""Coverage in a simulation whose truth is known. `python` on this file prints the figures."""

import numpy as np
import pytest
from scipy.special import ndtr

from daskspk.metrics import Roc
from daskspk.metrics.bootstrap import Bootstrap, speaker_weights
from daskspk.metrics.intervals import differences, interval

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
            differences(np.diff(values), np.diff(draws, axis=0), speakers).p_value[0] < 0.05
        )
    return covered / runs, different / runs


@pytest.mark.parametrize(("speakers", "least", "most"), [(40, 0.92, 0.98), (12, 0.90, 1)])
def test_coverage_and_false_discoveries(speakers, least, most):
    covered, different = simulate(speakers, 400)
    assert least <= covered <= most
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
