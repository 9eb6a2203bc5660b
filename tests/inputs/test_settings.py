import json
import re
from pathlib import Path

import pytest

from daskspk import DaskspkError
from daskspk.engine.preparation import Request
from daskspk.settings import load
from daskspk.systems.catalogue import resolve
from daskspk.systems.recipes import RECIPES

GOOD = 'task = "verification"\nsystems = ["gmm-ubm", "rpca-tvs"]\n{top}\n[corpus]\npath = "café x"\n{rest}\n'


def systems(top="", rest=""):
    Path("e.toml").write_text(GOOD.format(top=top, rest=rest), "utf-8")
    return resolve(load("e.toml"))


@pytest.mark.parametrize(
    ("top", "rest", "message"),
    [
        ("sead = 1", "", 'did you mean "seed"'),
        ("", "[protocol]\nenroll = 3", 'did you mean "protocol.enrol"'),
        ("", "[Noise]\ntest = 'white'\nsnr = 1", 'did you mean "noise"'),
        ("", "seed = 3", "above the first table"),
        ("", "[params]\nubm.component = 8", 'did you mean "ubm.components"'),
        ("", "[params]\nrcpa.penalty = 1", 'did you mean "rpca.penalty"'),
        ("", "[params]\nubm.components = true", "should be a number"),
        ("", "[params]\nubm.components = [8, 0]", "ubm.components = 0"),
        ("", "[params]\nubm.components = []", "empty list"),
        ("", "[params]\nubm = 8", "should be a table"),
        ("", "[params]\nmfcc.cepstra = 99", "cannot exceed mfcc.bands"),
        ("", "[system.mine]\nbase = 'rpca_tvs'", 'did you mean "rpca-tvs"'),
        ("", "[system.mine]\nubm.components = 8", "needs a base"),
        ("", "[system.gmm-ubm]\nrpca.penalty = 1", "would do nothing"),
        ("", "[system.a]\nbase = 'b'\n[system.b]\nbase = 'a'", "circle"),
        ("", "[noise]\ntest = ['white']", "both test and snr"),
        ("", "[noise]\ntest = ['white']\nsnr = [nan]", "noise.snr"),
        ("", "[protocol]\nenrol = 'all'", 'or "each"'),
        ("", '[noise]\npath = "C:\\Users\\me"', "forward slashes"),
        ("seed = “1”", "", "line 3"),
    ],
)
def test_a_slip_is_named_with_its_file_and_remedy(top, rest, message):
    with pytest.raises(DaskspkError, match=re.escape(message)) as error:
        systems(top, rest)
    assert "e.toml" in str(error.value)


def test_all_slips_are_named_at_once():
    with pytest.raises(DaskspkError, match=r"(?s)sample_rate.*protocol\.tests"):
        systems("sample_rate = 3", "[protocol]\ntests = 3")


def test_a_file_from_windows_reads_the_same_and_paths_start_at_its_folder(tmp_path):
    (file := tmp_path / "deep/e.toml").parent.mkdir()
    file.write_text(GOOD.format(top="", rest=""), "utf-8-sig", newline="\r\n")
    assert load(file).corpus.path == str(tmp_path / "deep/café x")
    assert load(file, corpus="here").corpus.path == str(tmp_path / "here")
    file.write_text(GOOD, "utf-16")
    with pytest.raises(DaskspkError, match="UTF-8"):
        load(file)


def test_nearer_settings_win():
    rest = "[params]\nubm.components = 8\n[system.rpca-tvs]\nubm.components = 16"
    gmm, rpca = systems('preset = "paper"', rest)
    assert (
        gmm.back_end.ubm.components,
        rpca.back_end.ubm.components,
        rpca.back_end.ivector.rank,
    ) == (
        8,
        16,
        400,
    )
    assert gmm.departures() == {"ubm.components": 8}


def test_a_sweep_multiplies_only_the_systems_that_have_the_stage():
    found = systems(rest="[params]\nrpca.penalty = [0.01, 0.02]\nivector.rank = [10, 20]")
    assert [len(system.swept) for system in found] == [0, 2, 2, 2, 2]


def test_the_sparse_systems_differ_only_in_the_noise_dictionary():
    experiment = load({"task": "verification", "systems": ["sparse-a", "sparse-b"], "corpus": "."})
    a, b = (system.settings() for system in resolve(experiment))
    assert {key for key in a if a[key] != b[key]} == {"noise_dictionary.atoms"}


@pytest.mark.parametrize("name", RECIPES)
def test_what_systems_prints_is_a_valid_table_that_changes_nothing(name, cli):
    Path("e.toml").write_text(GOOD.format(top="", rest=""))
    before = resolve(load("e.toml", systems=[name]))
    Path("e.toml").write_text(GOOD.format(top="", rest=cli("systems", name)))
    assert resolve(load("e.toml", systems=[name])) == before


def test_a_grid_past_the_limit_is_refused_before_the_corpus_is_opened():
    noise = {"test": [f"n{i}" for i in range(1000)], "snr": [i / 10 for i in range(1000)]}
    with pytest.raises(DaskspkError, match="cells"):
        Request.of(
            load({"task": "verification", "systems": "gmm-ubm", "corpus": "none", "noise": noise})
        )
    with pytest.raises(DaskspkError, match="swept"):
        systems(
            rest="[params]\n"
            + "".join(
                f"{k} = {json.dumps(list(range(1, 99)))}\n" for k in ("map.top", "ubm.iterations")
            )
        )
