"""Trials from a user's own lists, checked against the manifest."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.protocol import Model, Pairs, Trials
from daskspk.corpus.protocols import lists
from daskspk.corpus.protocols.labels import with_speakers
from daskspk.corpus.protocols.lists import Finder, read_enrolment, read_trials
from daskspk.errors import DaskspkError, refuse
from daskspk.settings.experiment import Protocol as Rules


def as_listed(corpus: list[Utterance], rules: Rules) -> list[Utterance]:
    """The corpus as its lists need it. What is wrong with them is left for `listed_trials`."""
    with suppress(DaskspkError):
        if any(path and lists.has_sides(path) for path in (rules.trials, rules.enrolment)):
            corpus = _with_sides(corpus, rules)
        if rules.trials and not all(u.has_speaker for u in corpus):
            # Speech that the list leaves out may be an evaluated speaker's, so must not train.
            trials, named = listed_trials(corpus, rules), {u.id for u in corpus if u.has_speaker}
            trusted = (
                named if 2 * sum(u.id in named for u in trials.tests) > len(trials.tests) else set()
            )
            kept = trusted | {u.id for u in trials.utterances()}
            return [u for u in corpus if u.id in kept or not trials.by_labels]
    return corpus


def _with_sides(corpus: list[Utterance], rules: Rules) -> list[Utterance]:
    """An utterance for each side of a call that the lists name."""
    find, sides = Finder(corpus), defaultdict(set)
    names = read_trials(rules.trials)[0] if rules.trials else []
    if rules.enrolment:
        names += [name for *_, ids in lists.enrolment_rows(rules.enrolment, find) for name in ids]
    for sided in filter(None, map(lists.SIDED.fullmatch, names)):
        if (call := find(sided[1])) and call.origin.channel is None:
            sides[call.id].add("ab".index(sided[2].lower()))
    utterances = [u for u in corpus if u.id not in sides]
    for u in corpus:
        for channel in sides.get(u.id, ()):
            name = u.id if sides[u.id] == {0} else f"{u.id}#{channel}"
            speaker = u.speaker if u.has_speaker and len(sides[u.id]) == 1 else name
            origin = replace(u.origin, channel=channel)
            utterances.append(replace(u, id=name, speaker=speaker, origin=origin))
    return sorted(utterances, key=lambda u: u.id)


def listed_trials(corpus: list[Utterance], rules: Rules, *, partial: bool = False) -> Trials:
    """With `partial`, the lists were already checked, and what is no longer there is left out."""
    find = Finder(corpus)
    enrolled = read_enrolment(rules.enrolment, find, partial) if rules.enrolment else {}
    if rules.trials is None:
        used = {u.id for own in enrolled.values() for u in own}
        speakers = {own[0].speaker for own in enrolled.values()}
        if rules.split:
            rest = [u for u in corpus if u.split == rules.split.lower() and u.id not in used]
        else:
            rest = [u for u in corpus if u.speaker in speakers and u.id not in used]
        if not rest:
            raise DaskspkError(f"{rules.enrolment} enrols every utterance, which leaves no tests")
        return Trials(tuple(Model(n, tuple(enrolled[n])) for n in sorted(enrolled)), tuple(rest))

    names, lines, left, right, labels = read_trials(rules.trials)
    tests = {i: found for i in np.unique(right).tolist() if (found := find(names[i]))}
    tested, spoken = {u.id for u in tests.values()}, by_speaker(u for u in corpus if u.has_speaker)
    models = {}
    for i in np.unique(left).tolist():
        if own := enrolled.get(names[i]):
            models[i] = Model(names[i], tuple(own))
        elif not rules.enrolment and names[i] in spoken:
            if own := [u for u in spoken[names[i]] if u.id not in tested]:
                models[i] = Model(names[i], tuple(own))
        elif found := find(names[i]):
            models[i] = Model(found.id, (found,))

    # From places among the names to places among the distinct models and tests, in order of id.
    model_list = sorted({m.id: m for m in models.values()}.values(), key=lambda m: m.id)
    test_list = sorted(set(tests.values()), key=lambda u: u.id)
    model_places = {model.id: place for place, model in enumerate(model_list)}
    test_places = {test.id: place for place, test in enumerate(test_list)}
    to_model, to_test = np.full((2, len(names)), -1)
    to_model[list(models)] = [model_places[model.id] for model in models.values()]
    to_test[list(tests)] = [test_places[test.id] for test in tests.values()]
    model, test = to_model[left], to_test[right]
    known = (model >= 0) & (test >= 0)
    if not partial or not known.any():
        missing = np.where(model < 0, left, right)[~known], np.where(test < 0, right, left)[~known]
        ids, first = np.unique(np.concatenate(missing), return_index=True)
        where = np.tile(lines[~known], 2)[first]
        refuse(
            f"{rules.trials} names models or tests that are not in the corpus; ids are matched "
            "to the letter, and protocol.enrolment defines models",
            [f"line {line}: {names[i]}" for line, i in sorted(zip(where, ids, strict=True))],
        )
    model, test, lines, labels = model[known], test[known], lines[known], labels[known]

    speakers_of = [m.speaker for m in model_list] + [u.speaker for u in test_list]
    codes = np.unique(speakers_of, return_inverse=True)[1]
    named = np.array([u.has_speaker for u in [*(m.utterances[0] for m in model_list), *test_list]])
    wrong = labels != (codes[model] == codes[len(model_list) + test])
    wrong &= named[model] & named[len(model_list) + test]
    refuse(
        f"these labels in {rules.trials} contradict the corpus's speakers; mend one or the other",
        [f"line {line}" for line in lines[wrong]],
    )
    itself = [
        test_places[u.id] * len(model_list) + place
        for place, m in enumerate(model_list)
        for u in m.utterances
        if u.id in test_places
    ]
    numbers, first, again = np.unique(
        test * len(model_list) + model, return_index=True, return_inverse=True
    )
    refuse(
        f"{rules.trials} gives these trials another label than it did above",
        [f"line {line}" for line in lines[labels != labels[first][again]]],
    )
    apart = ~np.isin(numbers, itself)
    numbers, labels = numbers[apart], labels[first][apart]
    if not len(numbers):
        raise DaskspkError(f"each test in {rules.trials} is an utterance of its own model")
    used_tests, test = np.unique(numbers // len(model_list), return_inverse=True)
    used_models, model = np.unique(numbers % len(model_list), return_inverse=True)
    full = len(numbers) == len(used_tests) * len(used_models)
    trials = Trials(
        tuple(model_list[i] for i in used_models),
        tuple(test_list[i] for i in used_tests),
        None if full else Pairs(test.astype(np.int32), model.astype(np.int32)),
    )
    return trials if named.all() else with_speakers(trials, labels)
