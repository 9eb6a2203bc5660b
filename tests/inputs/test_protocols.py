import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from daskspk import DaskspkError
from daskspk.audio.decoding import Origin
from daskspk.corpus.manifest import Utterance
from daskspk.corpus.protocols.development import development_protocols
from daskspk.corpus.protocols.roles import limit_speakers, make_protocols
from daskspk.settings import load


def manifest(speakers=8, each=9, recordings=1, corpus=0):
    return [
        Utterance(
            f"{'sb'[corpus]}{s}/u{u}", f"{'sb'[corpus]}{s}", Origin(f"/c/s{s}/u{u}.wav"),
            f"s{s}/r{u % recordings}", "fm"[s % 2], "test" if s < 3 else "train", corpus,
        )
        for s in range(speakers)
        for u in range(each)
    ]  # fmt: skip


def settings(task="verification", **rules):
    return load({"task": task, "systems": "gmm-ubm", "corpus": ".", "protocol": rules})


def protocol(utterances, task="verification", seed=0, **rules):
    return make_protocols(utterances, settings(task, **rules), seed)[0]


def enrolled(found):
    return [u for model in found.trials.models for u in model.utterances]


def named(trials):
    return {
        (trials.models[m].id, trials.tests[t].id)
        for t, m in zip(trials.pairs.tests, trials.pairs.models, strict=True)
    }


@pytest.mark.parametrize("seed", range(20))
def test_roles_are_disjoint_seeded_and_blind_to_list_order(seed):
    random = np.random.default_rng(seed)
    utterances = manifest(recordings=random.integers(2, 5)) + manifest(3, corpus=1)
    rules = {"speakers": 4, "development": 0.3} | random.choice(
        [{}, {"enrol": 3}, {"test": 2}, {"enrol": 2, "test": 1}]
    )
    found = protocol(utterances, seed=seed, **rules)
    assert (
        found
        == protocol(utterances[::-1], seed=seed, **rules)
        != protocol(utterances, seed=seed + 1, **rules)
    )
    roles = [
        {u.speaker for u in role}
        for role in (found.background, found.development, found.trials.tests)
    ]
    assert [len(role) for role in roles] == [6, 1, 4]
    assert len(set.union(*roles)) == 11
    assert not {u.recording for u in enrolled(found)} & {u.recording for u in found.trials.tests}
    assert len(enrolled(found)) == 4 * rules.get("enrol", len(enrolled(found)) / 4)
    assert len(found.trials.tests) == 4 * rules.get("test", len(found.trials.tests) / 4)


def test_identification_trains_on_enrolment_alone():
    found = protocol(manifest(), "identification", test=3, development=0.3)
    assert set(found.background) == set(enrolled(found))
    assert [len(role) for role in (found.background, found.development, found.trials.tests)] == [
        32,
        16,
        24,
    ]
    assert len({*found.background, *found.development, *found.trials.tests}) == 72


def test_the_papers_splits():
    by_name = protocol(manifest(recordings=2), "identification", enrol=2, test=2, order="name")
    assert [u.id for u in (*enrolled(by_name)[:2], *by_name.trials.tests[:2])] == [
        "s0/u0",
        "s0/u1",
        "s0/u2",
        "s0/u3",
    ]
    own = protocol(manifest(), split="TEST", enrol="each")
    assert {u.split for u in own.background} == {"train"}
    assert len(own.trials) == 27 * 26
    assert all(model != test for model, test in named(own.trials))


def test_folds_evaluate_everyone_once_and_genders_can_be_kept_apart():
    folds = make_protocols(manifest(), settings(folds=2, enrol=8), 0)
    assert sorted(m.id for fold in folds for m in fold.trials.models) == [f"s{i}" for i in range(8)]
    assert {u.speaker for u in folds[0].background} == {m.id for m in folds[1].trials.models}
    pairs = named(protocol(manifest(), speakers=8, enrol=8, same_gender=True).trials)
    assert len(pairs) == 32
    assert all(int(model[1]) % 2 == int(test[1]) % 2 for model, test in pairs)


def test_max_speakers_caps_every_role():
    experiment = load(
        {
            "task": "verification",
            "systems": "gmm-ubm",
            "corpus": {"path": ".", "background": "b"},
            "protocol": {"speakers": 20},
        },
        max_speakers=3,
    )
    found = make_protocols(
        limit_speakers(manifest(30) + manifest(30, corpus=1), experiment), experiment, 0
    )[0]
    assert (len(found.trials.models), len({u.speaker for u in found.background})) == (3, 6)


def test_short_speakers_and_leaks_are_named():
    with pytest.raises(DaskspkError, match=r"s7 \(2\)"):
        protocol(manifest()[:-7], "identification", test=3)
    twin = Utterance("other", "s1", Origin("/b.wav"), corpus=1)
    with pytest.raises(DaskspkError, match=r"(?s)background corpus.*s1"):
        protocol([*manifest(), twin], speakers=8)


