"""A quick part of the campaign in faults.py."""

import faults
import pytest


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    with faults.Campaign(tmp_path_factory.mktemp("campaign"), faults.SHORT) as whole:
        whole.undisturbed()
        yield whole


@pytest.mark.parametrize("name", ["kill-worker", "ctrl-c-starting"])
@pytest.mark.slow
def test_a_struck_run_ends_as_an_undisturbed_one(campaign, name):
    needed_a_rerun = campaign.strike(faults.FAULTS[name], seed=3)
    assert needed_a_rerun == (name == "ctrl-c-starting")
