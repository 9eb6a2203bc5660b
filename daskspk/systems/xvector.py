"""A small x-vector network, trained on the background in a chain of stored tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, chain, cycle, islice
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from daskspk.arrays import TINY, Array, Hertz, Seconds
from daskspk.audio.mixing import ASSORTED
from daskspk.audio.signal import Signal
from daskspk.conditions.noise import NoiseType
from daskspk.corpus.clips import Packs
from daskspk.corpus.manifest import Utterance
from daskspk.errors import DaskspkError
from daskspk.features.spectra import Analysis
from daskspk.graph.cost import FLOPS, Cost, joined
from daskspk.graph.node import Node, Values, stage
from daskspk.models import xvector
from daskspk.models.xvector import BANDS, DIMENSIONS, Layout, layout_of, size_of
from daskspk.networks.library import Library
from daskspk.networks.network import lacking
from daskspk.seeding import draw, generator, shuffled
from daskspk.settings.section import Count, Section
from daskspk.store import LENGTHS, Artefact, Store, Variable
from daskspk.systems.audio import Audio
from daskspk.systems.base import known, power_of_two
from daskspk.systems.dataset import Dataset, LabelledBatch
from daskspk.systems.trained import VECTORS, Trained
from daskspk.systems.vectors import VectorRecogniser, mean_of

STEPS_PER_TASK = 400
MOST_SPEECH: Seconds = 5400  # that one task holds; with more, each task gets another sample
MOST_CLIPS, CLIP_FRAMES = 600, 300  # of noise
RECORDED = 1 / 3  # of those, if there are training noises
FRAMES_PER_STEP = 9600  # for estimates

SPECTRA = Variable("spectra", "frame bin", "float16", "magnitudes of all frames, end to end")
NOISE = Variable("noise", "clip moment band", "float32", "band powers of training noise")
NETWORK = Variable("network", "weight", "float32", "a network's arrays, end to end")
MOMENTS = Variable("moments", "order weight", "float32", "running moments of their gradients")


class Xvector(Section):
    channels: Annotated[Count, Field(ge=8, le=1024)] | None = None
    steps: Annotated[Count, Field(le=1_000_000)] | None = None
    speeds: Annotated[Count, Field(le=15)] = 5
    networks: Annotated[Count, Field(le=16)] = 1


class Xvectors(VectorRecogniser):
    name = "x-vector"

    multi_condition: bool = True
    scoring: Literal["plda", "cosine"] = "cosine"
    xvector: Xvector = Xvector()

    def sized(self, data: Dataset) -> Self:
        if lacking(["torch"]):
            raise DaskspkError("an x-vector needs PyTorch; pip install 'daskspk[neural]'")
        hours, own = data.seconds(data.background("x-vector")) / 3600, self.xvector
        sizes = {
            "channels": own.channels or power_of_two(128 * hours ** (1 / 3), 128, 512),
            "steps": own.steps or max(100 * round(15 * hours**0.5), 100),
        }
        sized = super().sized(data).with_values(xvector=sizes)
        return sized.with_optional_lda(data, own.networks * DIMENSIONS)

    def train(self, data: Dataset) -> Trained:
        chains = [self._chain(data, number) for number in range(self.xvector.networks)]
        embed = XvectorExtractor(known(self.xvector.channels), chains)
        return self.train_scoring(embed, data, mean_of(embed, data, self.front, noisy=False))

    def _chain(self, data: Dataset, number: int) -> Node:
        own, background = self.xvector, data.background("x-vector")
        speakers = {name: i for i, name in enumerate(sorted({u.speaker for u in background}))}
        analysis = data.audio(data.batches(background[:1])[0].batch, self.front).analysis
        recorded = list(data.train_noises.values()) * self.multi_condition
        clips = min(known(own.steps), MOST_CLIPS)
        noise = noise_bands(
            noises=recorded, count=clips, rate=data.rate.audio, analysis=analysis, seed=data.seed
        )
        channels, classes = known(own.channels), len(speakers) * own.speeds
        state = start_network(channels=channels, classes=classes, seed=draw(data.seed, number))
        for steps in batched(range(total := known(own.steps)), STEPS_PER_TASK, strict=False):
            seed = draw(data.seed, number, steps[0])
            batches = _speech_for(data, background, seed)
            state = train_network(
                state=state,
                speech=[training_spectra(audio=data.audio(b, self.front)) for b, _ in batches],
                speakers=np.array([speakers[u.speaker] for _, some in batches for u in some]),
                noise=noise,
                analysis=analysis,
                channels=channels,
                speeds=own.speeds,
                steps=(steps[0], steps[-1] + 1, total),
                seed=seed,
            )
        return finish_network(state=state, channels=channels)


@dataclass(frozen=True)
class XvectorExtractor:
    channels: int
    networks: Sequence[Node]

    def __call__(self, audio: Audio) -> Node:
        return xvectors(audio=audio, networks=self.networks, channels=self.channels)


def _speech_for(data: Dataset, background: Sequence[Utterance], seed: int) -> list[LabelledBatch]:
    if data.seconds(background) <= MOST_SPEECH:
        return data.training("x-vector")
    order = shuffled(background, seed, key=lambda u: u.id)
    ends = np.cumsum([data.seconds([u]) for u in order])
    return data.batches(sorted(order[: np.searchsorted(ends, MOST_SPEECH) + 1], key=lambda u: u.id))


def _with_centres(channels: int, size: int) -> Layout:
    """Of a network in training, which has `size` numbers with the centres of its classes."""
    layout = layout_of(channels)
    return layout | {"centres": ((size - size_of(layout)) // DIMENSIONS, DIMENSIONS)}


def _spectra_cost(audio: Audio) -> Cost:
    own = Cost({SPECTRA: (audio.frames + len(audio), audio.analysis.fft // 2 + 1)})
    return own + Cost({LENGTHS: (len(audio),)}, own.nbytes) + audio.cost()


@stage("features", cost=_spectra_cost)
def training_spectra(audio: Audio) -> Values:
    spectra = [each.astype(np.float16) for each in audio.spectra()]
    return {SPECTRA: np.vstack(spectra), LENGTHS: np.array([len(each) for each in spectra])}


@stage(
    "make noise", cost=lambda count: Cost({NOISE: (count, CLIP_FRAMES, BANDS)}, 2**24, count / 50)
)
def noise_bands(
    store: Store,
    noises: Sequence[NoiseType],
    count: int,
    rate: Hertz,
    analysis: Analysis,
    seed: int,
) -> Values:
    """Clips of the training noises and of `assorted`, drawn at the audio's `rate`."""
    packs, filters = Packs(store), xvector.band_filters(analysis)
    samples = (CLIP_FRAMES * analysis.hop + analysis.window) * rate // analysis.rate + 1
    kinds = chain(islice(cycle(noises), round(RECORDED * count)), cycle([NoiseType(ASSORTED)]))
    clips = np.empty((count, CLIP_FRAMES, BANDS), np.float32)
    for number, kind in enumerate(islice(kinds, count)):
        drawn = kind.draw(packs, samples, rate, generator(seed, "x-vector", number))[0]
        magnitudes = analysis.magnitudes(Signal.of(drawn, rate).resampled(analysis.rate).samples)
        power = np.square(magnitudes[:CLIP_FRAMES]) @ filters
        clips[number] = power / (power.mean() + TINY)
    return {NOISE: clips}


