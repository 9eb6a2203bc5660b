"""Commands that get data, and look it over."""

from pathlib import Path
from typing import Any

import click

from daskspk.cli.options import overrides, store_option, workers_option


@click.command()
@click.argument("config", metavar="CONFIG|PATH")
@store_option
@overrides
@workers_option
def check(config: str, **options: Any) -> None:
    """Summarise an experiment's data, or a corpus, and name every problem."""
    from daskspk.api import runs

    found = runs.check(config, progress=True, **options)
    click.echo("\n".join(found.summary))
    if found.problems:
        raise click.ClickException("\n".join(found.problems))
    click.echo("No problems found.")


@click.command()
@click.argument("path")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="experiment.toml",
    show_default=True,
)
@click.option(
    "--noise", metavar="PATH", help='Noise files.  [default: a folder "noise" beside PATH]'
)
@click.option("--pattern", help='How file names show the speaker, as in "{speaker}_{utterance}".')
@click.option("--layout", help='Such as "folders", if the layout cannot be told.')
@click.option("--channel", help='Which channel of each file to use, from 0; or "mix".')
@click.option(
    "--run-commands", is_flag=True, help="Allow the shell commands in the corpus's lists."
)
@click.option(
    "--suite", is_flag=True, help="Test rooms, codecs, short tests and more, beside noise."
)
def init(out: Path, **options: Any) -> None:
    """Write an experiment file that fits the corpus at PATH."""
    from daskspk.corpus.template import write_experiment

    write_experiment(out, **options)
    click.echo(f"Wrote {out}. Look it over, then: daskspk run {out}")


@click.command()
@click.argument(
    "names",
    nargs=-1,
    required=True,
    type=click.Choice(["an4", "mini-librispeech", "librispeech-dev", "noise", "musan"]),
)
@click.option(
    "--to", type=click.Path(file_okay=False, path_type=Path), default="data", show_default=True
)
@click.option("--mirror", metavar="URL", help="Download https://HOST/PATH from URL/HOST/PATH.")
def fetch(names: tuple[str, ...], to: Path, mirror: str | None) -> None:
    """Download, verify and unpack public speech or noise."""
    from daskspk.cli.terminal import download_bar
    from daskspk.corpus.datasets.catalogue import DATASETS
    from daskspk.corpus.datasets.fetching import fetch_dataset

    for name in names:
        dataset = DATASETS[name]
        with download_bar() as show:
            fresh = fetch_dataset(dataset, to, mirror, show)
        click.echo(f"{to / dataset.folder}{'' if fresh else ' is already there'}\n{dataset.credit}")
