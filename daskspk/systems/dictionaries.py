"""Sparse coding: the background dictionary, and the speakers' dictionaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from daskspk.arrays import Array, unit_rows
from daskspk.features.activity import speech_frames
from daskspk.features.cepstra import mel_filters
from daskspk.features.patches import Patches
from daskspk.features.scene import HIGHEST, LOWEST
from daskspk.graph.batching import spread
from daskspk.graph.cost import FLOPS, Cost, joined
from daskspk.graph.node import Node, Values, stage, total
from daskspk.models import mca
from daskspk.seeding import generator
from daskspk.settings.section import Count, Iterations, Section, Whole
from daskspk.sparse.ksvd import MAX_REPLACED, KsvdSums, accumulate, estimate, ksvd
from daskspk.sparse.omp import BLOCK
from daskspk.store import Artefact, Variable, arrays_of
from daskspk.store.keys import Keyed
from daskspk.systems.audio import SPEECH, Audio, Vad
from daskspk.systems.base import Recogniser, known
from daskspk.systems.dataset import Dataset
from daskspk.systems.frames import FRAMES, end_to_end, features_cost, sample_of

# Each task sweeps its own frames, so it needs enough of them for every atom.
FRAMES_PER_TASK = 60_000
FRAMES_TO_START = 40  # for each atom

ATOMS = Variable("atoms", "atom feature", "float32", "the background dictionary, at speech level")
SPEAKER_ATOMS = Variable("speaker_atoms", "model atom feature", "float32", "speakers' dictionaries")
MISFITS = Variable("misfits", "frame feature", "float32", "partial sums: the frames coded worst")

type Atoms = Annotated[Count, Field(le=8192)]


class PatchShape(Section):
    bands: Annotated[Whole, Field(le=256)] = 64
    exponent: Annotated[float, Field(ge=0.1, le=2)] = 0.3
    context: Annotated[Count, Field(le=15)] = 3


class BackgroundDictionary(Section):
    atoms: Atoms | None = None
    iterations: Iterations = 8
    frames: Annotated[Count, Field(ge=1000)] = 150_000


class Dictionary(Section):
    speaker_atoms: Atoms = 128
    n_nonzero: Annotated[Count, Field(le=64)] = 2
    iterations: Iterations = 3
    prune: Literal["usage", "coherence", "printed"] = "usage"
    refits: Iterations = 5


@dataclass(frozen=True)
class View(Keyed):
    """How the sparse systems see an utterance."""

    shape: PatchShape
    vad: Vad

    def width(self, audio: Audio) -> int:
        return (self.shape.bands or audio.analysis.fft // 2 + 1) * self.shape.context

    def patches(self, audio: Audio) -> Iterator[tuple[Patches, Array]]:
        """Each utterance's patches, and those of them that hold speech."""
        shape, rate, filters = self.shape, audio.rate, None
        if shape.bands:
            filters = mel_filters(rate, audio.analysis.fft, shape.bands, LOWEST, HIGHEST * rate)
        for magnitudes in audio.spectra():
            found = Patches.of(magnitudes, filters, shape.exponent, shape.context)
            yield found, found.frames[speech_frames(found.energy, self.vad.depth, self.vad.rise)]


def train_background(
    recogniser: Recogniser, data: Dataset, view: View, params: BackgroundDictionary, n_nonzero: int
) -> Node:
    size, seed, front = known(params.atoms), data.seed, recogniser.front
    batches = data.training("dictionary", noisy=recogniser.multi_condition)
    frames = sum(data.seconds(utterances) for _, utterances in batches) / front.spectrum.hop
    share = min(1.0, params.frames / frames)
    patches = [
        sample_patches(audio=data.audio(batch, front), view=view, share=share, seed=seed)
        for batch, _ in batches
    ]
    blocks = spread(patches, round(share * frames / FRAMES_PER_TASK))
    sample = sample_of(blocks, batches, FRAMES_TO_START * size, seed)
    atoms = start_dictionary(sample=sample, size=size, seed=seed)
    for _ in range(params.iterations):
        sums = [
            accumulate_dictionary(patches=b, dictionary=atoms, n_nonzero=n_nonzero) for b in blocks
        ]
        atoms = estimate_dictionary(sums=total(sums), dictionary=atoms)
    return level_dictionary(sample=sample, dictionary=atoms, n_nonzero=n_nonzero)


