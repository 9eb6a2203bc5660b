"""Questions to some results: who fails, in which trials, and at what SNR."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from daskspk.api.selection import folder_of, selection_of
from daskspk.errors import DaskspkError
from daskspk.paths import Place
from daskspk.report import views
from daskspk.report.crossings import crossings_of
from daskspk.report.figures import Figures, described
from daskspk.results.breakdown import breakdown_of
from daskspk.results.mistakes import worst_of
from daskspk.results.open_set import RATES, open_set_of
from daskspk.results.raw import RawScores
from daskspk.store.results import open_results


def trials(
    out: Place,
    system: str,
    *,
    noise: str | None = None,
    snr: float | None = None,
    channel: str | None = None,
    duration: float | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Get one system's trials in one condition, as a tidy table.

    Args:
        out: The results folder.
        system: The name of one of its systems.
        noise: A test noise. With neither this nor `snr`, the speech is clean.
        snr: An SNR in dB.
        channel: A channel. The default is the experiment's first.
        duration: One of `protocol.test_seconds`. The default is the whole test.
        seed: The default is the experiment's first.

    Returns:
        A row for each trial: its `model`, `test`, `is_target` and `score`, and all that is known of
        each side, as `model_NAME` and `test_NAME`.
    """
    raw = RawScores.of(open_results(folder_of(out), "scores"), seed)
    condition = raw.condition(noise=noise, snr=snr, channel=channel, duration=duration)
    return raw.table(raw.scores(system, condition))


def worst_trials(
    out: Place,
    system: str,
    *,
    noise: str | None = None,
    snr: float | None = None,
    channel: str | None = None,
    duration: float | None = None,
    seed: int | None = None,
    against: str | None = None,
    top: int = 10,
    audio: Place | None = None,
    store: Place | None = None,
    corpus: Place | None = None,
    noise_path: Place | None = None,
) -> pd.DataFrame:
    """List a system's worst misses and false alarms, at the threshold of its EER in one condition.

    Args:
        out: The results folder.
        system: The name of one of its systems.
        noise: The condition, as in `trials`.
        snr: The same.
        channel: The same.
        duration: The same.
        seed: The same.
        against: Another system. Only the trials that it gets right are listed.
        top: The most misses to list, and the most false alarms.
        audio: A new folder, for each trial's test and enrolment as the systems heard them. The
            files are numbered as the rows are, from 1.
        store: For `audio`, the store to use. The default is that of the run.
        corpus: For `audio`, where the run's corpus is now, if it has moved.
        noise_path: For `audio`, where its noise is now, if that has moved.

    Returns:
        Rows as from `trials`, with the kind of `error`, and the `margin` by which the score is on
        the wrong side of the threshold. With `against`, `other_score` is that system's.
    """
    raw = RawScores.of(open_results(folder := folder_of(out), "scores"), seed)
    condition = raw.condition(noise=noise, snr=snr, channel=channel, duration=duration)
    found, cube = worst_of(raw, system, condition, top, against), open_results(folder)
    title = f"The worst errors of {system}" + f" that {against} gets right" * (against is not None)
    found.attrs["title"] = f"{title}; {described(cube, condition)}; {views.audio_of(cube)}"
    if audio is not None:
        from daskspk.api import listening  # the engine is slow to import

        listening.check_new(audio)
        places = {"store": store, "corpus": corpus, "noise": noise_path}
        heard = listening.audio_of_trials(folder, condition, found, seed, **places)
        Path(audio).mkdir(parents=True, exist_ok=True)
        for number, (error, sides) in enumerate(zip(found.error, heard, strict=True), 1):
            for side, content in sides.items():
                Path(audio, f"{number:02d}-{error.replace(' ', '-')}-{side}.wav").write_bytes(
                    content
                )
    return found


def breakdown(
    out: Place | xr.Dataset, by: str, *, bins: int | Sequence[float] | None = None
) -> xr.Dataset:
    """Work out the error rates again for each group of speakers, or of tests.

    Args:
        out: A results folder, or a cube from it. Select from the cube first to save time.
        by: "gender", "age", "duration", "estimated_snr", or any other column of the corpus. For one
            that describes speakers, a group's trials have it on both sides; otherwise, in the test.
            "test_NAME" or "model_NAME" looks at that side alone.
        bins: For numbers, how many bands of equal size, or the edges between them. By default, ages
            are cut at 18, 30, 45 and 60, and other columns with many values into three bands.

    Returns:
        The cube's error rates with one more dimension, named after `by`, and `miss_rate` and
        `false_alarm_rate` at one `threshold` for all groups. Each comes with its `_mean` over the
        noisy cells. Those with intervals have `_low`, `_high`, and the `_p_value` of a test that
        no two groups differ. Groups that are `too_small` to judge are left out of that test.
    """
    cube = selection_of(out, saved=True).cube
    return breakdown_of(cube, open_results(folder_of(out), "scores"), by, bins)


def snr_at(out: Place | xr.Dataset, **level: float) -> xr.Dataset:
    """Find the SNR at which each system reaches a given figure, in each noise.

    It is interpolated between the two tested SNRs on either side, and never extrapolated.

    Args:
        out: A results folder, or a cube as for `compare`.
        **level: One metric and its value, as in `eer=0.1` or `accuracy=0.9`.

    Returns:
        The `snr` in dB, with its 95% interval `snr_low` to `snr_high`. It is NaN where the figure
        is reached `outside` the tested SNRs, "below" or "above" them; an end that lies outside is
        infinite. `gain` is the decibels that a system buys over each `baseline`, with a paired
        interval `gain_low` to `gain_high`.
    """
    if len(level) != 1:
        raise DaskspkError("give one metric and its value, as in snr_at(out, eer=0.1)")
    chosen, ((metric, value),) = selection_of(out), level.items()
    return crossings_of(Figures(chosen.cube, metric, chosen.draws), float(value))


def open_set(
    out: Place | xr.Dataset,
    *,
    noise: str | None = None,
    snr: float | None = None,
    channel: str | None = None,
    duration: float | None = None,
    seed: int | None = None,
    gallery: Sequence[int] | None = None,
    false_alarm: Sequence[float] = RATES,
) -> xr.Dataset:
    """Measure identification where a test may be from nobody in the gallery, as the gallery grows.

    It needs a verification experiment in which every test meets every model.

    Args:
        out: A results folder, or a cube from it with the systems that you want.
        noise: The condition, as in `trials`.
        snr: The same.
        channel: The same.
        duration: The same.
        seed: The same.
        gallery: Numbers of enrolled speakers. The default is 1, 10, 100… and all but one.
        false_alarm: The shares of strangers' tests that may be taken for someone in the gallery.

    Returns:
        Along `system`, `gallery` and `false_alarm`, the share `miss` of enrolled speakers' tests
        that are rejected or taken for someone else, with its 95% interval `miss_low` to
        `miss_high`.
    """
    cube = selection_of(out, saved=True).cube
    raw = RawScores.of(open_results(folder_of(out), "scores"), seed)
    condition = raw.condition(noise=noise, snr=snr, channel=channel, duration=duration)
    found = open_set_of(cube, raw, condition, gallery, false_alarm)
    return found.assign_attrs(condition=described(cube, condition), audio=views.audio_of(cube))
