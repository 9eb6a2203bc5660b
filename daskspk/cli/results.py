"""Commands that read results."""

from functools import partial
from typing import Any

import click

from daskspk.cli.options import condition_options, corpus_option, noise_option, workers_option
from daskspk.engine.dask import head_start

metric_option = click.option(
    "--metric", metavar="NAME", help="A variable of the cube.  [default: accuracy or eer, by task]"
)


@click.command()
@click.argument("out")
@metric_option
@click.option("--intervals", is_flag=True, help="Give each figure its 95% interval.")
@click.option("--by", metavar="COLUMN", help="Break it down by gender, age, duration or the like.")
@click.option("--bins", metavar="N|A,B…", help="For --by: how many bands, or their edges.")
@click.option("--snr-at", type=float, metavar="X", help="The SNR at which the metric reaches X.")
@click.option("--open-set", is_flag=True, help="Open-set identification, in one condition.")
@click.option("--system", "systems", multiple=True, metavar="NAME", help="Only these; repeat it.")
@condition_options
def show(
    out: str,
    metric: str | None,
    intervals: bool,
    by: str | None,
    bins: str | None,
    snr_at: float | None,
    open_set: bool,
    systems: tuple[str, ...],
    **condition: Any,
) -> None:
    """Print the table of the results in the folder OUT, or of a run that is under way there."""
    from daskspk.api import queries
    from daskspk.api.selection import narrowed
    from daskspk.cli.terminal import print_results
    from daskspk.engine.status import open_cube
    from daskspk.report import breakdowns, views
    from daskspk.report.text import print_table

    whole = open_cube(out)
    cube, tables = narrowed(whole, system=list(systems) or None, **condition), []
    if (is_partial := "partial" in whole.attrs) and (by or open_set or snr_at is not None):
        raise click.ClickException(f"the run is unfinished; wait, or ask {out}/results.zarr")
    if by:
        tables += breakdowns.breakdown_tables(queries.breakdown(cube, by, bins=_bins(bins)), metric)
    if snr_at is not None:
        level = {str(views.chosen_metric(cube, metric)): snr_at}
        tables.append(breakdowns.snr_table(queries.snr_at(cube, **level)))
    if open_set:
        tables.append(breakdowns.open_set_table(queries.open_set(cube, **condition)))
    for table in tables:
        print_table(table, intervals=True)
    if not tables:
        print_results(
            out if cube is whole and not is_partial else cube, metric, intervals=intervals
        )


def _bins(text: str | None) -> int | list[float] | None:
    try:
        return (
            None
            if text is None
            else int(text)
            if text.isdecimal()
            else [*map(float, filter(None, text.split(",")))]
        )
    except ValueError:
        raise click.BadParameter(
            "give a count, or edges such as 30,50", param_hint="--bins"
        ) from None


@click.command()
@click.argument("out")
@click.argument("system")
@condition_options
@click.option("--against", metavar="SYSTEM", help="Only the trials that this one gets right.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Of each kind.")
@click.option("--audio", metavar="FOLDER", help="Write each trial's audio, as it was heard.")
@click.option("--store", metavar="DIR|URL", help="For audio.  [default: the run's]")
@corpus_option
@click.option("--noise-path", metavar="PATH", help="Use this in place of noise.path.")
def errors(**options: Any) -> None:
    """List the worst misses and false alarms of a SYSTEM in the results OUT."""
    from daskspk.api import queries
    from daskspk.report.breakdowns import trials_table
    from daskspk.report.text import print_table

    print_table(trials_table(queries.worst_trials(**options)))
    if options["audio"]:
        click.echo(f"Wrote their audio to {options['audio']}")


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
@click.option("--audio", is_flag=True, help="Put the audio of a few errors in the page.")
def report(out: str, to: str | None, audio: bool) -> None:
    """Write the results in OUT as one HTML page."""
    from daskspk.report.page import write_page

    listen = None
    if audio:
        from daskspk.api.listening import audio_of_trials

        listen = partial(audio_of_trials, out, seed=None)
    click.echo(f"Wrote {write_page(out, to, listen)}")


@click.command()
@click.argument("out")
@click.argument("to")
@click.option(
    "--format",
    type=click.Choice(["csv", "latex", "markdown", "netcdf", "figure", "report", "kaldi", "audio"]),
    help="kaldi is scores and trials; audio is what the systems heard.  [default: by TO's suffix]",
)
@metric_option
@click.option("--along", metavar="AXIS", help="A figure's axis: snr, channel, duration or noise.")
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
    head_start.begin()
    from daskspk.api import exports
    from daskspk.cli.terminal import print_results

    exports.score(out, name, folder, progress=True, **options)
    print_results(out)
