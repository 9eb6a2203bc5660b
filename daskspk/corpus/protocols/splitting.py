"""Parting one speaker's utterances into enrolment and tests."""

from collections import defaultdict
from itertools import accumulate, chain

from daskspk.corpus.manifest import Utterance
from daskspk.seeding import shuffled
from daskspk.settings.experiment import Protocol as Rules

type Sides = tuple[list[Utterance], list[Utterance]]

MAX_ORDERS_TRIED = 20


def fewest_utterances(rules: Rules) -> int:
    return (rules.enrol if isinstance(rules.enrol, int) else 1) + (rules.test or 1)


def split_speaker(utterances: list[Utterance], rules: Rules, seed: int) -> Sides | None:
    """The enrolment and the tests, or None if the speaker cannot meet the rules."""
    if len(utterances) < fewest_utterances(rules):
        return None
    if rules.enrol == "each":
        apart = len({u.recording for u in utterances}) > 1
        return (utterances, utterances) if apart or rules.recordings != "different" else None
    if rules.order == "random":
        utterances = shuffled(utterances, seed, "utterances", key=lambda u: u.id)
    # A split by name is a paper's, to be followed to the letter.
    by_name = rules.order == "name" and rules.recordings != "different"
    if rules.recordings != "any" and not by_name:
        recordings = defaultdict(list)
        for utterance in utterances:
            recordings[utterance.recording].append(utterance)
        groups = list(recordings.values())
        for first in range(min(len(groups), MAX_ORDERS_TRIED)):
            if sides := _cut(groups[first:] + groups[:first], rules):
                return sides
    return None if rules.recordings == "different" else _cut([[u] for u in utterances], rules)


def _cut(groups: list[list[Utterance]], rules: Rules) -> Sides | None:
    """Cut between two groups, as near as may be to the counts that were asked for."""
    enrol = rules.enrol if isinstance(rules.enrol, int) else None
    ordered = list(chain.from_iterable(groups))
    ideal = enrol or len(ordered) - (rules.test or len(ordered) // 2)
    cuts = [
        c
        for c in accumulate(map(len, groups))
        if (enrol or 1) <= c <= len(ordered) - (rules.test or 1)
    ]
    if not cuts:
        return None
    cut = min(cuts, key=lambda c: abs(c - ideal))
    return ordered[:cut][:enrol], ordered[cut:][: rules.test]
