"""The command line. Each command imports what it needs, so that --help answers at once."""

from typing import Any

import click

from daskspk import interrupts
from daskspk.cli import audio, data, experiments, recogniser, results, store
from daskspk.errors import DaskspkError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            # A batch system's time limit, like Ctrl-C, should take the workers down too.
            with interrupts.noticed(*interrupts.SIGNALS):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DaskspkError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="daskspk")
def main() -> None:
    """How well does a speaker recogniser hold up under noise?"""


for _module in (audio, data, experiments, recogniser, results):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
main.add_command(store.store)
