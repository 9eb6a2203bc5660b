"""Sparse coding: the background dictionary, the speakers' dictionaries, and scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from daskspk.arrays import Array, unit_rows
from daskspk.corpus.protocol import Pairs
from daskspk.features.activity import quietest, speech_frames
from daskspk.features.cepstra import mel_filters
from daskspk.features.patches import Patches
from daskspk.features.scene import HIGHEST, LOWEST
from daskspk.models import mca
from daskspk.seeding import generator
from daskspk.settings.params import Dictionary, NoiseDictionary, PatchShape, Vad
from daskspk.sparse import ksvd, learning
from daskspk.sparse.convex import Coder
from daskspk.stages.front_end import FrontEnd
from daskspk.stages.mixing import Batch
from daskspk.stages.node import Values, stage
from daskspk.stages.scoring import pick, score_blocks
from daskspk.store import Artefact, Store, arrays_of
from daskspk.store.keys import Keyed


@dataclass(frozen=True)
class View(Keyed):
    """How the sparse systems see an utterance."""

    front: FrontEnd
    shape: PatchShape
    vad: Vad

    def patches(
        self, store: Store, batch: Batch, audio: Sequence[Artefact]
    ) -> Iterator[tuple[Patches, Array]]:
        """Each utterance's patches, and those of them that hold speech."""
        shape, rate, filters = self.shape, self.front.rate(batch), None
        if shape.bands:
            filters = mel_filters(
                rate, self.front.analysis(rate).fft, shape.bands, LOWEST, HIGHEST * rate
            )
        for magnitudes in self.front.spectra(store, batch, audio):
            found = Patches.of(magnitudes, filters, shape.exponent, shape.context)
            yield found, found.frames[speech_frames(found.energy, self.vad.depth, self.vad.rise)]


@stage("features")
def sample_patches(
    store: Store, batch: Batch, view: View, share: float, seed: int, audio: Sequence[Artefact] = ()
) -> Values:
    """A share of the speech patches, to train the background dictionary on."""
    kept = [
        speech[
            generator(seed, clip.id).permutation(len(speech))[: max(1, round(share * len(speech)))]
        ]
        for clip, (_, speech) in zip(batch.clips, view.patches(store, batch, audio), strict=True)
    ]
    return {"frames": np.vstack(kept), "lengths": np.array([len(each) for each in kept])}


@stage("background dictionary")
def start_dictionary(sample: Sequence[Array], size: int, seed: int) -> Values:
    return {"atoms": unit_rows(generator(seed, "atoms").permutation(np.vstack(sample))[:size])}


@stage("background dictionary", stored=False)
def accumulate_dictionary(
    patches: Sequence[Artefact], dictionary: Artefact, n_nonzero: int
) -> learning.KsvdSums:
    frames = unit_rows(np.vstack([*arrays_of(patches, "frames")]))
    return learning.accumulate(frames, dictionary["atoms"], n_nonzero)


@stage("background dictionary")
def estimate_dictionary(sums: learning.KsvdSums, dictionary: Artefact) -> Values:
    return {"atoms": learning.estimate(sums, dictionary["atoms"])}


@stage("background dictionary")
def level_dictionary(sample: Sequence[Array], dictionary: Artefact, n_nonzero: int) -> Values:
    return {"atoms": mca.at_speech_level(dictionary["atoms"], np.vstack(sample), n_nonzero)}


@stage("enrol")
def speaker_dictionary(
    store: Store,
    batch: Batch,
    view: View,
    background: Artefact,
    params: Dictionary,
    audio: Sequence[Artefact] = (),
) -> Values:
    """K-SVD from the background dictionary (section 4.1 of the paper; 3.1.3 differs), then cut."""
    speech = np.vstack([speech for _, speech in view.patches(store, batch, audio)])
    frames, start, n_nonzero = unit_rows(speech), unit_rows(background["atoms"]), params.n_nonzero
    atoms = ksvd(frames, start, n_nonzero, params.iterations, replace_idle=False)
    atoms = mca.prune(atoms, start, frames, params.speaker_atoms, params.prune, n_nonzero)
    atoms = mca.at_speech_level(ksvd(frames, atoms, n_nonzero, params.refits), speech, n_nonzero)
    return {"speaker_atoms": np.pad(atoms, ((0, params.speaker_atoms - len(atoms)), (0, 0)))[None]}


@stage("score")
def score_sparse(
    store: Store,
    batch: Batch,
    view: View,
    background: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    penalty: float,
    noise: NoiseDictionary | None,
    audio: Sequence[Artefact] = (),
) -> Values:
    """Identification: each test is coded over all the speakers at once."""
    joint, rows = _joint(models[0], background, penalty, view.shape.exponent), []
    for found, speech in view.patches(store, batch, audio):
        rows.append(joint.shares(_in_noise(joint, found, view, noise)[0], speech))
    return pick(np.array(rows), pairs)


@stage("score")
def verify_sparse(
    store: Store,
    batch: Batch,
    view: View,
    background: Artefact,
    models: Sequence[Artefact],
    pairs: Pairs | None,
    penalty: float,
    noise: NoiseDictionary | None,
    audio: Sequence[Artefact] = (),
) -> Values:
    """Verification: each trial is coded over the claimed speaker and the background alone."""
    others = _joint(None, background, penalty, view.shape.exponent)
    step = min(view.shape.context, 2)  # stacked frames overlap, and half of them tell as much

    def score(speakers: Array, wanted: Array) -> Array:
        claims, scores = mca.Claims.of(speakers, view.shape.exponent), np.zeros(wanted.shape)
        tests = zip(scores, wanted, view.patches(store, batch, audio), strict=True)
        for row, chosen, (found, speech) in tests:
            if chosen.any():
                coder, heard = _in_noise(others, found, view, noise)
                row[chosen] = claims.shares(coder, speech[::step], heard, chosen)
        return scores

    return score_blocks(score, models, "speaker_atoms", len(batch.clips), pairs)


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
    own = list(speakers["speaker_atoms"]) if speakers else []
    return mca.JointDictionary.of(own, background["atoms"], penalty, exponent)
