"""Commands that run experiments."""

import shlex
import time
import warnings
from pathlib import Path
from typing import Any

import click

from daskspk.cli.options import cluster_option, overrides, store_option, workers_option
from daskspk.engine.dask import head_start
from daskspk.errors import SystemFailedWarning

model_option = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="Run only this pretrained network: a built-in name, a name on Hugging Face, a folder or "
    "an ONNX file. It may be repeated, and given with --system.",
)


@click.command()
@click.option(
    "--out", default="daskspk-demo", show_default=True, metavar="DIR", help="Where everything goes."
)
@workers_option
def demo(out: str, workers: int | None) -> None:
    """Run both papers' systems on synthetic voices. Needs no download."""
    head_start.begin()
    from daskspk.corpus.synthetic import write_demo

    click.echo("Synthesising 40 voices.", err=True)
    _evaluate(write_demo(Path(out)), out, store=Path(out) / "store", workers=workers)
    click.echo("These voices are synthetic, so the figures say nothing about real speech.")


@click.command()
@click.argument("config")
@click.option("--out", metavar="DIR|URL", help="Where the results go.  [default: results/NAME]")
@store_option
@overrides
@model_option
@workers_option
@cluster_option
@click.option(
    "--redo", multiple=True, metavar="SYSTEM", help="Compute this system again; may be repeated."
)
@click.option("--detach", is_flag=True, help="Upload, and leave the rest to a standing scheduler.")
def run(config: str, out: str | None, detach: bool, **options: Any) -> None:
    """Run the experiment in the TOML file CONFIG."""
    if options["workers"] and options["client"]:
        raise click.UsageError("give --workers or --cluster, not both")
    if detach and not options["client"]:
        raise click.UsageError("--detach needs --cluster")
    out = out or f"results/{Path(config).stem}"
    if not detach:
        if not options["client"] and not Path(out).exists():  # or it may need no workers
            head_start.begin()
        _evaluate(config, out, **options)
        return
    from daskspk.api.detached import submit

    del options["workers"]
    submit(config, out=out, progress=True, **options).client.close()
    click.echo(f"Submitted. Follow it with: daskspk status {shlex.quote(out)}")


@click.command()
@click.argument("config")
@store_option
@overrides
@model_option
@workers_option
def plan(config: str, **options: Any) -> None:
    """List a run's stages and tasks, what is cached, and what the rest will cost."""
    from daskspk.api import runs

    click.echo(runs.plan(config, progress=True, **options))


@click.command()
@click.argument("out")
def status(out: str) -> None:
    """Say how the run into OUT is getting on. The exit status is 1 if it ended badly."""
    from daskspk.engine import status

    found = status.status(out)
    since, seen = (
        time.strftime("%F %T", time.localtime(t)) for t in (found.started, found.updated)
    )
    click.echo(f"{found.state}: started {since} on {found.host}, last heard from {seen}")
    for stage, (done, tasks) in found.stages.items():
        click.echo(f"  {stage:<22}{done:>7,} of {tasks:,}")
    for text in found.waiting:
        click.echo(text)
    if found.state in ("failed", "interrupted", "lost"):
        raise click.ClickException(found.message)
    if found.message:
        click.echo(found.message)  # where earlier results were kept


@click.command()
@click.argument("name", required=False)
def systems(name: str | None) -> None:
    """List the built-in systems, or the settings of the one called NAME."""
    from daskspk.cli.terminal import print_systems

    print_systems(name)


def _evaluate(config: str | Path, out: str, **options: Any) -> None:
    from daskspk.api import runs
    from daskspk.api.progress import Bars
    from daskspk.cli.terminal import print_results
    from daskspk.store.results import beside, location, notes

    with Bars() as bars, warnings.catch_warnings():
        warnings.simplefilter("ignore", SystemFailedWarning)  # the table names them
        cube = runs.evaluate(config, out=out, progress=bars, **options)
    # The folder may also hold the systems of earlier runs.
    print_results(out, known=cube if notes(location(out))["run"] == cube.attrs["run"] else None)
    click.echo(f"Computed {bars.computed.total():,} tasks. Results: {location(out)}")
    click.echo(f"Report: {beside(out, 'report.html')}")
    if any(cube.failure.values):
        raise SystemExit(1)
