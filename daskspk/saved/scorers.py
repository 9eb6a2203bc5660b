"""A trained system away from its data set. The nodes are the evaluation's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from daskspk.arrays import Array, Hertz
from daskspk.conditions.base import CLEAN
from daskspk.conditions.batch import Batch
from daskspk.corpus.clips import SAMPLES, Clip, describe
from daskspk.corpus.protocol import Pairs
from daskspk.errors import DaskspkError
from daskspk.graph.local import Held, compute
from daskspk.graph.node import Node, walk
from daskspk.saved.documents import nodes_in
from daskspk.store import SCORES, Artefact
from daskspk.store.memory import MemoryStore
from daskspk.systems.audio import Audio, FrontEnd
from daskspk.systems.dataset import Dataset, Scorer
from daskspk.systems.fusion import Fused
from daskspk.systems.score_norm import Normalised, cohort_of_models
from daskspk.systems.trained import Enrolment, Trained, gather
from daskspk.systems.vector_scores import VectorScorer

PACK = "audio"


class Speech(NamedTuple):
    """Waveforms as a batch, and the store from which stages read it."""

    batch: Batch
    store: MemoryStore

    @classmethod
    def of(cls, waveforms: Sequence[Array], rate: Hertz) -> Speech:
        (store := MemoryStore()).write(PACK, "", {SAMPLES: np.concatenate(waveforms)})
        clips, start = [], 0
        for number, waveform in enumerate(waveforms):
            about = describe(waveform, start, rate, speech=True)
            clips.append(Clip(str(number), pack=PACK, **about))
            start += len(waveform)
        return cls(Batch(tuple(clips), rate), store)


class Impostors(NamedTuple):
    """For Z-norm: a batch of the cohort's utterances, as the features that scoring reads."""

    speakers: tuple[str, ...]
    features: list[Node]


class Models(NamedTuple):
    """Some speakers as one back end has enrolled them. Each array has a row for each."""

    models: Node
    by_model: Node | None  # for Z-norm
    places: Array | None = None  # of those that are to be scored, if not all are


@dataclass(frozen=True)
class SavedBackEnd:
    """One recogniser, with what its score normalisation needs.

    A back end that scores all speakers together gives each a share, which grows as they get fewer.
    So the evaluation's speakers stay as `rivals`, until as many others are enrolled.
    """

    scorer: Normalised
    impostors: Sequence[Impostors]
    rivals: Node | None
    rival_names: tuple[str, ...]

    @classmethod
    def of(cls, scorer: Normalised, data: Dataset) -> SavedBackEnd:
        trained, models, impostors = scorer.trained, data.protocol.trials.models, []
        for batch, utterances in data.batches(scorer.cohort_speech):
            features = _scoring(trained, data.audio(batch, scorer.front), Held({}))[1]
            impostors.append(Impostors(tuple(u.speaker for u in utterances), features))
        scorer = replace(scorer, cohort_speech=())
        if trained.model_bytes:
            return cls(scorer, impostors, None, ())
        (rivals,) = trained.enrol_all(data, scorer.front, models, CLEAN)
        return cls(scorer, impostors, rivals, tuple(model.speaker for model in models))

    def back_ends(self) -> Iterator[SavedBackEnd]:
        yield self

    def enrol(self, name: str, speech: Speech) -> Models:
        trained, front = self.scorer.trained, self.scorer.front
        model = _enrolled(trained, _audio(front, speech.batch), name)
        known: dict[str, Artefact] = {}
        scores, is_own = [], list[bool]()
        for speakers, features in self.impostors:
            # No sample of these clips is read, since all that follows from them is known.
            ids = range(len(is_own), len(is_own) + len(speakers))
            clips = (replace(speech.batch.clips[0], id=f"cohort {i}") for i in ids)
            absent = _audio(front, replace(speech.batch, clips=tuple(clips)))
            node, wanted = _scoring(trained, absent, model)
            known |= zip([n.key for n in wanted], compute(features, speech.store), strict=True)
            scores.append(node)
            is_own += [speaker == name for speaker in speakers]
        sides = {"tests": np.array(is_own), "models": np.array([True])}
        by_model = cohort_of_models(scores=scores, top=self.scorer.top, **sides) if scores else None
        return _held_models(model, by_model, speech.store, known)

    def together(self, speakers: dict[str, Models]) -> Models:
        """Speakers who were enrolled one by one, as `score` takes them."""
        if not self.rivals:
            return _joined(speakers)
        models = [each.models for each in speakers.values()]
        names = [*speakers, *self.rival_names]
        kept = [i for i, name in enumerate(names) if i < len(speakers) or name not in speakers]
        rows = sorted(kept[: max(len(speakers), len(self.rival_names))], key=names.__getitem__)
        (whole,) = compute([gather(parts=[*models, self.rivals])], MemoryStore())
        held = Held({name: whole[name][rows] for name in whole.names})
        return Models(held, None, np.argsort(rows)[: len(speakers)])

    def score(self, batch: Batch, each: Iterator[Models]) -> Node:
        """Of one test against every speaker. It takes its own from the back ends' models."""
        models, by_model, places = next(each)
        pairs = None if places is None else Pairs(np.zeros_like(places), places)
        return self.scorer.score(_audio(self.scorer.front, batch), [models], by_model, pairs)


