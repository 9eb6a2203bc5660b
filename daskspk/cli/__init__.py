"""The command line. Each command imports what it needs, so that --help answers at once."""

from typing import Any

import click

from daskspk.cli import audio, data, experiments, results
from daskspk.errors import DaskspkError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DaskspkError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="daskspk")
def main() -> None:
    """How well does a speaker recogniser hold up under noise?"""


for _module in (audio, data, experiments, results):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