def _coding(dictionary: Cost, frames: int, n_nonzero: int, passes: int = 1) -> Cost:
    """Of K-SVD on some frames, with one more copy of them."""
    atoms, width = dictionary[ATOMS]
    working = 4 * atoms * (atoms + BLOCK + 4 * width) + frames * (4 * width + 40 * n_nonzero)
    return Cost({}, working, passes * 4 * SPEECH * frames * atoms * width / FLOPS)


def _accumulating(patches: Sequence[Cost], dictionary: Cost, n_nonzero: int) -> Cost:
    frames, width = joined(patches)[FRAMES]
    sums = Cost({ATOMS: dictionary[ATOMS], MISFITS: (MAX_REPLACED, width)})
    return sums + _coding(dictionary, frames, n_nonzero)


def _enrolling(audio: Audio, view: View, background: Cost, params: Dictionary) -> Cost:
    width = view.width(audio)
    own = Cost({SPEAKER_ATOMS: (1, params.speaker_atoms, width)}, 12 * audio.frames * width)
    return own + _coding(background, audio.frames, params.n_nonzero, 15) + audio.cost()


@stage("features", cost=lambda audio, view, share: features_cost(audio, view.width(audio), share))
def sample_patches(audio: Audio, view: View, share: float, seed: int) -> Values:
    """A share of the speech patches, to train the background dictionary on."""
    kept = [
        speech[
            generator(seed, clip.id).permutation(len(speech))[: max(1, round(share * len(speech)))]
        ]
        for clip, (_, speech) in zip(audio.batch.clips, view.patches(audio), strict=True)
    ]
    return end_to_end(kept)


@stage(
    "background dictionary",
    cost=lambda sample, size: Cost({ATOMS: (size, sample[FRAMES][1])}, 2 * sample.nbytes),
)
def start_dictionary(sample: Sequence[Array], size: int, seed: int) -> Values:
    return {ATOMS: unit_rows(generator(seed, "atoms").permutation(np.vstack(sample))[:size])}


@stage("background dictionary", stored=False, cost=_accumulating)
def accumulate_dictionary(
    patches: Sequence[Artefact], dictionary: Artefact, n_nonzero: int
) -> KsvdSums:
    frames = unit_rows(np.vstack([*arrays_of(patches, FRAMES)]))
    return accumulate(frames, dictionary[ATOMS], n_nonzero)


@stage("background dictionary", cost=lambda dictionary: Cost(dictionary.shapes, dictionary.nbytes))
def estimate_dictionary(sums: KsvdSums, dictionary: Artefact) -> Values:
    return {ATOMS: estimate(sums, dictionary[ATOMS])}


@stage(
    "background dictionary",
    cost=lambda sample, dictionary, n_nonzero: (
        Cost(dictionary.shapes, sample.nbytes)
        + _coding(dictionary, sample.length(FRAMES), n_nonzero)
    ),
)
def level_dictionary(sample: Sequence[Array], dictionary: Artefact, n_nonzero: int) -> Values:
    return {ATOMS: mca.at_speech_level(dictionary[ATOMS], np.vstack(sample), n_nonzero)}


@stage("enrol", cost=_enrolling)
def speaker_dictionary(
    audio: Audio, view: View, background: Artefact, params: Dictionary
) -> Values:
    """K-SVD from the background dictionary (section 4.1 of the paper; 3.1.3 differs), then cut."""
    speech = np.vstack([speech for _, speech in view.patches(audio)])
    frames, start, n_nonzero = unit_rows(speech), unit_rows(background[ATOMS]), params.n_nonzero
    atoms = ksvd(frames, start, n_nonzero, params.iterations, replace_idle=False)
    atoms = mca.prune(atoms, start, frames, params.speaker_atoms, params.prune, n_nonzero)
    atoms = mca.at_speech_level(ksvd(frames, atoms, n_nonzero, params.refits), speech, n_nonzero)
    return {SPEAKER_ATOMS: np.pad(atoms, ((0, params.speaker_atoms - len(atoms)), (0, 0)))[None]}
