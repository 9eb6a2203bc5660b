"""Commands that write a file to listen to."""

from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)
out_option = click.option("--out", "-o", type=FILE, required=True, help="The audio file to write.")
rate_option = click.option(
    "--rate",
    type=click.IntRange(8_000, 384_000),
    metavar="HZ",
    help="Resample first.  [default: the file's own]",
)
extension_option = click.option(
    "--extension",
    "extensions",
    multiple=True,
    metavar="MODULE",
    help="A module of your own components.",
)


@click.command()
@click.argument("speech", type=FILE)
@click.argument("noise", required=False)
@out_option
@click.option(
    "--snr", type=click.FloatRange(-100, 200), default=5.0, show_default=True, metavar="DB"
)
@click.option(
    "--measure", type=click.Choice(["active", "p56", "rms"]), default="active", show_default=True
)
@click.option(
    "--channel", default="none", metavar="STEPS", help="Names, as in room,opus; or a chain in TOML."
)
@click.option("--rooms", metavar="DIR", help="Recorded impulse responses, as in channel.path.")
@click.option("--talker", metavar="PATH", help="The speech of a step `talker`.")
@extension_option
@click.option("--seed", default=0, show_default=True)
@rate_option
def mix(**options: Any) -> None:
    """Add NOISE (a file, a folder, white, pink or brown) to the file SPEECH, in any channel."""
    from daskspk.api.audio_files import mix_file

    for name, value in mix_file(**options).items():
        click.echo(f"{name} {value:g}")
    click.echo(f"Wrote {options['out']}")


@click.command()
@click.argument("noisy", type=FILE)
@out_option
@click.option(
    "--enhancer",
    "name",
    default="rpca",
    show_default=True,
    help="rpca, ss, wiener, mmse, nmf, lrr, pwf, nne, an extension's, or module:function.",
)
@click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="A setting, as in penalty=0.025."
)
@click.option("--picture", type=FILE, help="Also draw the spectrograms, as PNG, PDF or SVG.")
@extension_option
@rate_option
def enhance(settings: tuple[str, ...], **options: Any) -> None:
    """Run an enhancer on the file NOISY."""
    from daskspk.api.audio_files import enhance_file

    pairs = (setting.partition("=") for setting in settings)
    enhance_file(settings={key.strip(): value.strip() for key, _, value in pairs}, **options)
    click.echo(f"Wrote {options['out']}")
