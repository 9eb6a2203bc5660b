"""Trial lists, enrolment lists and score files."""

import shutil
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import daskspk
from daskspk import DaskspkError
from daskspk.corpus.layouts import read_corpus
from daskspk.corpus.protocols.kaldi_names import trial_names
from daskspk.corpus.protocols.roles import limit_speakers, make_protocols
from daskspk.corpus.protocols.score_files import read_scores
from daskspk.report.tables import notes
from daskspk.settings import load
from daskspk.store.results import open_results

TRIALS = [(f"p{m}/r/0", f"p{s}/r/{u}", m == s) for m, s, u in product(range(3), range(3), (1, 2))]


def protocol(path="c", most=None, **rules):
    experiment = load(
        {"task": "verification", "systems": "gmm-ubm", "corpus": path, "protocol": rules},
        max_speakers=most,
    )
    return make_protocols(
        limit_speakers(read_corpus(experiment.corpus, experiment.protocol), experiment),
        experiment,
        0,
    )[0]


def labelled(found):
    return sorted(zip(*(column.tolist() for column in trial_names([found.trials])), strict=True))


@pytest.fixture
def corpus(put):
    for s, u in product(range(4), range(3)):
        put(f"c/p{s}/r/{u}.wav")


def word(is_target):
    return "target" if is_target else "nontarget"


@pytest.mark.parametrize("delimiter", " ,;\t")
def test_headers_in_any_order_with_further_columns(delimiter, corpus, put):
    for order in permutations(range(4)):
        rows = [
            ("Enrolment_file", "test_id", "is_target", "same_room"),
            *((m, t, str(int(y)), "1") for m, t, y in TRIALS),
        ]
        put("t", ["Trials of 2 May", *(delimiter.join(row[i] for i in order) for row in rows)])
        assert labelled(protocol(trials="t")) == sorted(TRIALS)


@pytest.mark.parametrize(
    ("above", "form"),
    [
        (["Test speaker list"], "{m} {t} {w}"),
        (["VoxCeleb test list", "# model and test follow the label"], "{y} {m}.wav {t}.wav"),
        (["# test model label"], "{t} {m} {w}"),
        (["test model target"], "{t}\t{m} {y}"),
        (["utt1 utt2 label"], "{m} {t} {y}.0"),
        (["speaker,wav_2,wav_1,label"], "p0,{t},{m},{y}"),
        ([",a,b,label"], "{i},{m},{t},{y}"),
        ([], "{m} {t} {w} female 0 test"),
        ([], "{flat} ./{t}.flac {w}"),
        ([], ",,{m},{t},{w},,"),
    ],
)
def test_other_forms_of_a_trial_list(above, form, corpus, put):
    put(
        "t",
        above
        + [
            form.format(i=i, m=m, t=t, y=int(y), w=word(y), flat=m.replace("/", "--"))
            for i, (m, t, y) in enumerate(TRIALS)
        ],
    )
    assert labelled(protocol(trials="t")) == sorted(TRIALS)


@pytest.mark.parametrize(
    ("lines", "first"),
    [
        ([f"{m} {t}" for m, t, _ in TRIALS], 1),
        ([f"{m} {t} maybe" for m, t, _ in TRIALS], 1),
        (["ann bob"] * 15, 1),
        (["Title", "p0/r/0 p0/r/1", "p0/r/0 p0/r/2 target"], 2),
        (["model test label", "what is this", "p0/r/0 p0/r/2 target"], 2),
        (["p0/r/0 p0/r/1 target"] * 2 + ["p0/r/0 p0/r/2 target p0/r/0 p1/r/2 nontarget"], 3),
    ],
)
def test_errors_name_the_first_bad_line(lines, first, corpus, put):
    with pytest.raises(DaskspkError, match=rf"^[^\n]*\n  line {first}:"):
        protocol(trials=put("t", lines))


