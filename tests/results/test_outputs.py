"""The report and the exports, under names that would be markup in each."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import sync_playwright

import daskspk
from daskspk import metrics, report
from daskspk.store.results import open_results

NAMES = ["<script>", "=1+1", "a_b%", "_$x^$ | <img src=x onerror=alert(1)>"]


@pytest.fixture(scope="module")
def out(tmp_path_factory, voices, client):
    folder = tmp_path_factory.mktemp("hostile")
    shutil.copytree(voices, folder / "voices")
    for i, name in enumerate(NAMES):
        (folder / f"voices/voice00{i}").rename(folder / "voices" / name)
    experiment = {
        "task": "identification",
        "systems": NAMES,
        "corpus": {"path": str(folder / "voices")},
        "noise": {"test": ["white", "pink"], "snr": [0, 10]},
        "system": {
            n: {"base": "gmm-ubm", "mfcc": {"cepstra": 1 + 19 * (i == 2)}}
            for i, n in enumerate(NAMES)
        },
    }
    daskspk.evaluate(experiment, client, store=folder / "store", out=folder / "out")
    return folder / "out"


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_the_report_in_a_browser(out, scheme, width):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("DASKSPK_REQUIRE_ALL") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        browser, asked = playwright.chromium.launch(executable_path=chromium), []
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
        page.on("request", lambda request: asked.append(request.url))
        page.goto((out / "report.html").as_uri())
        assert len(asked) == 1
        assert page.locator("script, img").count() == 0
        assert page.inner_text(".verdict").startswith(
            "Over the noisy cells, a_b% has the best accuracy"
        )
        assert page.locator(".win").count() > 0
        for name in NAMES:
            assert name in page.locator("tbody th").all_inner_texts()
            assert name in page.locator("svg text").all_text_contents()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        ink = page.evaluate("getComputedStyle(document.querySelector('svg text')).fill")
        assert (int(ink[4:].partition(",")[0]) > 128) == (scheme == "dark")


def test_tables_keep_names_as_text(out, cli):
    for name in ("t.csv", "t.tex", "t.md", "t.nc"):
        cli("export", out, name)
    cube, rows = open_results(out), list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [row["system"] for row in rows[::5]] == ["<script>", "'=1+1", *NAMES[2:]]
    assert float(rows[0]["eer_high"]) == cube.eer_high[0, 0, 0]
    assert r"a\_b\% & " in (latex := Path("t.tex").read_text())
    assert r"\textless{}script\textgreater{} & " in latex
    assert r"| \<script\> |" in Path("t.md").read_text()
    xr.testing.assert_equal(xr.load_dataset("t.nc"), cube)
    assert all(name in cli("show", out, "--intervals") for name in NAMES[:3])


def test_kaldi_scores_give_the_cube_s_eer(out):
    daskspk.export(out, "kaldi", "kaldi")
    trials, scores = (
        np.loadtxt(f"kaldi/pink_0dB/{name}", str) for name in ("trials", "a_b%25.scores")
    )
    np.testing.assert_array_equal(trials[:, :2], scores[:, :2])
    eer = metrics.eer(scores[:, 2].astype(np.float32), trials[:, 2] == "target")
    assert eer == open_results(out).eer.sel(system="a_b%", noise="pink", snr=0)
    with pytest.raises(daskspk.DaskspkError, match="not an empty folder"):
        daskspk.export(out, "kaldi", "kaldi")


def test_plots_hold_the_figures_and_save(out):
    cube = open_results(out)
    figure = report.plot_snr(cube, "eer")
    np.testing.assert_allclose(figure.axes[1].lines[2].get_ydata(), 100 * cube.eer[2, 1])
    for each in (figure, report.plot_det(cube, "white", 0), report.plot_heat_map(cube)):
        each.savefig("plot.pdf")
        assert Path("plot.pdf").read_bytes().startswith(b"%PDF")
