"""Features of each frame of speech, and samples of them to start training from."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from daskspk.arrays import Array
from daskspk.features.activity import speech_frames
from daskspk.features.cepstra import cepstra, mel_filters, with_deltas
from daskspk.features.normalisation import normalise
from daskspk.graph.batching import spread
from daskspk.graph.cost import Cost, joined
from daskspk.graph.node import Node, Values, stage, total
from daskspk.seeding import draw, generator
from daskspk.settings.section import Count, Positive, Section, Whole
from daskspk.store import LENGTHS, Artefact, Variable, arrays_of
from daskspk.systems.audio import Audio, Vad
from daskspk.systems.dataset import LabelledBatch

FRAMES = Variable("frames", "frame feature", "float32", "features of speech frames, end to end")


class Mfcc(Section):
    cepstra: Count = 24
    bands: Annotated[Count, Field(le=256)] = 40
    low: Annotated[float, Field(ge=0, le=1000)] = 60.0
    high: Annotated[float, Field(gt=1000)] | None = None
    floor: Annotated[Positive, Field(le=200)] = 15.0
    deltas: Annotated[Whole, Field(le=2)] = 1
    normalise: Literal["none", "cmn", "cmvn", "warp"] = "cmvn"

    @property
    def width(self) -> int:
        return self.cepstra * (1 + self.deltas)


def end_to_end(utterances: Sequence[Array]) -> Values:
    return {FRAMES: np.vstack(utterances), LENGTHS: np.array([len(each) for each in utterances])}


def features_cost(audio: Audio, width: int, share: float = 1) -> Cost:
    """Of keeping a share of the speech frames, `end_to_end`."""
    frames = round(share * audio.frames) + len(audio)
    shapes = {FRAMES: (frames, width), LENGTHS: (len(audio),)}
    return Cost(shapes, 4 * width * (frames + 3 * audio.longest)) + audio.cost()


@stage("features", cost=lambda audio, mfcc: features_cost(audio, mfcc.width))
def mfccs(audio: Audio, mfcc: Mfcc, vad: Vad) -> Values:
    """Normalised MFCCs of the speech frames."""
    high = min(mfcc.high or 0.475 * audio.rate, audio.rate / 2)
    filters = mel_filters(audio.rate, audio.analysis.fft, mfcc.bands, mfcc.low, high)
    utterances = []
    for magnitudes in audio.spectra():
        bands = np.square(magnitudes) @ filters.T
        frames = with_deltas(cepstra(bands, mfcc.cepstra, mfcc.floor), mfcc.deltas)
        speech = speech_frames(bands.sum(axis=1), vad.depth, vad.rise)
        utterances.append(normalise(frames[speech], mfcc.normalise))
    return end_to_end(utterances)


def sample_of(
    blocks: Sequence[Sequence[Node]], batches: Sequence[LabelledBatch], count: int, seed: int
) -> Node:
    """About `count` of the batches' frames. Seeds follow the ids, and no setting or key."""
    seeds = [draw(seed, *batch.draws, utterances[0].id) for batch, utterances in batches]
    return total(
        [
            sample_frames(features=block, seeds=own, count=count // len(blocks) + 1)
            for block, own in zip(blocks, spread(seeds, len(blocks)), strict=True)
        ],
        adder=join_samples,
    )


def _sampling(features: Sequence[Cost], count: int) -> Cost:
    frames, width = joined(features)[FRAMES]
    most = count + round(6 * count**0.5)  # each frame is drawn by chance
    return Cost(
        {FRAMES: (min(frames, most), width)}, 2 * max(f.nbytes for f in features), streams=True
    )


@stage("UBM", stored=False, cost=_sampling)
def sample_frames(features: Sequence[Artefact], seeds: Sequence[int], count: int) -> list[Array]:
    """About `count` frames, drawn evenly, with a seed for each batch."""
    share = count / sum(lengths.sum() for lengths in arrays_of(features, LENGTHS))
    batches = zip(seeds, arrays_of(features, FRAMES), strict=True)
    return [frames[generator(seed).random(len(frames)) < share] for seed, frames in batches]


@stage("add sums", stored=False, cost=joined)
def join_samples(parts: Sequence[Sequence[Array]]) -> list[Array]:
    return list(chain(*parts))