@pytest.mark.parametrize(
    "lines",
    [
        ["m0 p0/r/0 p0/r/1", "#1 p1/r/0"],
        ["My models", "m0\tp0/r/0 p0/r/1", "#1\tp1/r/0"],
        ["m0 p0/r/0,p0/r/1", "#1 p1/r/0"],
        ["segmentid,gender,modelid", "p0/r/0,f,m0", "p0/r/1,f,m0", "p1/r/0,m,#1"],
        ["model utterances", "m0 p0/r/0 p0/r/1", "#1 p1/r/0"],
    ],
)
def test_forms_of_an_enrolment_list(lines, corpus, put):
    models = protocol(enrolment=put("e", lines)).trials.models
    assert {m.id: [u.id for u in m.utterances] for m in models} == {
        "m0": ["p0/r/0", "p0/r/1"],
        "#1": ["p1/r/0"],
    }
    with pytest.raises(DaskspkError, match="line 1"):
        protocol(enrolment=put("e", ["m0 p0/r/9", "m1 p1/r/0"]))


@pytest.mark.parametrize(
    "form", ["{m}\t{t}.sph\t{side}\t{w}\tfemale", "{m},{t},{SIDE},{w}", "{m} {t}:{side} {w}"]
)
def test_a_nist_key_picks_the_sides_of_calls(form, put):
    for name in ("enrollment/e1", "enrollment/e2", "test/call", "test/solo", "unlabeled/other"):
        put(f"sre/data/{name}.sph")
    put("enrol", ["modelid\tsegmentid\tside", "1001\te1.sph\ta", "1002\te2.sph\tb"])
    truth = {("call", "a"): "1001", ("call", "b"): "1002", ("solo", "a"): "nobody"}
    rows = [
        form.format(m=m, t=t, side=s, SIDE=s.upper(), w=word(who == m))
        for (t, s), who in truth.items()
        for m in ("1001", "1002")
    ]
    put("key", ["modelid\tsegmentid\tside\ttargettype\tgender"] * ("\t" in form) + rows)
    found = protocol("sre", trials="key", enrolment="enrol")
    assert [(m.id, m.utterances[0].origin.channel) for m in found.trials.models] == [
        ("1001", 0),
        ("1002", 1),
    ]
    assert [
        (m.id, Path(t.origin.path).stem, t.origin.channel) for m, t in found.trials.targets()
    ] == [("1001", "call", 0), ("1002", "call", 1)]
    assert (len(found.trials), found.background) == (6, ())


@pytest.mark.parametrize("seed", range(12))
def test_the_labels_are_the_truth_whatever_they_are(seed, put):
    """Five people have two models each. A test holds none or one of them, or from seed 6 two."""
    random = np.random.default_rng(seed)
    heard = [
        {t % 6} | set(random.choice(6, int(seed >= 6 and t >= 24)).tolist()) for t in range(30)
    ]
    trials = [
        (f"m{m}", f"t{t:02}", m % 5 in heard[t])
        for m in range(10)
        for t in range(30)
        if seed % 2 or t < 6 or random.random() < 0.7
    ]
    for name in {name for trial in trials for name in trial[:2]} | {"unlisted"}:
        put(f"c/{name}.flac")
    put("t", [f"{m} {t} {'tgt' if y else 'imp'}" for m, t, y in trials])
    found = protocol(trials="t")
    assert labelled(found) == sorted(trials)
    speakers = [model.speaker for model in found.trials.models]
    assert (speakers[:5], len(set(speakers)), found.background) == (speakers[5:], 5, ())
    assert set(labelled(protocol(trials="t", most=7))) <= set(trials)


def test_a_trial_has_one_label(put):
    put("c/a.wav"), put("c/b.wav")
    with pytest.raises(DaskspkError, match=r"(?s)another label.*line 2"):
        protocol(trials=put("t", ["a b target", "a b nontarget"]))


