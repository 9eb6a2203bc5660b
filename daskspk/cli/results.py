"""Commands that read results."""

import click


@click.command()
@click.argument("out")
@click.option(
    "--metric", metavar="NAME", help="A variable of the cube.  [default: accuracy or eer, by task]"
)
def show(out: str, metric: str | None) -> None:
    """Print the table of the results in the folder OUT."""
    from daskspk.cli.terminal import print_cube
    from daskspk.store.results import open_results

    print_cube(open_results(out), metric)
