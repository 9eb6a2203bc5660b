"""What every back end offers, and the trials' scores from any of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from math import ceil, log2

from daskspk.arrays import Seconds
from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.corpus.protocol import Model, Pairs, numbered
from daskspk.errors import DaskspkError
from daskspk.seeding import shuffled
from daskspk.settings.params import Norm
from daskspk.stages import scoring
from daskspk.stages.batching import batched
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Node
from daskspk.systems.material import CLEAN, Condition, Group, Hearing, Material

BLOCK_BYTES = 2**26


@dataclass(frozen=True)
class BackEnd:
    """A trained back end: how to enrol a group of models, and how to score a batch of tests."""

    enrol: Callable[[Group], Node]
    score: Callable[[Batch, Sequence[Node], Pairs | None], Node]
    model_bytes: int  # zero if all the models must be scored together
    alone: bool = False  # each model is enrolled in a task of its own

    def models(
        self, material: Material, models: Sequence[Model], condition: Condition
    ) -> list[Node]:
        groups = material.groups(models, condition, alone=self.alone)
        most = BLOCK_BYTES / self.model_bytes if self.model_bytes else float("inf")
        blocks = batched(groups, lambda g: g.models[0].id, lambda g: len(g.models), most)
        return [scoring.gather(parts=[self.enrol(group) for group in block]) for block in blocks]


def scores(
    back_end: BackEnd, norm: Norm, material: Material, hearings: Sequence[Hearing]
) -> Iterator[list[Node]]:
    """For each hearing, the scores of each batch of tests."""
    trials, enrolled = material.protocol.trials, {}
    others = impostors(material, norm.cohort) if norm.kind != "none" else []
    top = norm.top if norm.kind in ("at", "as") else None
    t_norm = norm.kind in ("t", "at", "s", "as")
    cohort = back_end.models(material, others, CLEAN) if t_norm else []

    def enrol(condition: Condition) -> tuple[list[Node], Node | None]:
        models = back_end.models(material, trials.models, condition)
        if norm.kind not in ("z", "s", "as"):
            return models, None
        speech = in_turns([model.utterances for model in others], norm.cohort)
        raw = [back_end.score(part.batch, models, None) for part in material.parts(speech)]
        rows, columns = numbered(speech, trials.models)
        return models, scoring.cohort_of_models(scores=raw, tests=rows, models=columns, top=top)

    for hearing in hearings:
        if hearing.enrolled_in not in enrolled:
            enrolled[hearing.enrolled_in] = enrol(hearing.enrolled_in)
        (models, by_model), nodes = enrolled[hearing.enrolled_in], []
        for (batch, tests), pairs in zip(hearing.parts, material.pairs, strict=True):
            node, by_test = back_end.score(batch, models, pairs), None
            if t_norm:
                raw = back_end.score(batch, cohort, None)
                by_test = scoring.cohort_of_tests(scores=raw, n_tests=len(tests), top=top)
            if by_model or by_test:
                node = scoring.normalise_scores(
                    scores=node, pairs=pairs, n_tests=len(tests), by_model=by_model, by_test=by_test
                )
            nodes.append(node)
        yield nodes


def in_turns(speakers: Sequence[Sequence[Utterance]], most: int) -> list[Utterance]:
    """At most `most` utterances, taken from each speaker in turn; in order of id."""
    turns = [u for u in chain.from_iterable(zip_longest(*speakers)) if u]
    return sorted(turns[:most], key=lambda u: u.id)


def tasks_worth(cost: Seconds, shortest: Seconds = 0.3, longest: Seconds = 10) -> int:
    """Into how many tasks to cut some work: eight, unless they would be too short or too long.

    It is 1, 2, 4 or a multiple of 8, so that the usual numbers of workers finish together.

    >>> [tasks_worth(seconds) for seconds in (0.1, 0.8, 60, 170)]
    [1, 4, 8, 24]
    """
    count = max(ceil(cost / longest), min(8, ceil(cost / shortest)))
    return 8 * ceil(count / 8) if count > 8 else 1 << round(log2(count))


def impostors(material: Material, most: int) -> list[Model]:
    """Background speakers, enrolled from as many utterances as the real models usually are."""
    speakers, seed = by_speaker(material.background("cohort")), material.seed
    if len(speakers) < 3:
        raise DaskspkError("score normalisation needs three or more background speakers")
    sizes = sorted(len(model.utterances) for model in material.protocol.trials.models)
    own = {s: shuffled(speakers[s], seed, "cohort", key=lambda u: u.id) for s in speakers}
    chosen = sorted(shuffled(speakers, seed, "cohort")[:most])
    return [Model(name, tuple(own[name][: sizes[len(sizes) // 2]])) for name in chosen]
