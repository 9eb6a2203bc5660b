"""Signal quality, from the experiment file to the cube, the tables and the report."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr

import daskspk
from daskspk import report

MEASURE = """
from daskspk.extend import SignalMetric

class Error(SignalMetric):
    name, higher_is_better = "largest_error", False

    def __call__(self, processed, clean, rate):
        return abs(processed - clean).max()

def halve(waveform, rate):
    return waveform / 2
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory, voices, client):
    folder = tmp_path_factory.mktemp("quality")
    (folder / "measures.py").write_text(MEASURE)
    (folder / "e.toml").write_text(f"""
        task = "verification"
        systems = ["pitch", "filtered", "halved"]
        extensions = ["measures"]
        corpus.path = "{voices}"
        protocol = {{ speakers = 6, enrol = 3 }}
        noise = {{ test = "white", snr = [-10, 10], measure = "rms" }}
        metrics.signal = ["si_sdr", "stoi", "largest_error"]
        system.filtered = {{ base = "pitch", enhancer = "wiener" }}
        system.halved = {{ base = "pitch", enhancer = "measures:halve" }}
    """)
    daskspk.evaluate(folder / "e.toml", client, store=folder / "store", out=folder / "out")
    return folder / "out"


def test_the_cube_has_each_measure_with_and_without_enhancers(out):
    cube = xr.open_zarr(out / "results.zarr").load().sel(noise="white", snr=[-10, 10])
    # White noise is nearly orthogonal to the speech, so SI-SDR is the SNR.
    np.testing.assert_allclose(cube.si_sdr_unprocessed, [-10, 10], atol=0.3)
    for system in ("pitch", "halved"):
        np.testing.assert_allclose(cube.si_sdr.sel(system=system), cube.si_sdr_unprocessed, 1e-4)
    assert (cube.si_sdr_low.sel(system="filtered") > cube.si_sdr_unprocessed_high + 2).all()
    assert (cube.stoi_low < cube.stoi).all()
    assert (cube.stoi < cube.stoi_high).all()


def test_a_user_s_measure_is_the_mean_over_the_exported_audio(out, client):
    daskspk.export(out, "audio", "audio", client=client)
    clean, noisy = (sorted(Path("audio", name).glob("wav/*")) for name in ("clean", "white_10dB"))
    pairs = zip(map(soundfile.read, clean), map(soundfile.read, noisy), strict=True)
    expected = np.mean([abs(a - b).max() for (a, _), (b, _) in pairs])
    found = daskspk.open_cube(out).largest_error_unprocessed.sel(noise="white", snr=10)
    assert found == pytest.approx(expected, rel=1e-4)


def test_tables_comparisons_and_the_report_take_a_measure(out, cli):
    cube = daskspk.open_cube(out).sel(noise="white")
    text, low = cli("show", out, "--metric", "si_sdr", "--intervals"), cube.sel(snr=-10)
    assert "unprocessed" in text
    assert f"({low.si_sdr_unprocessed_low:.1f} to {low.si_sdr_unprocessed_high:.1f})" in text
    found = daskspk.compare(out, metric="si_sdr", baseline="pitch").isel(comparison=0)
    assert found.significant
    assert "Gain in SI-SDR (dB)" in (out / "report.html").read_text()

    points = report.plot_quality(cube, "stoi").axes[0].lines[0].get_xydata()
    own, plain = (cube.sel(system=name, snr=[-10, 10]) for name in ("filtered", "pitch"))
    expected = own.stoi - own.stoi_unprocessed, 100 * (own.eer - plain.eer)
    np.testing.assert_allclose(points.T, expected, atol=1e-9)
