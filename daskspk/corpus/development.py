"""Trials to calibrate and fuse on, made of speech that no model has trained on."""

from statistics import median_low

from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.protocol import Model, Protocol, Trials
from daskspk.corpus.roles import from_enrolment, in_order_of_id, share_of
from daskspk.corpus.splitting import split_speaker
from daskspk.errors import DaskspkError
from daskspk.seeding import shuffled
from daskspk.settings.experiment import Protocol as Rules
from daskspk.settings.experiment import Task

# What is held back when the protocol has no development role.
SHARE_OF_ENROLMENT = 0.25
SHARE_OF_SPEAKERS = 0.5
MOST_SPEAKERS = 200
FEWEST_TO_CHOOSE = 10  # speakers, below which a better match is not worth the loss of trials
MOST_TESTS = 10  # for each speaker


def practice_protocol(protocol: Protocol, task: Task, seed: int) -> Protocol:
    """A protocol whose trials are the development role's.

    Without that role, some of the background is held back, so its models are trained apart.
    """
    held, models = list(protocol.development), protocol.trials.models
    if task == "identification":
        if not held:
            _, held, trials = from_enrolment(protocol.trials, SHARE_OF_ENROLMENT, seed)
            models = trials.models
        if held:
            return _without(protocol, held, Trials(models, in_order_of_id(held)))
    if not held:
        held = _some_speakers(protocol, seed)
    size = median_low(len(model.utterances) for model in models)
    speakers, own_models, tests = _as_hard(by_speaker(held), protocol.trials), [], []
    for name in sorted(shuffled(speakers, seed, "practice")[:MOST_SPEAKERS]):
        rules = Rules(enrol=max(1, min(size, len(speakers[name]) // 2)))
        if sides := split_speaker(speakers[name], rules, seed):
            own_models.append(Model(name, in_order_of_id(sides[0])))
            tests += sides[1][:MOST_TESTS]
    if len(own_models) < 2:
        raise DaskspkError(
            "calibration and fusion need two development speakers with two utterances each: raise "
            "protocol.development, or run `daskspk fetch mini-librispeech` and add it to "
            "corpus.background"
        )
    return _without(protocol, held, Trials(tuple(own_models), in_order_of_id(tests)))


def _some_speakers(protocol: Protocol, seed: int) -> list[Utterance]:
    """From the main corpus if it has enough, as they are most like the evaluated ones."""
    enrolled = {model.speaker for model in protocol.trials.models}
    able = {
        name: own
        for name, own in by_speaker(protocol.background).items()
        if len(own) > 1 and name not in enrolled
    }
    main = {name: own for name, own in able.items() if own[0].corpus == 0}
    pool = main if len(main) >= FEWEST_TO_CHOOSE else able
    count = min(SHARE_OF_SPEAKERS * len(pool), MOST_SPEAKERS)
    pool = _as_hard(pool, protocol.trials)
    chosen = share_of(pool, count / max(len(pool), 1), seed)
    return [u for name in sorted(chosen) for u in pool[name]]


def _as_hard(speakers: dict[str, list[Utterance]], trials: Trials) -> dict[str, list[Utterance]]:
    """Trials within one recording are easier, and make a calibration too sure across recordings."""
    enrolled = {(u.speaker, u.recording) for model in trials.models for u in model.utterances}
    apart = {name: own for name, own in speakers.items() if len({u.recording for u in own}) > 1}
    within = sum((u.speaker, u.recording) in enrolled for u in trials.tests)
    return apart if len(apart) >= FEWEST_TO_CHOOSE and 2 * within < len(trials.tests) else speakers


def _without(protocol: Protocol, held: list[Utterance], trials: Trials) -> Protocol:
    ids = {u.id for u in held}
    return Protocol(tuple(u for u in protocol.background if u.id not in ids), (), trials)
