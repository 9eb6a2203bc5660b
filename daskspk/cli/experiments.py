"""Commands that run experiments."""

import warnings
from pathlib import Path
from typing import Any

import click

from daskspk.cli.options import overrides, store_option, workers_option


@click.command()
@click.option(
    "--out", default="daskspk-demo", show_default=True, metavar="DIR", help="Where everything goes."
)
@workers_option
def demo(out: str, workers: int | None) -> None:
    """Run both papers' systems on synthetic voices. Needs no download."""
    from daskspk.corpus.synthetic import write_demo

    click.echo("Synthesising 40 voices.", err=True)
    _evaluate(write_demo(Path(out)), out, store=Path(out) / "store", workers=workers)
    click.echo("These voices are synthetic, so the figures say nothing about real speech.")


@click.command()
@click.argument("config")
@click.option("--out", metavar="DIR|URL", help="Where the results go.  [default: results/NAME]")
@store_option
@overrides
@workers_option
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler to run on.")
def run(config: str, out: str | None, cluster: str | None, **options: Any) -> None:
    """Run the experiment in the TOML file CONFIG."""
    if cluster and options["workers"]:
        raise click.UsageError("give --workers or --cluster, not both")
    _evaluate(config, out or f"results/{Path(config).stem}", client=cluster, **options)


@click.command()
@click.argument("name", required=False)
def systems(name: str | None) -> None:
    """List the built-in systems, or the settings of the one called NAME."""
    from daskspk.cli.terminal import print_systems

    print_systems(name)


def _evaluate(config: str | Path, out: str, **options: Any) -> None:
    from daskspk import api
    from daskspk.cli.terminal import Bars, print_cube
    from daskspk.store.results import location

    with Bars() as bars, warnings.catch_warnings():
        warnings.simplefilter("ignore", api.SystemFailedWarning)  # the table names them
        cube = api.evaluate(config, out=out, progress=bars, **options)
    print_cube(cube)
    click.echo(f"Computed {bars.computed.total():,} tasks. Results: {location(out)}")
    if any(cube.failure.values):
        raise SystemExit(1)
