import shutil
from pathlib import Path

import numpy as np
import pytest

import daskspk
from daskspk.corpus.synthetic import write_voices
from daskspk.store.results import open_results


@pytest.fixture(scope="session")
def replay(voices):
    """Enrols and scores as a run on `voices` did. Returns the scores, and the run's clean ones."""

    def call(recogniser, raw, every=1):
        tests = raw.test_id.values[np.unique(raw.trial_test)]
        speakers = raw.model_speaker.values[np.unique(raw.trial_model)]
        for speaker in speakers:
            files = sorted((voices / speaker).iterdir())
            recogniser.enrol(speaker, [f for f in files if f"{speaker}/{f.stem}" not in tests])
        rankings = [recogniser.identify(voices / f"{test}.flac").ranking for test in tests[::every]]
        found = [[v.score for v in sorted(own, key=lambda v: v.speaker)] for own in rankings]
        return np.array(found), raw.score[0].values.reshape(len(tests), -1)[::every]

    return call


@pytest.fixture(scope="session")
def raw():
    return lambda out, system: open_results(out, "scores").sel(system=system).load()


@pytest.fixture(scope="session")
def project(tmp_path_factory, voices, client):
    """Results `out` of exemplar, and the file `saved.daskspk` from them."""
    folder = tmp_path_factory.mktemp("saved")
    write_voices(folder / "others", 8, 3, 1.5, seed=1)
    config = {
        "task": "verification",
        "systems": ["exemplar"],
        "corpus": {"path": voices, "background": {"path": folder / "others", "prefix": "other-"}},
        "protocol": {"enrol": 3},
        "noise": {"test": ["white"], "snr": [30]},
    }
    daskspk.evaluate(config, client, out=folder / "out", store=folder / "store")
    daskspk.save(folder / "out", "exemplar", folder / "saved.daskspk", client=client)
    return folder


@pytest.fixture
def file(project):
    return Path(shutil.copy(project / "saved.daskspk", "my #1?.daskspk"))


@pytest.fixture
def takes(voices):
    return {own.name[-1]: sorted(own.iterdir()) for own in voices.iterdir()}
