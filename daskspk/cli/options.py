"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

store_option = click.option(
    "--store", metavar="DIR|URL", help="Where finished work is kept.  [default: daskspk-store]"
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Local worker processes.  [default: one a core]",
)
cluster_option = click.option(
    "--cluster",
    "client",
    metavar="PROFILE|ADDRESS",
    help="A cluster profile (a TOML file), or the address of a Dask scheduler.",
)
corpus_option = click.option("--corpus", metavar="PATH", help="Use this in place of corpus.path.")
noise_option = click.option("--noise", metavar="PATH", help="Use this in place of noise.path.")
_OVERRIDES = [
    corpus_option,
    noise_option,
    click.option(
        "--system",
        "systems",
        multiple=True,
        metavar="NAME",
        help="Run only this system; may be repeated.",
    ),
    click.option(
        "--max-speakers",
        type=click.IntRange(2),
        metavar="N",
        help="Use at most N speakers in each role.",
    ),
]


_CONDITION = [
    click.option("--noise", metavar="NAME", help="In this test noise."),
    click.option("--snr", type=float, metavar="DB", help="At this SNR; inf is clean speech."),
    click.option("--channel", metavar="NAME", help="Through this channel."),
    click.option("--duration", type=float, metavar="SECONDS", help="With tests of this length."),
    click.option("--seed", type=int, help="With this seed."),
]


def condition_options[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(_CONDITION):
        command = option(command)
    return command


def overrides[F: Callable[..., Any]](command: F) -> F:
    """The options that override an experiment file."""
    for option in reversed(_OVERRIDES):
        command = option(command)
    return command
