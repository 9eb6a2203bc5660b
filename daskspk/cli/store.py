"""Commands that look after a store."""

import shlex
from typing import TYPE_CHECKING

import click

from daskspk.cli.options import store_option

if TYPE_CHECKING:
    from daskspk.store import Store


@click.group()
def store() -> None:
    """List, verify or clean the store of finished work."""


def _open(place: str | None) -> Store:
    from daskspk.store.store import DEFAULT_STORE, Store

    return Store.open(place or DEFAULT_STORE, create=False)


@store.command("list")
@store_option
def _list(store: str | None) -> None:
    """What each stage takes up, and the results that are kept."""
    from daskspk.cli.terminal import print_usage
    from daskspk.store import gc

    print_usage(gc.usage(opened := _open(store)))
    for record, found_at in gc.kept_results(opened).values():
        place = found_at or f"{record.places(opened)[0]} (not found)"
        click.echo(f"kept for {place}: {len(record.keys):,} artefacts")


@store.command("verify")
@store_option
def _verify(store: str | None) -> None:
    """Read every chunk. The next run makes again whatever is damaged."""
    from daskspk.errors import refuse
    from daskspk.store import gc

    refuse("withdrawn, for the next run to make again", gc.verify(_open(store)))
    click.echo("Nothing is damaged.")


@store.command("clean")
@store_option
@click.option("--dry-run", is_flag=True, help="Only say how much would go.")
@click.option(
    "--forget",
    multiple=True,
    metavar="OUT",
    help="Also remove the work of these results, which you have deleted; may be repeated.",
)
def _clean(store: str | None, dry_run: bool, forget: tuple[str, ...]) -> None:
    """Remove what no results and no live run need."""
    from rich.filesize import decimal

    from daskspk.store import gc

    freed = gc.clean(opened := _open(store), forget=forget, dry_run=dry_run)
    verb = "Would remove" if dry_run else "Removed"
    click.echo(f"{verb} {freed.artefacts:,} artefacts, {decimal(freed.bytes)}.")
    kept = gc.kept_results(opened).values()
    lost = {record.places(opened)[0] for record, found_at in kept if not found_at}
    for place in () if forget and dry_run else sorted(lost):
        click.echo(
            f"Kept the work of results that were written to {place} and cannot be found. "
            f"To remove it, add: --forget {shlex.quote(place)}"
        )