@dataclass(frozen=True)
class SavedVectors:
    """A recogniser of vectors, whose scorer holds its cohort already."""

    scorer: VectorScorer
    rivals: ClassVar[None] = None

    def back_ends(self) -> Iterator[SavedVectors]:
        yield self

    def enrol(self, name: str, speech: Speech) -> Models:
        model = _enrolled(self.scorer.trained, _audio(self.scorer.front, speech.batch), name)
        return _held_models(model, self.scorer.by_model([model], [name]), speech.store)

    def together(self, speakers: dict[str, Models]) -> Models:
        return _joined(speakers)

    def score(self, batch: Batch, each: Iterator[Models]) -> Node:
        models, by_model, _ = next(each)
        return self.scorer.score(_audio(self.scorer.front, batch), [models], by_model, None)


@dataclass(frozen=True)
class SavedFusion:
    scorer: Fused  # less its members
    members: Sequence[Saved]

    def back_ends(self) -> Iterator[SavedBackEnd | SavedVectors]:
        for member in self.members:
            yield from member.back_ends()

    def score(self, batch: Batch, each: Iterator[Models]) -> Node:
        return self.scorer.combine(batch, [m.score(batch, each) for m in self.members], None)


type Saved = SavedBackEnd | SavedVectors | SavedFusion


def detached(scorer: Scorer, data: Dataset) -> Saved:
    """All that a trained system needs to enrol and score, once its nodes are computed."""
    if isinstance(scorer, Fused):
        return SavedFusion(replace(scorer, members=()), [detached(m, data) for m in scorer.members])
    if isinstance(scorer, VectorScorer):
        return SavedVectors(scorer)
    if not isinstance(scorer, Normalised):
        raise DaskspkError("only a Recogniser, or a fusion of them, can be saved")
    return SavedBackEnd.of(scorer, data)


def enrolled(system: Saved, name: str, speech: Speech) -> list[Models]:
    """One speaker, for each back end."""
    return [back_end.enrol(name, speech) for back_end in system.back_ends()]


def gallery(system: Saved, speakers: dict[str, list[Models]]) -> list[Models]:
    """Several speakers, in order of name, for each back end."""
    return [
        back_end.together({name: own[i] for name, own in speakers.items()})
        for i, back_end in enumerate(system.back_ends())
    ]


def scores_of(system: Saved, test: Speech, models: list[Models]) -> Array:
    return compute([system.score(test.batch, iter(models))], test.store)[0][SCORES]


def _audio(front: FrontEnd, batch: Batch) -> Audio:
    return front.audio(batch, lambda: [batch])


def _enrolled(trained: Trained, audio: Audio, name: str) -> Node:
    return gather(parts=[trained.enrol(Enrolment(audio, np.zeros(len(audio), int), (name,)))])


def _joined(speakers: dict[str, Models]) -> Models:
    models, by_model, _ = zip(*speakers.values(), strict=True)
    cohort = gather(parts=by_model) if by_model[0] else None
    return _held_models(gather(parts=models), cohort, MemoryStore())


def _held_models(
    models: Node,
    by_model: Node | None,
    store: MemoryStore,
    known: dict[str, Artefact] | None = None,
) -> Models:
    found = compute([models, by_model] if by_model else [models], store, known)
    first, *second = (Held({name: each[name] for name in each.names}) for each in found)
    return Models(first, second[0] if second else None)


def _scoring(trained: Trained, tests: Audio, models: Node) -> tuple[Node, list[Node]]:
    """The node of some scores, and those of the tests' features, which no model changes."""
    score, own = trained.score(tests, [models], None), {id(node) for node in nodes_in(trained)}
    after, features = {models.key}, dict[str, Node]()
    for node in walk([score], lambda node: node is models or id(node) in own):
        if any(parent.key in after for parent in node.parents()):
            if not trained.model_bytes or any(isinstance(p, Audio) for p in node.params.values()):
                raise DaskspkError(
                    "its Z-norm would need the cohort's audio, which a saved system never holds; "
                    'set norm.kind = "t" or "at", and run the experiment again'
                )
            after.add(node.key)
            others = (parent for parent in node.parents() if id(parent) not in own)
            features |= {parent.key: parent for parent in others if parent.key not in after}
    return score, list(features.values())
