"""Commands that save a trained system, and use it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from daskspk.cli.options import cluster_option, corpus_option, noise_option, workers_option
from daskspk.errors import BandwidthWarning, counted

if TYPE_CHECKING:
    from daskspk.api.trained import SavedRecogniser, Verdict

REJECTED = 3  # the exit status; 1 is an error, and 2 a wrong command

plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="CODE",
    help="Your code that the system may run: MODULE, MODULE:FUNCTION, or the experiment's file.",
)
threshold_option = click.option(
    "--threshold", type=float, metavar="LLR", help="The least to accept.  [default: the file's]"
)
speech_option = click.option(
    "--min-speech",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Refuse a recording with less.  [default: 0.25]",
)
channel_option = click.option(
    "--channel",
    type=lambda text: int(text) if text.isdecimal() else text,
    metavar="NUMBER|mix",
    help="Which to use, counted from 0, if a recording's channels differ.",
)


@click.command()
@click.argument("out")
@click.argument("system")
@click.argument("file")
@click.option("--seed", type=int, help="Whose model to save.  [default: the first]")
@click.option("--fold", default=0, show_default=True, help="Whose model to save.")
@plugin_option
@click.option("--store", metavar="DIR|URL", help="Where its work is kept.  [default: the run's]")
@corpus_option
@noise_option
@cluster_option
@workers_option
def save(**options: Any) -> None:
    """Write SYSTEM, of the results in OUT, as one FILE to enrol speakers in."""
    from daskspk.api import saving

    saving.save(**options, progress=True)
    _describe(options["file"])
    click.echo(f"Wrote {options['file']}")


@click.command()
@click.argument("file")
def describe(file: str) -> None:
    """Say how the saved system FILE was measured, and who is enrolled in it."""
    names = _describe(file)
    click.echo(f"{counted(len(names), 'speaker')} enrolled" + "".join(f"\n  {n}" for n in names))


@click.command()
@click.argument("file")
@click.argument("name")
@click.argument("audio", nargs=-1, required=True)
@click.option("--replace", is_flag=True, help="Replace a speaker of that name.")
@speech_option
@channel_option
@plugin_option
def enrol(name: str, audio: tuple[str, ...], replace: bool, **options: Any) -> None:
    """Enrol the speaker NAME in the saved system FILE, from AUDIO files."""
    with _loaded(**options) as recogniser:
        recogniser.enrol(name, audio, replace=replace)
    click.echo(f"Enrolled {name} from {counted(len(audio), 'file')}")


@click.command()
@click.argument("file")
@click.argument("name")
def remove(file: str, name: str) -> None:
    """Erase the speaker NAME from the saved system FILE."""
    from daskspk.api.trained import speaker_name
    from daskspk.saved.file import SavedFile

    SavedFile(file).remove(speaker_name(name))
    click.echo(f"Removed {name}")


@click.command()
@click.argument("file")
@click.argument("name")
@click.argument("audio")
@threshold_option
@speech_option
@channel_option
@plugin_option
def verify(name: str, audio: str, **options: Any) -> None:
    """Say whether AUDIO is the speaker NAME of FILE. If it is not, the exit status is 3."""
    with _loaded(**options) as recogniser:
        verdict = recogniser.verify(name, audio)
    word = "accepted" if verdict else "rejected"
    click.echo(f"{word}: {_figures(verdict)}, threshold {recogniser.threshold:.2f}")
    raise click.exceptions.Exit(0 if verdict else REJECTED)


@click.command()
@click.argument("file")
@click.argument("audio")
@click.option("--top", type=click.IntRange(0), default=5, show_default=True, help="Ranks to list.")
@threshold_option
@speech_option
@channel_option
@plugin_option
def identify(audio: str, top: int, **options: Any) -> None:
    """Say which speaker of FILE is in AUDIO. If it is nobody, the exit status is 3."""
    with _loaded(**options) as recogniser:
        found = recogniser.identify(audio)
    click.echo(found.speaker)
    for rank, verdict in enumerate(found.ranking[:top], 1):
        click.echo(f"  {rank}. {verdict.speaker}: {_figures(verdict)}")
    raise click.exceptions.Exit(0 if found else REJECTED)


@contextmanager
def _loaded(file: str, plugins: tuple[str, ...], **changes: Any) -> Iterator[SavedRecogniser]:
    from daskspk.api.trained import load

    recogniser = load(file, plugins)
    vars(recogniser).update({name: value for name, value in changes.items() if value is not None})
    with warnings.catch_warnings(record=True, action="default", category=BandwidthWarning) as found:
        yield recogniser
    for warning in found:
        click.echo(f"Warning: {warning.message}", err=True)


def _figures(verdict: Verdict) -> str:
    return f"llr {verdict.llr:.2f}, score {verdict.score:.4f}"


def _describe(place: str) -> list[str]:
    """Returns the enrolled names."""
    from daskspk.api.trained import about_of
    from daskspk.report.saved import saved_notes, saved_table
    from daskspk.report.text import print_table
    from daskspk.saved.file import SavedFile

    about = about_of(file := SavedFile(place))
    print_table(saved_table(about))
    click.echo("\n".join(saved_notes(about)))
    return list(file.stamps())
