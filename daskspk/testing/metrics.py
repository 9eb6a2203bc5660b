"""The check of a metric."""

from typing import Any

import numpy as np

from daskspk.arrays import Array
from daskspk.corpus.protocol import Pairs
from daskspk.metrics.base import Metric, ScoredTrials
from daskspk.metrics.bootstrap import DRAWS, Bootstrap, speaker_weights
from daskspk.seeding import generator
from daskspk.settings.experiment import Metrics
from daskspk.testing.subjects import Settings, Subject, built, case, require, same

SPEAKERS, TESTS = 12, 48


def check_metric(metric: Subject, settings: Settings = None) -> None:
    """Check that a metric gives one finite number, repeats itself and spares the scores.

    A `Metric` must also rank a good system above chance in the direction that it declares, and
    give valid draws if it has intervals.

    Args:
        metric: A function of `(scores, is_target)`, a `Metric` class or instance, or the name of
            any of these.
        settings: A component's settings, or a function's other arguments.

    Raises:
        ContractError: With the scores that it failed on, and how.
    """
    subject = built(metric, Metric, settings)
    is_component = isinstance(subject, Metric)
    require(not is_component or hasattr(subject, "title"), "it needs a `title` for the tables")
    pairs = Pairs.full(TESTS, SPEAKERS)
    sign = np.where(pairs.tests % SPEAKERS == pairs.models, 1, -1)
    noise = generator(0, "contract").normal(size=len(sign))
    cases = {
        "a good system's scores": [2 * noise + 4 * sign],
        "scores by chance": [2 * noise],
        "scores without errors": [noise + 10 * sign],
        "scores that are all equal": [0 * noise],
        "scores in the thousands": [1000 * (noise + sign)],
    }
    if not is_component or subject.pooling == "trials":
        cases["two cells that are pooled"] = [noise + sign, noise - sign]
    figures = []
    for name, cells in cases.items():
        with case(name):
            first, second = (_figures(subject, np.array(cells, np.float32), pairs) for _ in "12")
            require(same(first, second), "it gave two results for the same scores")
            figures.append(first[0])
    if is_component:
        good, chance = figures[:2]
        require(
            good >= chance if subject.higher_is_better else good <= chance,
            f"it gave {good:.3g} for a good system and {chance:.3g} for chance, but "
            f"higher_is_better is {subject.higher_is_better}",
        )


def _figures(subject: Any, cells: Array, pairs: Pairs) -> Array:
    """The figure, and then its draws if it has any."""
    speakers = np.arange(TESTS, dtype=np.int32) % SPEAKERS
    weights = speaker_weights([str(number) for number in range(SPEAKERS)])
    bootstrap = Bootstrap(weights, speakers[pairs.tests], pairs.models)
    labels, costs = bootstrap.tests == bootstrap.models, Metrics().costs
    trials = ScoredTrials(
        lambda: cells, labels, pairs.tests, speakers, bootstrap, costs, cells.ravel()
    )
    before = [(each, each.copy()) for each in (cells, labels, trials.scores, trials.is_target)]
    is_component = isinstance(subject, Metric)
    figure = subject(trials) if is_component else subject(trials.scores, trials.is_target)
    require(np.ndim(figure) == 0 and np.isfinite(figure), f"it gave {figure}, not a finite number")
    figures = np.array([figure], float)
    if is_component and subject.has_intervals:
        draws = np.asarray(subject.draws(trials))
        require(draws.shape == (DRAWS,), f"its draws have shape {draws.shape}, not ({DRAWS},)")
        figures = np.append(figures, draws)
        require(np.isfinite(draws).all(), "some of its draws are not finite")
        require(abs(figure - 0.5) <= 0.5 + 1e-6, "a metric with intervals must lie between 0 and 1")
    unchanged = all(np.array_equal(*pair) for pair in before)
    require(unchanged, "it changed the trials, which other metrics share; work on a copy")
    return figures
