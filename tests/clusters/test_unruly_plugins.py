"""Whatever a plug-in does to its process, its system fails alone, and nothing hangs."""

import re
import shutil
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest
import services
import soundfile

import daskspk
from daskspk.api import SystemFailedWarning
from daskspk.api.progress import Bars
from daskspk.engine.dask.profiles import Profile


@pytest.fixture(autouse=True)
def _module(_elsewhere):
    shutil.copy(Path(__file__).with_name("unruly.py"), ".")


@pytest.fixture(scope="module")
def small():
    with Profile(workers=2, arguments={"memory_limit": "1GB"}).start() as client:
        yield client


def harms():
    """The process, and the length of the waveform, each time that a plug-in went wrong."""
    return [tuple(map(int, line.split())) for line in Path("harms").read_text().splitlines()]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("crashes", r"crashed \(Segmentation fault\)"),
        ("exits", "ended its process with status 3"),
        ("is_killed", "was killed, most likely for lack of memory"),
        ("leaks", "took .* of memory"),
        ("hoards", "took .* of memory"),
    ],
)
def test_it_fails_alone_with_the_cause_and_no_worker_dies(name, cause, experiment, small):
    experiment["noise"]["snr"] = list(range(5))
    experiment["system"] = {
        "bad": {"embedder": {"call": f"unruly:{name}", "args": {"after": 3}}},
        "good": {"embedder": "unruly:sound"},
    }
    workers = set(small.nthreads())
    with pytest.warns(SystemFailedWarning):
        cube = daskspk.evaluate(experiment, small, systems=["bad", "good", "gmm-ubm"])
    assert re.fullmatch(
        rf"embed of voice\d+/take\d+: unruly:{name} {cause}.*", cube.failure[0].item()
    )
    assert cube.eer[1:].notnull().all()
    assert set(small.nthreads()) == workers


def test_a_crash_names_the_very_utterance_and_is_not_repeated_for_every_batch(
    experiment, own_voices, small
):
    for extra, file in enumerate(sorted(own_voices.glob("*/*.flac"))):  # so that lengths differ
        samples, rate = soundfile.read(file)
        soundfile.write(file, samples[: 8000 + extra], rate)
    experiment["corpus"]["path"] = str(own_voices)
    experiment["noise"]["snr"] = list(range(20))
    experiment["system"] = {"bad": {"embedder": {"call": "unruly:crashes", "args": {"after": 3}}}}
    with pytest.raises(daskspk.DaskspkError, match="every system failed") as caught:
        daskspk.evaluate(experiment, small, systems=["bad"])
    named = re.search(r"embed of (\S+):", str(caught.value))[1]
    assert soundfile.info(own_voices / f"{named}.flac").frames in [length for _, length in harms()]
    assert len(harms()) < 10


def test_one_that_never_returns_is_named_and_is_stopped_with_the_run(
    experiment, small, cli, capsys
):
    experiment["system"] = {"slow": {"embedder": "unruly:never_returns"}}
    named, said = r"unruly:never_returns has spent \d+ s on voice\d+/take\d+", []

    def look_then_interrupt():
        try:
            services.wait_for(lambda: Path("harms").exists())
            services.wait_for(lambda: "take" in "".join(daskspk.status("out").waiting), 30)
        finally:
            said.append(Path("out/status.json").read_text())
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    looking = threading.Thread(target=look_then_interrupt)
    looking.start()
    with pytest.raises(KeyboardInterrupt), Bars() as bars:
        daskspk.evaluate(experiment, small, systems=["slow"], out="out", progress=bars)
    looking.join()
    assert re.search(named, capsys.readouterr().err)
    Path("out/status.json").write_text(said[0])
    assert re.search(named, cli("status", "out"))
    services.wait_for(lambda: not any(psutil.pid_exists(pid) for pid, _ in harms()), 30)


def test_its_process_ends_with_a_worker_that_is_killed(experiment):
    experiment["system"] = {"slow": {"embedder": "unruly:never_returns"}}
    script = f"import daskspk; daskspk.evaluate({experiment}, systems=['slow'], workers=1)"
    with services.running([sys.executable, "-c", script], "log"):
        services.wait_for(lambda: Path("harms").exists() and harms())
        process = psutil.Process(harms()[0][0])
    services.wait_for(lambda: services.is_gone(process), 10)
