"""Ctrl-C where Python itself would drop it. faults.py strikes at other moments."""

import signal
import subprocess
import sys

import pytest

import daskspk
from daskspk.report import page


class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def test_ctrl_c_in_a_finaliser_while_results_are_written(experiment, evaluate, monkeypatch):
    monkeypatch.setattr(
        "daskspk.api.runs.write_report", lambda out: (Finalised(), page.write_report(out))[1]
    )
    with pytest.raises(KeyboardInterrupt):
        evaluate(experiment, out="out")
    assert daskspk.status("out").state == "interrupted"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert evaluate(experiment).eer.notnull().all()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_python_exits(name):
    script = (
        f"import atexit, signal; atexit.register(signal.raise_signal, signal.{name}); "
        "from daskspk.__main__ import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "status", "--help"], capture_output=True)
    assert (done.returncode, done.stderr) == (-getattr(signal, name), b"")


def test_naming_slurm_does_not_make_ctrl_c_a_success():
    code = (
        "import signal; from daskspk.engine.dask.profiles import Profile\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "Profile.read({'class': 'dask_jobqueue.SLURMCluster', 'workers': 1}, '')\n"
        "signal.raise_signal(signal.SIGINT)"
    )
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.split()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
