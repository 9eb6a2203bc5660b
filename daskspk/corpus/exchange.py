"""The names under which audio and trials go out to other toolkits, and scores come back."""

from collections.abc import Collection, Iterator, Sequence
from urllib.parse import quote

from daskspk.corpus.protocol import Pairs, Trials


def kaldi_id(name: str) -> str:
    """Kaldi's files part their fields at spaces.

    >>> kaldi_id("Ana María/take 1")
    'Ana%20Mar%C3%ADa/take%201'
    """
    return quote(name, safe="/@+")


def condition_name(axes: Collection[str], noise: str | None, snr: float, channel: str) -> str:
    """
    >>> condition_name([], "white", 5.0, "none"), condition_name(["channel"], None, 0, "hall")
    ('white_5dB', 'clean_hall')
    """
    name = f"{noise}_{snr:g}dB" if noise else "clean"
    return quote(name + f"_{channel}" * ("channel" in axes), safe="")


def seed_folder(axes: Collection[str], seed: int) -> str:
    return f"seed{seed}" if "seed" in axes else "."


def trial_names(folds: Sequence[Trials]) -> Iterator[tuple[str, str, bool]]:
    """Each trial's model, test and label, in the order of the scores."""
    for trials in folds:
        pairs = trials.pairs or Pairs.full(len(trials.tests), len(trials.models))
        models = [(kaldi_id(model.id), model.speaker) for model in trials.models]
        tests = [(kaldi_id(test.id), test.speaker) for test in trials.tests]
        for m, t in zip(pairs.models.tolist(), pairs.tests.tolist(), strict=True):
            yield models[m][0], tests[t][0], models[m][1] == tests[t][1]


def trial_line(model: str, test: str, is_target: bool) -> str:
    return f"{model} {test} {'target' if is_target else 'nontarget'}\n"
