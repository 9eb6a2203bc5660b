"""From a manifest and an experiment's rules to protocols, one for each fold."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from daskspk.corpus.layouts import in_split
from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.protocol import Model, Pairs, Protocol, Trials
from daskspk.corpus.protocols.listed import listed_trials
from daskspk.corpus.protocols.splitting import Sides, fewest_utterances, split_speaker
from daskspk.errors import DaskspkError, refuse, some
from daskspk.seeding import shuffled
from daskspk.settings import Experiment
from daskspk.settings.experiment import Protocol as Rules

MAX_TRIALS = 100_000_000


def limit_speakers(manifest: list[Utterance], experiment: Experiment) -> list[Utterance]:
    """With `max_speakers`: that many to evaluate, and at most as many from each other source."""
    most, rules, seed = experiment.max_speakers, experiment.protocol, experiment.seed[0]
    if most is None:
        return manifest
    main = [u for u in manifest if u.corpus == 0]
    if rules.trials or rules.enrolment:
        pool = listed_trials(main, rules).utterances()
    else:
        pool = in_split(main, rules.split, experiment.corpus.path)
    # A list's labels may have given an utterance another speaker than the corpus has.
    speakers, names = by_speaker(pool), {u.id: u.speaker for u in pool}
    # Files that are yet to be cut into segments cannot be counted.
    unable = {s for s, own in speakers.items() if not split_speaker(own, rules, seed)}
    order = sorted(_in_order(speakers, rules, seed), key=unable.__contains__)
    chosen = set(order[:most])
    if experiment.task == "verification":
        shared = not (rules.split or rules.trials or rules.enrolment)
        others = {names.get(u.id, u.speaker) for u in main} - (chosen if shared else set(speakers))
        chosen.update(shuffled(others, seed, "background")[:most])
    kept = [u for u in main if names.get(u.id, u.speaker) in chosen]
    for corpus in range(1, len(experiment.corpus.background) + 1):
        extra = by_speaker(u for u in manifest if u.corpus == corpus)
        kept += chain.from_iterable(extra[s] for s in shuffled(extra, seed, "background")[:most])
    return kept


def make_protocols(manifest: list[Utterance], experiment: Experiment, seed: int) -> list[Protocol]:
    rules, main = experiment.protocol, [u for u in manifest if u.corpus == 0]
    extra = [u for u in manifest if u.corpus]
    if rules.trials or rules.enrolment:
        # Utterances are missing by choice when speakers are capped or bad files skipped.
        partial = bool(experiment.max_speakers or experiment.corpus.skip_bad_files)
        folds = [listed_trials(main, rules, partial=partial)]
    else:
        folds = [_trials(sides, rules) for sides in _choose(main, experiment, seed)]
    protocols = []
    for trials in folds:
        used = {u.id: u.speaker for u in trials.utterances()}
        evaluated = set(used.values())
        refuse(
            "these evaluated speakers are in a background corpus too; remove them from it or, "
            "if they are other people under the same names, give that corpus a prefix",
            sorted(evaluated & {u.speaker for u in extra}),
        )
        if experiment.task == "identification":
            background, development, trials = from_enrolment(trials, rules.development, seed)
        else:
            # The rest of a corpus's own test split is not for training either.
            others = [u for u in main if u.speaker not in evaluated and u.id not in used]
            others = [u for u in others if u.split != (rules.split or "?").lower()]
            held = share_of(by_speaker(others or extra), rules.development, seed)
            development = [u for u in others + extra if u.speaker in held]
            background = [u for u in others if u.speaker not in held]
        reserved = {u.id for u in development}
        background += [u for u in extra if u.id not in reserved]
        protocols.append(
            Protocol(in_order_of_id(background), in_order_of_id(development), paired(trials, rules))
        )
    return protocols


def _choose(main: list[Utterance], experiment: Experiment, seed: int) -> list[dict[str, Sides]]:
    """The evaluated speakers of each fold, and their two sides."""
    rules, most = experiment.protocol, experiment.max_speakers
    speakers = by_speaker(in_split(main, rules.split, experiment.corpus.path))
    sides = {name: split_speaker(own, rules, seed) for name, own in speakers.items()}
    able = {name: own for name in _in_order(speakers, rules, seed) if (own := sides[name])}
    has_others = experiment.corpus.background or rules.split or rules.folds > 1
    halved = experiment.task == "verification" and not has_others
    count = rules.speakers or (max(2, min(len(able), len(speakers) // 2)) if halved else len(able))
    count = min(count, most or count)
    everyone = not (rules.speakers or halved or most or rules.recordings == "different")
    needed = max(len(speakers) if everyone else count, 2 * rules.folds)
    if len(able) < needed:
        apart = " in two or more recordings" if rules.recordings == "different" else ""
        short = [f"{name} ({len(own)})" for name, own in speakers.items() if name not in able]
        raise DaskspkError(
            f"the protocol needs {needed} speakers with "
            f"{fewest_utterances(rules)} or more utterances{apart}, and {experiment.corpus.path} "
            f"has {len(able)} ({some(list(able), 3) or 'none'})."
            + (f" With too few: {some(short, 50)}." if short else "")
            + " Point corpus.path at the folder that holds the speakers' folders, or lower "
            "protocol.speakers, enrol or test."
        )
    chosen = list(able)[:count]
    return [{s: able[s] for s in chosen[fold :: rules.folds]} for fold in range(rules.folds)]


def _in_order(speakers: Iterable[str], rules: Rules, seed: int) -> list[str]:
    return sorted(speakers) if rules.order == "name" else shuffled(speakers, seed, "speakers")


def _trials(speakers: dict[str, Sides], rules: Rules) -> Trials:
    tests = in_order_of_id(chain.from_iterable(tests for _, tests in speakers.values()))
    if rules.enrol == "each":
        return Trials(tuple(Model(u.id, (u,)) for u in tests), tests)
    return Trials(tuple(Model(s, in_order_of_id(speakers[s][0])) for s in sorted(speakers)), tests)


def paired(trials: Trials, rules: Rules) -> Trials:
    """Drop the trials that the rules bar. An utterance never meets itself."""
    if len(trials) > MAX_TRIALS:
        raise DaskspkError(
            f"the protocol has {len(trials):,} trials a condition, over the limit of "
            f"{MAX_TRIALS:,}; lower protocol.speakers or test, or give a list in protocol.trials"
        )
    if not (rules.same_gender or (rules.enrol == "each" and not rules.trials)):
        return trials
    pairs = trials.pairs or Pairs.full(len(trials.tests), len(trials.models))
    firsts = [model.utterances[0] for model in trials.models]

    def alike(field: str) -> np.ndarray:
        values = [getattr(u, field) or u.id for u in (*trials.tests, *firsts)]
        codes = np.unique(values, return_inverse=True)[1].astype(np.int32)
        return np.asarray(codes[pairs.tests] == codes[len(trials.tests) :][pairs.models])

    keep = ~alike("recording" if rules.recordings == "different" else "id")
    if rules.same_gender:
        refuse(
            "same_gender needs the gender of these speakers, from a gender column or spk2gender",
            sorted({u.speaker for u in (*trials.tests, *firsts) if not u.gender}),
        )
        keep &= alike("gender")
    return replace(trials, pairs=pairs.only(keep))


def from_enrolment(
    trials: Trials, share: float, seed: int
) -> tuple[list[Utterance], list[Utterance], Trials]:
    """In identification, background and development are the speakers' own enrolment speech."""
    held: set[str] = set()
    for model in trials.models:
        held |= share_of([u.id for u in model.utterances], share, seed)
    models = [
        Model(m.id, tuple(u for u in m.utterances if u.id not in held)) for m in trials.models
    ]
    enrolled = {u.id: u for model in trials.models for u in model.utterances}
    refuse(
        "in identification enrolment trains the background models, so these cannot be tests too; "
        'set task = "verification"',
        [u.id for u in trials.tests if u.id in enrolled],
    )
    background = [u for u in enrolled.values() if u.id not in held]
    return background, [enrolled[i] for i in held], replace(trials, models=tuple(models))


def share_of(names: Iterable[str], share: float, seed: int) -> set[str]:
    """A share of the names: at least one if any is asked for, and never all."""
    order = shuffled(names, seed, "development") if share else []
    return set(order[: min(max(1, round(share * len(order))), len(order) - 1)])


def in_order_of_id(utterances: Iterable[Utterance]) -> tuple[Utterance, ...]:
    return tuple(sorted(utterances, key=lambda u: u.id))