def test_a_run_without_speakers_gives_the_figures_of_one_with_them(
    voices, experiment, evaluate, put, client
):
    folders = sorted(voices.iterdir())
    for i, folder in enumerate(folders):
        shutil.copytree(folder, f"{'named' if i < 4 else 'rest'}/{folder.name}")
    names = {(f.name, u): f"{f.name}/take00{u}" for f in folders[:4] for u in range(3)}
    put("eval/wav.scp", [f"{name} ../named/{name}.flac" for name in names.values()])
    trials = [
        (names[m, 0], test, m == s)
        for (s, u), test in names.items()
        if u
        for m, v in names
        if not v
    ]
    experiment |= {
        "task": "verification",
        "noise": {},
        "protocol": {"trials": put("t", [f"{m} {t} {word(y)}" for m, t, y in trials])},
    }
    named = evaluate(experiment | {"corpus": {"path": "named", "background": "rest"}})
    experiment["corpus"] = {"path": "eval", "background": "rest"}
    nameless = evaluate(experiment)
    xr.testing.assert_equal(
        *(cube[["eer", "min_dcf", "n_speakers", "n_target"]] for cube in (named, nameless))
    )
    assert "intervals resample" in " ".join(notes(nameless))
    assert "intervals resample 4 groups" in str(daskspk.check(experiment, client, store="store"))
    # One test now has a second speaker in it.
    put("t", [f"{m} {t} {word(y or i == 1)}" for i, (m, t, y) in enumerate(trials)])
    assert evaluate(experiment, out="out").n_target == named.n_target + 1
    assert open_results("out", "scores").is_target.sum() == named.n_target + 1


SCORED = pd.MultiIndex.from_tuples([trial[:2] for trial in TRIALS])
SCORES = np.float32(np.arange(len(TRIALS)) / 4 - 2)


def scores_from(put, form, above=()):
    lines = [
        form.format(m=m, t=t, y=int(y), w=word(y), s=s, comma=str(s).replace(".", ","))
        for (m, t, y), s in zip(TRIALS, SCORES, strict=True)
    ]
    return read_scores(
        put("scores", [*above, *lines[::-1]]), SCORED, np.array([y for *_, y in TRIALS])
    )


@pytest.mark.parametrize(
    ("form", "above"),
    [
        ("{m} {t} {s}", []),  # Kaldi
        ("{m} {t} {y} {s:f}", []),  # SpeechBrain
        ("{m} {t} {s} {w}", []),  # WeSpeaker
        ("{m} {t} {s} {w} 21.5 20.1 0.1 0.2", []),  # and after its normalisation
        ("{s} {m}.wav {t}.wav", []),  # VoxCeleb's trainer
        ("{m}\t{t}\ta\t{s}", ["modelid\tsegmentid\tside\tLLR"]),
        ("{t} {m} {s}", []),
        ("{m} {t} {comma}", ["My scores"]),
        ("7;{comma};{t};{m};0,5", ["Run 3;;", ";Score;Test;Model;Quality"]),
    ],
)
def test_score_files(form, above, put):
    np.testing.assert_array_equal(scores_from(put, form, above), SCORES)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("{m} {t} {w}", "mend:\n  line 1 is not"),
        ("{y} {m} {t}", "mend:\n  line 1 is not"),
        ("{m} {t} 3.5 {s}", "several columns"),
        ("{m},{t},0,{s}", "not the trial's"),
        ("{m} {t} nan", "not finite"),
    ],
)
def test_score_files_that_could_be_misread(form, message, put):
    with pytest.raises(DaskspkError, match=message):
        scores_from(put, form)


def test_scores_for_the_sides_of_calls(put):
    trials = pd.MultiIndex.from_tuples(
        [("1001", "test/call%230"), ("1001", "test/call%231"), ("1001", "test/solo")]
    )
    rows = [
        "1001\tcall.sph\tb\t2",
        "1001\tsolo.sph\tb\t9",
        "1001\tsolo.sph\ta\t3",
        "1001\tcall.sph\ta\t1",
    ]
    assert read_scores(
        put("s", ["modelid\tsegmentid\tside\tLLR", *rows]), trials, np.ones(3, bool)
    ).tolist() == [1, 2, 3]
