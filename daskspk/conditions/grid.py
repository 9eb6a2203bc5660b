"""Which conditions an experiment tests."""

import math
from itertools import product

from daskspk.conditions.base import Condition
from daskspk.errors import refuse, unknown
from daskspk.settings import Experiment


def durations_of(experiment: Experiment) -> list[float]:
    return [*sorted(experiment.protocol.test_seconds), math.inf]


def conditions_of(experiment: Experiment) -> list[Condition]:
    """By channel, then by duration from the whole test down, then by noise and SNR."""
    noise, channels, found = experiment.noise, experiment.channel.test, []
    noisy, separate = _noisy_channels(experiment), experiment.grid == "separate"
    for channel, seconds in product(channels, reversed(durations_of(experiment))):
        is_apart = separate and seconds < math.inf
        if is_apart and channel != channels[0]:
            continue
        found.append(Condition(None, math.inf, channel, seconds))
        if channel in noisy and not is_apart:
            mixtures = product(noise.test, sorted(noise.snr))
            found += [Condition(name, snr, channel, seconds) for name, snr in mixtures]
    return found


def _noisy_channels(experiment: Experiment) -> set[str]:
    """A chain's name stands for all the channels that its lists make."""
    channels, named = experiment.channel.test, experiment.noise.channels
    if named is None:
        return set(channels[:1] if experiment.grid == "separate" else channels)
    found = {n: [c for c in channels if n in (c, c.partition("[")[0])] for n in named}
    refuse(
        f"{experiment.file} is not valid in noise.channels",
        [unknown("tested channel", name, channels) for name, own in found.items() if not own],
    )
    return {channel for own in found.values() for channel in own}
