"""An experiment's channels, each a chain of degradations."""

from daskspk.conditions.base import Degradation
from daskspk.settings import Experiment
from daskspk.settings.component import Components

type Chain = tuple[Degradation, ...]


def chains_of(experiment: Experiment, components: Components) -> dict[str, Chain]:
    """By name. The channels that are left out are recorded rooms."""
    channel, chains = experiment.channel, dict[str, Chain]()
    for name in dict.fromkeys([*channel.steps, *channel.test]):
        where = f"{experiment.file} is not valid for the channel {name}"
        if name in channel.steps:
            chains[name] = tuple(
                components.build(Degradation, s, where) for s in channel.steps[name]
            )
        elif name.lower() == "none":
            chains[name] = ()
        elif known := [n for n in (name, name.lower()) if components.offers(Degradation, n)]:
            chains[name] = (components.build(Degradation, known[0], where),)
    return chains
