"""What a stage listens to: a batch of utterances, degraded, resampled and enhanced."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import Field

from daskspk.arrays import Array, Hertz
from daskspk.audio.levels import rms_level
from daskspk.audio.signal import Signal
from daskspk.conditions.batch import Batch, render
from daskspk.corpus.clips import SAMPLES
from daskspk.enhance.base import Enhancer, SpectralEnhancer
from daskspk.features.scene import Scene
from daskspk.features.spectra import Analysis
from daskspk.graph.cost import Cost
from daskspk.graph.node import Node, Source, Values, stage
from daskspk.graph.utterance import UTTERANCE
from daskspk.plugins.checks import checked_waveform
from daskspk.settings.section import Positive, Section, Share
from daskspk.store import LENGTHS, Artefact, Store
from daskspk.store.keys import Keyed

SPEECH = 0.62  # the usual share of frames that hold speech, for estimates of time
USERS_CODE = 1e-2  # a guess at its seconds of work for each second of audio


class Spectrum(Section):
    window: Annotated[float, Field(ge=0.005, le=0.1)] = 0.025
    hop: Annotated[float, Field(ge=0.002, le=0.05)] = 0.01
    fft: Annotated[int, Field(ge=16, le=8192, multiple_of=2)] = 512
    preemphasis: Annotated[Share, Field(lt=1)] = 0.0


class Vad(Section):
    depth: Positive = 30.0
    rise: Share = 0.2


@dataclass(frozen=True)
class FrontEnd:
    """How one system takes in any audio."""

    rate: Hertz
    spectrum: Spectrum = field(default_factory=Spectrum)
    enhancer: Enhancer | None = None

    def audio(
        self, batch: Batch, parts: Callable[[], Sequence[Batch]], *, stored: bool = False
    ) -> Audio:
        """Audio that is stored, as some enhancers' is, lies in `parts`, which hold the clips."""
        enhancer, nodes = self.enhancer, []
        if enhancer and not enhancer.spectral:
            nodes = [enhanced_audio(audio=Audio(b, self.rate), enhancer=enhancer) for b in parts()]
            enhancer = None
        elif stored:
            nodes = [degraded_audio(audio=Audio(b, self.rate)) for b in parts()]
        spectral = cast(SpectralEnhancer | None, enhancer)
        return Audio(batch, self.rate, self.spectrum, spectral, bool(nodes), nodes)


@dataclass(frozen=True)
class Audio(Keyed, Source):
    """A batch of utterances, as one system takes them in. A stage reads them from its methods."""

    batch: Batch
    rate: Hertz
    spectrum: Spectrum = field(default_factory=Spectrum)
    enhancer: SpectralEnhancer | None = None
    is_stored: bool = False
    # Any other enhancer is a stage of its own, as is a slow channel: these are its nodes or, in a
    # task, their artefacts.
    stored: Sequence[Any] = field(default=(), compare=False)
    store: Store | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.batch.clips)

    @property
    def analysis(self) -> Analysis:
        return Analysis.of(self.rate, **self.spectrum.model_dump())

    @property
    def components(self) -> tuple[Any, ...]:
        return self.batch, self.enhancer

    @property
    def frames(self) -> int:
        """At most how many it has in all."""
        return ceil(self.batch.seconds * self.rate / round(self.spectrum.hop * self.rate))

    @property
    def longest(self) -> int:
        """At most how many frames one utterance has."""
        return ceil(self.frames * self.batch.longest / self.batch.seconds)

    def cost(self, *, waveforms: bool = False) -> Cost:
        """Of reading its spectra, or its waveforms, and of two more arrays of a spectrum's size."""
        frames, enhancer = 3.0 * self.longest, self.enhancer
        if enhancer:
            block = min(self.longest, 1.5 * enhancer.block / self.spectrum.hop)
            frames += 12 * block + 10 * waveforms * self.longest
        spectra = Cost(working=frames * 4 * (self.analysis.fft // 2 + 1))
        work = enhancer.seconds_per_second if enhancer else 0
        return spectra + self.batch.cost(work + (0 if self.is_stored else self.batch.work))

    def nodes(self) -> Sequence[Node]:
        return self.stored

    def opened(self, store: Store | None, artefacts: Sequence[Artefact]) -> Self:
        return replace(self, stored=artefacts, store=store)

    def waveforms(self) -> Iterator[Array]:
        """Each utterance's enhanced float32 samples, at `rate`."""
        for waveform in self._stored_or_mixed():
            yield self.enhancer.restore(waveform, self.analysis)[0] if self.enhancer else waveform

    def spectra(self) -> Iterator[Array]:
        """Each utterance's enhanced (frames, bins) magnitudes, with its gain taken out."""
        analysis = self.analysis
        for waveform in self._stored_or_mixed():
            magnitudes = analysis.magnitudes(levelled(waveform))
            if self.enhancer:
                magnitudes = self.enhancer.in_blocks(magnitudes, analysis)
            if not np.isfinite(magnitudes).all():
                raise ValueError("the spectrum is not finite")
            yield magnitudes

    def scenes(self, bands: int, rise: float) -> Iterator[Scene]:
        analysis = self.analysis
        return (Scene.of(each, analysis, bands, rise) for each in self.spectra())

    def signals(self) -> Iterator[Signal]:
        """Each utterance before any enhancer."""
        assert self.store, "only a task can read audio"
        return (each.signal.resampled(self.rate) for each in render(self.store, self.batch))

    def references(self) -> Iterator[Array]:
        """Each utterance's clean samples, cropped as it is, at `rate`."""
        clean = replace(self, batch=replace(self.batch, mixing=None, channel=()))
        return (signal.samples for signal in clean.signals())

    def _stored_or_mixed(self) -> Iterator[Array]:
        if not self.stored:
            yield from (signal.samples for signal in self.signals())
            return
        places = {
            name: (part, end - length, end)
            for part in self.stored
            for name, length, end in zip(
                part.notes["ids"], part[LENGTHS], part[LENGTHS].cumsum(), strict=True
            )
        }
        for clip in self.batch.clips:
            UTTERANCE.set(clip.id)
            part, start, stop = places[clip.id]
            yield part.rows(SAMPLES, int(start), int(stop))


def levelled(waveform: Array) -> Array:
    """With a mean of zero and a power of one."""
    centred: Array = waveform - waveform.mean()
    centred *= np.float32(10 ** (-rms_level(centred) / 20))
    return centred


def _storing(audio: Audio) -> Cost:
    samples = ceil(audio.batch.seconds * audio.rate) + len(audio)
    return Cost({SAMPLES: (samples,), LENGTHS: (len(audio),)}, 4 * samples) + audio.cost()


def _end_to_end(audio: Audio, waveforms: Sequence[Array]) -> Values:
    return {
        SAMPLES: np.concatenate(waveforms),
        LENGTHS: np.array([len(waveform) for waveform in waveforms]),
        "ids": [clip.id for clip in audio.batch.clips],
    }


@stage("mix", cost=_storing)
def degraded_audio(audio: Audio) -> Values:
    """For all the systems that hear it at one rate."""
    return _end_to_end(audio, [signal.samples for signal in audio.signals()])


@stage(
    "enhance", cost=lambda audio: _storing(audio) + Cost({}, 0, USERS_CODE * audio.batch.seconds)
)
def enhanced_audio(audio: Audio, enhancer: Enhancer) -> Values:
    waveforms = [
        checked_waveform(enhancer.name, enhancer(signal).samples, signal.samples, signal.rate)
        for signal in audio.signals()
    ]
    return _end_to_end(audio, waveforms)