def _state_cost(channels: int, classes: int) -> Cost:
    size = size_of(layout_of(channels)) + classes * DIMENSIONS
    return Cost({NETWORK: (size,), MOMENTS: (2, size)}, 12 * size)


@stage("x-vector", cost=_state_cost)
def start_network(channels: int, classes: int, seed: int) -> Values:
    layout = _with_centres(channels, _state_cost(channels, classes).length(NETWORK))
    weights = xvector.first_weights(layout, generator(seed))
    return {NETWORK: weights, MOMENTS: np.zeros((2, len(weights)))}


def _network_cost(channels: int, frames: float, at_once: float, passes: int = 1) -> Cost:
    seconds = 2 * passes * frames * size_of(layout_of(channels)) / FLOPS
    return Cost({}, Library.memory + 40 * passes * at_once * channels, seconds)


def _training(
    state: Cost, speech: Sequence[Cost], noise: Cost, channels: int, steps: tuple[int, int, int]
) -> Cost:
    own = _network_cost(channels, (steps[1] - steps[0]) * FRAMES_PER_STEP, FRAMES_PER_STEP, 3)
    return own + Cost(state.shapes, 2 * state.nbytes + joined(speech).nbytes + noise.nbytes)


@stage("x-vector", cost=_training)
def train_network(
    state: Artefact,
    speech: Sequence[Artefact],
    speakers: Array,
    noise: Artefact,
    analysis: Analysis,
    channels: int,
    speeds: int,
    steps: tuple[int, int, int],
    seed: int,
) -> Values:
    """`steps` are this task's first, the one after its last, and the number in all."""
    from daskspk.neural import training
    from daskspk.neural.examples import Examples

    examples = Examples(
        [u for part in speech for u in np.split(part.once(SPECTRA), part[LENGTHS].cumsum()[:-1])],
        speakers,
        noise.once(NOISE),
        analysis,
        xvector.speeds_of(speeds),
        seed,
        training.device(),
    )
    layout = _with_centres(channels, state.length(NETWORK))
    weights, moments, loss = training.train(
        state.once(NETWORK), state.once(MOMENTS), layout, examples, range(*steps[:2]), steps[2]
    )
    if not np.isfinite(weights).all():
        raise ValueError("the network's weights are not finite")
    return {NETWORK: weights, MOMENTS: moments, "loss": loss}


@stage("x-vector", cost=lambda channels: Cost({NETWORK: (size_of(layout_of(channels)),)}))
def finish_network(state: Artefact, channels: int) -> Values:
    """Without what only training needs."""
    return {NETWORK: state.rows(NETWORK, 0, size_of(layout_of(channels)))}


def _embedding(audio: Audio, networks: Sequence[Cost], channels: int) -> Cost:
    own = _network_cost(channels, len(networks) * audio.frames, audio.longest)
    return own + Cost({VECTORS: (len(audio), len(networks) * DIMENSIONS)}) + audio.cost()


@stage("embed", cost=_embedding)
def xvectors(audio: Audio, networks: Sequence[Artefact], channels: int) -> Values:
    from daskspk.neural.network import embed

    filters = xvector.band_filters(audio.analysis)
    powers = (np.square(magnitudes) @ filters for magnitudes in audio.spectra())
    return {VECTORS: embed([each[NETWORK] for each in networks], layout_of(channels), powers)}