@pytest.mark.parametrize(
    "text",
    [
        "s0/u0 s0/u1 target\ns0/u0 s1/u1 nontarget\ns1/u0 s1/u1 target\n",
        "1 s0/u0.wav s0/u1.wav\n0 s0/u0.wav s1/u1.wav\n1 s1/u0.wav s1/u1.wav\n1 s1/u0.wav s1/u0.wav",
        '\ufeffMy trials;;\r\nEnrol;Test;Label\r\ns0/u0;s0/u1;Target\r\n;;\r\ns0\\u0; s1/u1;NONTARGET\r\n"s1/u0";s1/u1;target\r\n',
        "s1/u0\ts1/u1\ttarget\n\ns0/u0\ts1/u1\tnontarget\ns0/u0\ts0/u1\ttarget\ns0/u0\ts0/u1\ttarget\n",
    ],
)
def test_trial_lists_as_people_save_them(text):
    Path("trials").write_bytes(text.encode())
    found = protocol(manifest(), trials="trials")
    assert named(found.trials) == {("s0/u0", "s0/u1"), ("s0/u0", "s1/u1"), ("s1/u0", "s1/u1")}
    assert len({u.speaker for u in found.background}) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s0/u0 s0/u99 target\nghost s0/u1 nontarget", r"(?s)line 1: s0/u99.*line 2: ghost"),
        ("s0/u0 s1/u1 target", "contradict"),
        ("s0/u0 s0/u1 targte\ns0/u0 s1/u1 nontarget", "line 1"),
        ("s0/u0 s0/u1 target\ns0/u0 s1/u1", "line 2"),
        ("", "no trials"),
    ],
)
def test_a_bad_trial_list_names_its_lines(text, message):
    Path("trials").write_text(text)
    with pytest.raises(DaskspkError, match=message):
        protocol(manifest(), trials="trials")


def test_enrolment_lists_and_ids_that_run_together():
    speakers = {"a1": "a", "23": "a", "a12": "b", "3": "c", "x": "a"}
    utterances = [
        Utterance(name, speaker, Origin(f"/{name}")) for name, speaker in speakers.items()
    ]
    Path("trials").write_text("a1 23 target\na12 3 nontarget")
    assert named(protocol(utterances, trials="trials").trials) == {("a1", "23"), ("a12", "3")}
    Path("enrol").write_text("model utterance\nm a1\nm x\nn a12\n")
    found = protocol(utterances, enrolment="enrol").trials
    assert [(m.id, len(m.utterances)) for m in found.models] == [("m", 2), ("n", 1)]
    assert [u.id for u in found.tests] == ["23"]


def test_a_sparse_list_never_forms_the_full_matrix(random):
    utterances = manifest(2000, 10)
    pairs = [
        (utterances[a], utterances[b])
        for a, b in random.integers(20_000, size=(40_000, 2))
        if a != b
    ]
    Path("trials").write_text(
        "\n".join(f"{int(a.speaker == b.speaker)} {a.id} {b.id}" for a, b in pairs)
    )
    tracemalloc.start()
    trials = protocol(utterances, trials="trials").trials
    targets, peak = sum(1 for _ in trials.targets()), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(trials), targets) == (
        len(set(pairs)),
        sum(a.speaker == b.speaker for a, b in set(pairs)),
    )
    assert peak < len(trials.models) * len(trials.tests) / 5


@pytest.mark.parametrize("development", [0, 0.7])
def test_development_trials_cross_recordings_when_the_real_ones_do(development):
    utterances = manifest(24, recordings=3) + manifest(60, recordings=1)[24 * 9 :]
    real = protocol(
        utterances, speakers=4, enrol=3, recordings="different", development=development
    )
    folds = development_protocols(real, settings(), 0)
    assert sum(len(fold.trials.models) for fold in folds) >= 10
    for fold in folds:
        assert not {u.recording for u in enrolled(fold)} & {u.recording for u in fold.trials.tests}
        assert not {u.speaker for u in fold.background} & {u.speaker for u in fold.trials.tests}


def test_every_speaker_of_a_small_background_gives_development_trials():
    real = protocol(manifest(12), speakers=4)
    folds = development_protocols(real, settings(), 0)
    speakers = sorted(model.speaker for fold in folds for model in fold.trials.models)
    assert speakers == sorted({u.speaker for u in real.background})


@pytest.mark.parametrize("task", ["identification", "verification"])
def test_development_trials_keep_to_one_gender_when_the_real_ones_do(task):
    real = protocol(manifest(16), task, speakers=6, same_gender=True)
    for fold in development_protocols(real, settings(task, same_gender=True), 0):
        models, tests, pairs = fold.trials.models, fold.trials.tests, fold.trials.pairs
        found = {
            (models[m].utterances[0].gender, tests[t].gender)
            for t, m in zip(pairs.tests, pairs.models, strict=True)
        }
        assert found == {("f", "f"), ("m", "m")}
