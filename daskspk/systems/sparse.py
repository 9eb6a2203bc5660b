"""The sparse coding system of He, Chen and Han."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from daskspk.arrays import Array, unit_rows
from daskspk.corpus.protocol import Pairs
from daskspk.errors import DaskspkError
from daskspk.features.activity import quietest
from daskspk.features.patches import Patches
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Values, stage
from daskspk.models import mca
from daskspk.settings.section import Iterations, Section, Share, Whole
from daskspk.sparse.lasso import BLOCK, Coder
from daskspk.store import SCORES, Artefact
from daskspk.systems.audio import SPEECH, Audio, Spectrum, Vad
from daskspk.systems.base import Recogniser, power_of_two
from daskspk.systems.dataset import Dataset
from daskspk.systems.dictionaries import (
    ATOMS,
    SPEAKER_ATOMS,
    BackgroundDictionary,
    Dictionary,
    PatchShape,
    View,
    speaker_dictionary,
    train_background,
)
from daskspk.systems.trained import Enrolment, Trained, pick, score_blocks, scoring_cost

MAX_ATOMS = 1_000_000


class Lasso(Section):
    penalty: Annotated[float, Field(ge=1e-4, lt=1)] = 0.1


class NoiseDictionary(Section):
    atoms: Annotated[Whole, Field(le=1024)] = 4
    quiet: Annotated[Share, Field(gt=0)] = 0.2
    start: Literal["quiet", "empty"] = "quiet"
    rounds: Iterations = 1
    threshold: Annotated[float, Field(ge=0)] = 0.0
    mix: bool = True


class Sparse(Recogniser):
    name = "sparse"

    spectrum: Spectrum = Spectrum(window=0.032)
    vad: Vad = Vad()
    patch: PatchShape = PatchShape()
    background_dictionary: BackgroundDictionary = BackgroundDictionary()
    dictionary: Dictionary = Dictionary()
    lasso: Lasso = Lasso()
    noise_dictionary: NoiseDictionary = NoiseDictionary()

    def sized(self, data: Dataset) -> Self:
        usual = power_of_two(data.seconds(data.background("dictionary")) / 8, 128, 512)
        atoms = self.background_dictionary.atoms or usual
        return super().sized(data).with_values(background_dictionary={"atoms": atoms})

    def train(self, data: Dataset) -> Trained:
        joint, size = data.experiment.task == "identification", self.dictionary.speaker_atoms
        if joint and len(data.protocol.trials.models) * size > MAX_ATOMS:
            raise DaskspkError(
                f"the joint dictionary would have over {MAX_ATOMS:,} atoms; "
                "lower protocol.speakers or dictionary.speaker_atoms"
            )
        view, own = View(self.patch, self.vad), self.background_dictionary
        background = train_background(self, data, view, own, self.dictionary.n_nonzero)
        noise = self.noise_dictionary if self.noise_dictionary.atoms else None
        width = (self.patch.bands or self.spectrum.fft // 2 + 1) * self.patch.context
        return TrainedSparse(
            background, view, self.dictionary, self.lasso.penalty, noise, joint, width
        )


@dataclass(frozen=True)
class TrainedSparse(Trained):
    enrols_alone = True

    background: Node
    view: View
    dictionary: Dictionary
    penalty: float
    noise: NoiseDictionary | None
    joint: bool  # whether a test is coded over all the speakers at once
    width: int

    @property
    def model_bytes(self) -> int:
        return 0 if self.joint else 4 * self.dictionary.speaker_atoms * self.width

    def enrol(self, enrolment: Enrolment) -> Node:
        return speaker_dictionary(
            audio=enrolment.audio,
            view=self.view,
            background=self.background,
            params=self.dictionary,
        )

    def score(self, audio: Audio, models: Sequence[Node], pairs: Pairs | None) -> Node:
        score = score_sparse if self.joint else verify_sparse
        coding = {"view": self.view, "penalty": self.penalty, "noise": self.noise}
        return score(audio=audio, background=self.background, models=models, pairs=pairs, **coding)


def _lasso_cost(
    audio: Audio, atoms: int, width: int, penalty: float, codings: float, each: float
) -> Cost:
    """Of coding each frame so many times. `each` is the seconds of one, beside its products."""
    effort, block = (0.1 / penalty) ** 0.65, min(BLOCK, audio.longest)  # more atoms come into use
    working = 4 * block * (atoms + 10_000 * min(effort, 8)) + 16 * audio.longest * width
    seconds = codings * SPEECH * audio.frames * (4.5e-11 * atoms * width + each) * effort
    return Cost({}, working, seconds) + audio.cost()


def _identifying(
    audio: Audio,
    background: Cost,
    models: Sequence[Cost],
    pairs: Pairs | None,
    penalty: float,
    noise: NoiseDictionary | None,
) -> Cost:
    (speakers, own, width), shared = models[0][SPEAKER_ATOMS], background.length(ATOMS)
    atoms, codings = speakers * own + shared, 1 + 0.3 * noise.rounds if noise else 1
    size = 4 * atoms * width
    joint = Cost({}, (4 + bool(noise)) * size, 1.5e-9 * size * len(audio) * bool(noise))
    coding = _lasso_cost(audio, atoms, width, penalty, codings, 1e-5)
    return joint + coding + scoring_cost(models, SPEAKER_ATOMS, len(audio), pairs, 0)


def _verifying(
    audio: Audio,
    background: Cost,
    models: Sequence[Cost],
    pairs: Pairs | None,
    penalty: float,
    noise: NoiseDictionary | None,
) -> Cost:
    cost = scoring_cost(models, SPEAKER_ATOMS, len(audio), pairs, 6 if noise else 3)
    (_, own, width), shared = models[0][SPEAKER_ATOMS], background.length(ATOMS)
    codings = cost.length(SCORES) / len(audio) / 2 + 1
    coding = _lasso_cost(audio, own + shared, width, penalty, codings, 4e-6)
    return cost + coding + Cost(working=6 * background.nbytes)


@stage("score", cost=_identifying)
def score_sparse(
    audio: Audio,
    view: View,
    background: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    penalty: float,
    noise: NoiseDictionary | None,
) -> Values:
    """Identification: each test is coded over all the speakers at once."""
    joint, rows = _joint(models[0], background, penalty, view.shape.exponent), []
    for found, speech in view.patches(audio):
        rows.append(joint.shares(_in_noise(joint, found, view, noise)[0], speech))
    return pick(np.array(rows), pairs)


@stage("score", cost=_verifying)
def verify_sparse(
    audio: Audio,
    view: View,
    background: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    penalty: float,
    noise: NoiseDictionary | None,
) -> Values:
    """Verification: each trial is coded over the claimed speaker and the background alone."""
    others = _joint(None, background, penalty, view.shape.exponent)
    step = min(view.shape.context, 2)  # stacked frames overlap, and half of them tell as much

    def score(speakers: Array, wanted: Array) -> Array:
        claims, scores = mca.Claims.of(speakers, view.shape.exponent), np.zeros(wanted.shape)
        tests = zip(scores, wanted, view.patches(audio), strict=True)
        for row, chosen, (found, speech) in tests:
            if chosen.any():
                coder, heard = _in_noise(others, found, view, noise)
                row[chosen] = claims.shares(coder, speech[::step], heard, chosen)
        return scores

    return score_blocks(score, models, SPEAKER_ATOMS, len(audio), pairs)


def _in_noise(
    joint: mca.JointDictionary, found: Patches, view: View, params: NoiseDictionary | None
) -> tuple[Coder, mca.Noise | None]:
    """What is learnt here from one test utterance serves that utterance alone."""
    if not params:
        return joint.coder, None
    quiet = quietest(found.surrounding_energy(view.shape.context), params.quiet)
    frames, size = unit_rows(found.frames[quiet]), params.atoms
    start = mca.first_noise_atoms(frames, size) if params.start == "quiet" else frames[:0]
    atoms = mca.learn_noise(joint.coder, frames, start, size, params.rounds, params.threshold)
    if not params.mix:
        return joint.coder.extended(atoms), None
    typical, share = found.frames[quiet].mean(axis=0), found.energy[quiet].mean()
    noise = mca.Noise.of(typical, share, view.shape.exponent)
    return joint.coder.with_atoms(noise.added_to(joint.powers)).extended(atoms), noise


@lru_cache(maxsize=2)
def _joint(
    speakers: Artefact | None, background: Artefact, penalty: float, exponent: float
) -> mca.JointDictionary:
    own = list(speakers[SPEAKER_ATOMS]) if speakers else []
    return mca.JointDictionary.of(own, background[ATOMS], penalty, exponent)
