"""Commands that read results."""

from typing import Any

import click

from daskspk.cli.options import corpus_option, noise_option, workers_option

metric_option = click.option(
    "--metric", metavar="NAME", help="A variable of the cube.  [default: accuracy or eer, by task]"
)


@click.command()
@click.argument("out")
@metric_option
@click.option("--intervals", is_flag=True, help="Give each figure its 95% interval.")
def show(out: str, metric: str | None, intervals: bool) -> None:
    """Print the table of the results in the folder OUT, or of a run that is under way there."""
    from daskspk.cli.terminal import print_results
    from daskspk.engine.status import open_cube

    print_results(open_cube(out), out, metric, intervals=intervals)


@click.command()
@click.argument("out")
@click.argument("other", required=False)
@metric_option
@click.option("--system", "systems", multiple=True, metavar="NAME", help="Only these; repeat it.")
@click.option("--baseline", metavar="NAME", help="Compare each with this one alone.")
@click.option(
    "--along",
    type=click.Choice(["system", "channel", "duration", "noise", "snr"]),
    default="system",
    show_default=True,
    help="What to compare.",
)
@click.option("--by-condition", is_flag=True, help="In every cell, and not just their mean.")
def compare(**options: Any) -> None:
    """Say which systems, or conditions, really differ: within OUT, or between it and OTHER."""
    from daskspk.api import comparison
    from daskspk.report.tables import comparison_table
    from daskspk.report.text import print_table

    print_table(comparison_table(comparison.compare(**options)))


@click.command()
@click.argument("out")
@click.option("--to", metavar="FILE", help="The page to write.  [default: OUT/report.html]")
def report(out: str, to: str | None) -> None:
    """Write the results in OUT as one HTML page."""
    from daskspk.report import write_report

    click.echo(f"Wrote {write_report(out, to)}")


@click.command()
@click.argument("out")
@click.argument("to")
@click.option(
    "--format",
    type=click.Choice(["csv", "latex", "markdown", "netcdf", "kaldi", "audio"]),
    help="kaldi is scores and trials; audio is what the systems heard.  [default: by TO's suffix]",
)
@metric_option
@click.option("--pcm16", is_flag=True, help="16-bit audio, for Kaldi's programs. It is not exact.")
@click.option("--enhanced-by", metavar="SYSTEM", help="Audio after that system's enhancer.")
@click.option("--store", metavar="DIR|URL", help="For audio.  [default: the run's]")
@corpus_option
@noise_option
def export(**options: Any) -> None:
    """Write the results in OUT to the file or new folder TO."""
    from daskspk.api import exports

    exports.export(**options)
    click.echo(f"Wrote {options['to']}")


@click.command()
@click.argument("out")
@click.argument("name")
@click.argument("folder")
@click.option(
    "--store", metavar="DIR|URL", help="Where finished work is kept.  [default: the run's]"
)
@corpus_option
@noise_option
@workers_option
def score(out: str, name: str, folder: str, **options: Any) -> None:
    """Add a system NAME to the results in OUT, from the files FOLDER/CONDITION/scores."""
    from daskspk.api import exports
    from daskspk.cli.terminal import print_results

    print_results(exports.score(out, name, folder, progress=True, **options), out)
