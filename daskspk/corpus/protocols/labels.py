"""Speakers from a trial list's labels, for corpora such as SITW and SRE whose tests name none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from daskspk.arrays import Array
from daskspk.corpus.protocol import LabelledPairs, Model, Pairs, Trials, numbered


def with_speakers(trials: Trials, labels: Array) -> Trials:
    """The models and tests that target trials link are one speaker, whom intervals resample."""
    models, tests = trials.models, trials.tests
    pairs = trials.pairs or Pairs.full(len(tests), len(models))
    # A model or a test stands for the name that it has: its speaker's, or else its own id.
    names = sorted({m.speaker for m in models} | {u.speaker for u in tests})
    of_model, of_test = numbered(models, tests)
    left, right = of_model[pairs.models], of_test[pairs.tests]
    links = np.ones(labels.sum(), bool), (left[labels], right[labels])
    graph = scipy.sparse.coo_array(links, shape=(len(names), len(names)))
    groups = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    known = {u.speaker for m in models for u in m.utterances if u.has_speaker}
    called: dict[int, str] = {}
    for group, name in sorted(
        zip(groups.tolist(), names, strict=True), key=lambda e: e[1] not in known
    ):
        called.setdefault(group, name)
    speakers = [[called[g] for g in groups[side].tolist()] for side in (of_model, of_test)]
    # A test with several speakers links people whom other trials tell apart.
    mixed = groups[left][~labels & (groups[left] == groups[right])]
    if (rows := np.isin(groups[left], mixed)).any():
        for test in np.flatnonzero(np.isin(groups[of_test], mixed)).tolist():
            speakers[1][test] = f"{tests[test].id} (other)"
        _regroup(pairs.only(rows), labels[rows], models, *speakers)
    models = tuple(
        Model(model.id, tuple(replace(u, speaker=name) for u in model.utterances))
        for model, name in zip(models, speakers[0], strict=True)
    )
    tests = tuple(replace(u, speaker=name) for u, name in zip(tests, speakers[1], strict=True))
    if (pairs.is_target(*numbered(tests, models)) == labels).all():
        return Trials(models, tests, trials.pairs, by_labels=True)
    return Trials(models, tests, LabelledPairs(pairs.tests, pairs.models, labels), by_labels=True)


def _regroup(
    pairs: Pairs, labels: Array, models: Sequence[Model], of_model: list[str], of_test: list[str]
) -> None:
    """Models are one speaker if they share a target, and no trial says otherwise."""
    sides: dict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
    for model, test, label in zip(
        *(a.tolist() for a in (pairs.models, pairs.tests, labels)), strict=True
    ):
        sides[model][label].add(test)
    people: dict[str, tuple[set[int], set[int]]] = {}
    heard_in = defaultdict[int, set[str]](set)
    for model, (others, own) in sorted(sides.items()):
        fitting = (
            name
            for name in sorted({name for test in own for name in heard_in[test]})
            if own.isdisjoint(people[name][0]) and others.isdisjoint(people[name][1])
        )
        name = of_model[model] = next(fitting, models[model].id)
        for known, more in zip(people.setdefault(name, (set(), set())), (others, own), strict=True):
            known |= more
        for test in own:
            heard_in[test].add(name)
            of_test[test] = min(heard_in[test])
