import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import daskspk
from daskspk.cli import main
from daskspk.corpus.synthetic import write_voices
from daskspk.engine.dask.profiles import Profile
from daskspk.engine.progress import Progress
from daskspk.report import plots

ROOT = Path(__file__).parent.parent
# Whatever goes wrong, no process of the tests may go looking for a cloud's credentials.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
# A background job ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _lacking(what):
    pytest.fail(what) if os.environ.get("DASKSPK_REQUIRE_ALL") else pytest.skip(what)


def pytest_runtest_setup(item):
    if item.get_closest_marker("speech") and not (ROOT / "data/an4").is_dir():
        _lacking("needs real audio: daskspk fetch an4 mini-librispeech noise")


@pytest.fixture(scope="session")
def lacking():
    """Skips a test for want of something, or fails it in CI."""
    return _lacking


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    """Default stores and results must not land in the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _plots_unrendered(request, monkeypatch):
    """Every report builds its plots, but rendering them takes longer than most runs here."""
    if not request.node.get_closest_marker("rendered"):
        monkeypatch.setattr(plots, "svg", lambda figure: "")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def client():
    """One worker, since each one imports libraries and starts plug-ins for itself."""
    with Profile(workers=1).start() as connected:
        yield connected


@pytest.fixture(scope="session")
def two_workers():
    with Profile(workers=2).start() as connected:
        yield connected


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """Ten synthetic speakers with six utterances each. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("corpus") / "voices"
    write_voices(folder, speakers=10, utterances=6, duration=1.5)
    return folder


@pytest.fixture
def own_voices(voices, tmp_path):
    return Path(shutil.copytree(voices, tmp_path / "voices"))


@pytest.fixture
def experiment(voices):
    return {
        "task": "identification",
        "systems": ["gmm-ubm"],
        "corpus": {"path": str(voices)},
        "protocol": {"test": 2},
        "noise": {"test": ["white"], "snr": [10]},
        "params": {
            "ubm": {"iterations": 2},
            "ivector": {"iterations": 2},
            "background_dictionary": {"iterations": 2},
        },
    }


@pytest.fixture
def evaluate(client, tmp_path):
    """`daskspk.evaluate` on the shared workers. `evaluate.computed` counts the last call's tasks."""

    def call(config, client=client, **options):
        progress = Progress()
        cube = daskspk.evaluate(
            config, client, progress=progress, **{"store": tmp_path / "store"} | options
        )
        call.computed = progress.computed
        return cube

    return call


@pytest.fixture
def cli():
    def call(*arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return call


@pytest.fixture
def write_audio():
    def write(path, samples, rate=8000, **options):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, rate, **options)
        return Path(path)

    return write
