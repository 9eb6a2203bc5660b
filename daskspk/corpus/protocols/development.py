"""Trials to calibrate and fuse on, made of speech that no model has trained on."""

from collections.abc import Sequence
from statistics import median_low

from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.protocol import Model, Protocol, Trials
from daskspk.corpus.protocols.roles import from_enrolment, in_order_of_id, paired
from daskspk.corpus.protocols.splitting import split_speaker
from daskspk.errors import DaskspkError
from daskspk.seeding import shuffled
from daskspk.settings import Experiment
from daskspk.settings.experiment import Protocol as Rules

SHARE_OF_ENROLMENT = 0.25  # that is held back in identification, with no development role
MAX_SPEAKERS = 200
ENOUGH_SPEAKERS = 60  # with that many in one half, the other half is not heard too
FEWEST_TO_CHOOSE = 10  # speakers, below which a better match is not worth the loss of trials
FEWEST_TO_TRAIN = 3  # speakers, as a cohort needs
MAX_TESTS = 10  # for each speaker

type Speakers = dict[str, list[Utterance]]


def development_protocols(protocol: Protocol, experiment: Experiment, seed: int) -> list[Protocol]:
    """Protocols whose trials are the development role's, under the experiment's rules.

    Without that role, the background is cross-validated: each half in turn is held back for
    trials, on models that the rest has trained.
    """
    held, models, rules = list(protocol.development), protocol.trials.models, experiment.protocol
    folds: list[tuple[list[Utterance], Trials]] = []
    if experiment.task == "identification":
        if not held:
            _, held, trials = from_enrolment(protocol.trials, SHARE_OF_ENROLMENT, seed)
            models = trials.models
        folds = [(held, Trials(models, in_order_of_id(held)))] if held else []
    if not folds:
        size = median_low(len(model.utterances) for model in models)
        role = _able(held, rules)
        for speakers in (
            [_as_hard(role, protocol.trials)] if held else _halves(protocol, rules, seed)
        ):
            own = [u for utterances in speakers.values() for u in utterances]
            folds.append((own, _trials(speakers, size, rules, seed)))
    barred = Rules(same_gender=rules.same_gender)
    found = [_without(protocol, own, paired(each, barred)) for own, each in folds if each.models]
    if not (found := [each for each in found if _has_both_kinds(each.trials)]):
        alike = " of one known gender," * rules.same_gender
        raise DaskspkError(
            f"calibration and fusion need two development speakers{alike} with two utterances "
            "each: raise protocol.development, or run `daskspk fetch mini-librispeech` and add it "
            "to corpus.background"
        )
    return found


def crosses_recordings(trials: Trials) -> bool:
    """Whether most target trials are known to have their two sides on different recordings."""
    return bool(trials.within_recording.mean() < 0.5)


def _halves(protocol: Protocol, rules: Rules, seed: int) -> list[Speakers]:
    """From the main corpus if it has enough, as they are most like the evaluated ones."""
    enrolled = {model.speaker for model in protocol.trials.models}
    able = _able([u for u in protocol.background if u.speaker not in enrolled], rules)
    main = {name: own for name, own in able.items() if own[0].corpus == 0}
    pool = _as_hard(main if len(main) >= FEWEST_TO_CHOOSE else able, protocol.trials)
    # Dealt in turn, so that the halves are alike in gender and in recordings.
    order = sorted(
        shuffled(pool, seed, "development")[: 2 * MAX_SPEAKERS],
        key=lambda name: (pool[name][0].gender, _has_recordings(pool[name])),
    )
    halves = [{name: pool[name] for name in sorted(order[i::2])} for i in (0, 1)]
    if len(halves[0]) >= ENOUGH_SPEAKERS:
        return halves[:1]
    everyone = len({u.speaker for u in protocol.background})
    return [half for half in halves if everyone - len(half) >= FEWEST_TO_TRAIN] or halves


def _able(utterances: Sequence[Utterance], rules: Rules) -> Speakers:
    return {
        name: own
        for name, own in by_speaker(utterances).items()
        if len(own) > 1 and (all(u.gender for u in own) or not rules.same_gender)
    }


def _as_hard(speakers: Speakers, trials: Trials) -> Speakers:
    """Trials within one recording are easier, and make a calibration too sure across recordings."""
    apart = {name: own for name, own in speakers.items() if _has_recordings(own)}
    return apart if len(apart) >= FEWEST_TO_CHOOSE and crosses_recordings(trials) else speakers


def _has_recordings(utterances: Sequence[Utterance]) -> bool:
    return len({u.recording for u in utterances}) > 1


def _trials(speakers: Speakers, size: int, rules: Rules, seed: int) -> Trials:
    """Models of about `size` utterances, as the real ones have."""
    models, tests = [], []
    for name in sorted(shuffled(speakers, seed, "practice")[:MAX_SPEAKERS]):
        enrol = max(1, min(size, len(speakers[name]) // 2))
        own = Rules(
            enrol=enrol, recordings="any" if rules.recordings == "any" else "prefer-different"
        )
        if sides := split_speaker(speakers[name], own, seed):
            models.append(Model(name, in_order_of_id(sides[0])))
            tests += sides[1][:MAX_TESTS]
    return Trials(tuple(models), in_order_of_id(tests))


def _has_both_kinds(trials: Trials) -> bool:
    return 0 < len(trials.within_recording) < len(trials)


def _without(protocol: Protocol, held: list[Utterance], trials: Trials) -> Protocol:
    ids = {u.id for u in held}
    return Protocol(tuple(u for u in protocol.background if u.id not in ids), (), trials)
