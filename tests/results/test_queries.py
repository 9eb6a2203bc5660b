"""Breakdowns, trials, errors, thresholds and galleries of a real run, against plain pandas."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import daskspk
from daskspk import DaskspkError, metrics
from daskspk.corpus.synthetic import write_voices

NOISY = {"noise": "white", "snr": -10}


@pytest.fixture(scope="module")
def out(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("queries")
    write_voices(folder / "voices", 28, 6, 0.8)
    rows = [
        [file, file.parent.name, "fm"[number % 2], 15 + 2 * number, "ab"[take % 2]]
        for number, speaker in enumerate(sorted((folder / "voices").iterdir()))
        for take, file in enumerate(sorted(speaker.iterdir()))
    ]
    pd.DataFrame(rows, columns=["path", "speaker", "gender", "age", "mic"]).to_csv(
        folder / "all.csv", index=False
    )
    experiment = {
        "task": "verification",
        "systems": ["pitch", "exemplar"],
        "corpus": {"path": folder / "all.csv"},
        "protocol": {"speakers": 14, "enrol": 2, "order": "name", "development": 0.5},
        "noise": {"test": ["white"], "snr": [-40, -10, 0, 20]},
        "metrics": {"false_alarm": [0.1, 1e-6]},
    }
    daskspk.evaluate(experiment, client, store=folder / "store", out=folder / "out")
    return folder / "out"


def test_trials_are_a_tidy_table_of_the_cell(out):
    table, cube = daskspk.trials(out, "pitch", **NOISY), daskspk.open_cube(out).sel(system="pitch")
    assert list(table)[:4] == ["model", "test", "is_target", "score"]
    assert {
        "model_gender",
        "test_gender",
        "test_age",
        "test_duration",
        "test_estimated_snr",
    } <= set(table)
    assert (table.is_target == (table.model_speaker == table.test_speaker)).all()
    assert metrics.eer(table.score, table.is_target) == cube.eer.sel(NOISY)
    clean = daskspk.trials(out, "pitch")
    assert metrics.eer(clean.score, clean.is_target) == cube.eer.sel(noise="white", snr=np.inf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda out: daskspk.trials(out, "pich"), 'did you mean "pitch"'),
        (lambda out: daskspk.trials(out, "pitch", noise="white"), "give the snr too: -40.0, -10.0"),
        (lambda out: daskspk.trials(out, "pitch", snr=3), 'unknown tested snr "3"'),
        (lambda out: daskspk.trials(out, "pitch", seed=3), 'unknown seed "3"'),
        (lambda out: daskspk.breakdown(out, "sex"), 'unknown column "sex"'),
        (lambda out: daskspk.breakdown(out, "gender", bins=2), "does not hold numbers"),
        (lambda out: daskspk.snr_at(out, eer=10), "as a fraction"),
        (lambda out: daskspk.snr_at(out), "one metric and its value"),
        (lambda out: daskspk.open_set(out, gallery=[14]), "1 to 13 of these speakers"),
    ],
)
def test_a_wrong_question_gets_a_remedy(out, call, message):
    with pytest.raises(DaskspkError, match=message):
        call(out)


def test_a_speaker_s_group_takes_both_sides_and_a_test_s_takes_one(out):
    table = daskspk.trials(out, "pitch", **NOISY)
    found = daskspk.breakdown(out, "gender").sel(system="pitch", **NOISY)
    assert not found.too_small.any()
    own = table[(table.test_gender == "f") & (table.model_gender == "f")]
    women, threshold = found.sel(gender="f"), found.threshold.item()
    assert women.eer == pytest.approx(metrics.eer(own.score, own.is_target), abs=1e-6)
    assert women.min_dcf == pytest.approx(metrics.min_dcf(own.score, own.is_target), abs=1e-6)
    accepted = np.heaviside(own.score - threshold, 0.5)
    assert women.false_alarm_rate == pytest.approx(accepted[~own.is_target].mean())
    assert women.miss_rate == pytest.approx(1 - accepted[own.is_target].mean())
    assert women.eer_low < women.eer < women.eer_high
    assert 0 < found.eer_p_value <= 1

    by_mic = daskspk.breakdown(out, "mic").sel(system="pitch", mic="a")
    own = table[table.test_mic == "a"]
    assert by_mic.eer.sel(NOISY) == pytest.approx(metrics.eer(own.score, own.is_target), abs=1e-6)
    assert by_mic.eer_mean == pytest.approx(
        by_mic.eer.sel(snr=[-40, -10, 0, 20]).mean().item(), abs=1e-6
    )
    best = own.loc[own.groupby("test", observed=True).score.idxmax()]
    assert by_mic.accuracy.sel(NOISY) == pytest.approx(best.is_target.mean(), abs=0.05)


def test_numbers_are_cut_into_bands_and_small_groups_are_marked(out, cli):
    cell = daskspk.open_cube(out).sel(system="pitch", **NOISY)
    found = daskspk.breakdown(cell, "age")
    assert found.age.values.tolist() == ["under 18", "18 to 30", "30 to 45"]
    assert found.n_speakers.values.tolist() == [2, 6, 6]
    assert found.too_small.values.tolist() == [True, False, False]
    assert daskspk.breakdown(cell, "age", bins=[25]).n_speakers.values.tolist() == [5, 9]
    text = cli("show", out, "--by", "age", "--system", "pitch")
    assert "under 18 (2) †" in text
    assert "exemplar" not in text


def test_the_worst_errors_and_their_audio(out, cli, client):
    table = daskspk.trials(out, "pitch", **NOISY)
    worst = daskspk.worst_trials(out, "pitch", **NOISY, top=2, audio="heard")
    expected = [
        *table.score[table.is_target].nsmallest(2),
        *table.score[~table.is_target].nlargest(2),
    ]
    assert worst.score.tolist() == expected
    assert worst.error.tolist() == ["miss"] * 2 + ["false alarm"] * 2
    daskspk.export(daskspk.open_cube(out).sel(NOISY), "all", "audio", client=client)
    paths = dict(map(str.split, Path("all/white_-10dB/wav.scp").read_text().splitlines()))
    exact, written = (
        soundfile.read(p)[0] for p in (paths[worst.test[2]], "heard/03-false-alarm-test.wav")
    )
    assert np.corrcoef(exact, written)[0, 1] > 0.9999

    rescued = daskspk.worst_trials(out, "pitch", **NOISY, against="exemplar", top=1000)
    theirs = daskspk.trials(out, "exemplar", **NOISY)
    threshold = metrics.Roc.of(theirs.score, theirs.is_target).eer_threshold()
    assert len(rescued) > 0
    assert ((rescued.other_score > threshold) == rescued.is_target).all()
    assert f"{worst.score[0]:.3g}" in cli("errors", out, "pitch", "--snr", -10).split()


def test_thresholds_give_the_rates_of_the_raw_scores(out, cli):
    cube = daskspk.open_cube(out).sel(system="pitch")
    assert cube.threshold.sel(wanted=1e-6).isnull()  # too few development trials to set it
    own, table = cube.sel(wanted=0.1), daskspk.trials(out, "pitch", **NOISY)
    accepted = table.score > own.threshold.item()
    assert own.false_alarm_rate.sel(NOISY) == pytest.approx(accepted[~table.is_target].mean())
    assert own.miss_rate.sel(NOISY) == pytest.approx(1 - accepted[table.is_target].mean())
    clean = own.sel(noise="white", snr=np.inf)
    assert clean.false_alarm_rate_low < 0.1 < clean.false_alarm_rate_high
    assert "False alarms at the development threshold for 10% false alarms" in (
        text := cli("show", out)
    )
    assert "too few development trials for 0.0001%" in text


def test_snrs_and_galleries_in_the_terminal(out, cli):
    eer = daskspk.open_cube(out).eer.sel(system="pitch", noise="white")
    level = float(eer.sel(snr=-40) + eer.sel(snr=[-10, 0, 20]).max()) / 2
    assert -40 < daskspk.snr_at(out, eer=level).snr.sel(system="pitch", noise="white") < -10
    assert "gain over pitch" in cli("show", out, "--snr-at", level)
    never = daskspk.snr_at(out, eer=0.9).sel(noise="white")
    assert never.snr.isnull().all()
    assert (never.outside == "below").all()
    assert "13 enrolled" in cli("show", out, "--open-set", "--snr", 0)
    assert (daskspk.open_set(out, snr=0).miss.diff("gallery") >= 0).all()


def test_the_report_has_audio_only_when_asked(out, cli):
    page = (out / "report.html").read_text()
    for words in (
        "by gender",
        "open-set",
        "The worst errors",
        "in decibels",
        "At fixed thresholds",
    ):
        assert words in page
    assert "<audio" not in page
    cli("report", out, "--audio", "--to", "heard.html")
    assert Path("heard.html").read_text().count("data:audio/wav;base64,UklGR") == 12


@pytest.mark.parametrize(
    ("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")]
)
def test_a_figure_for_a_paper(out, suffix, start):
    daskspk.export(out, f"fig.{suffix}")
    assert (content := Path(f"fig.{suffix}").read_bytes()).startswith(start)
    assert b"/Type3" not in content


def test_the_latex_table_compiles(out, lacking):
    if not shutil.which("pdflatex"):
        lacking("needs pdflatex")
    cube = daskspk.open_cube(out)
    daskspk.export(cube, "table.tex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
