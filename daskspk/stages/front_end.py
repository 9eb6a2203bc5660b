"""From waveforms, through an enhancer, to spectra and cepstra."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from daskspk.arrays import Array, Hertz
from daskspk.audio.levels import rms_level
from daskspk.enhance import enhance, restore
from daskspk.features.activity import speech_frames
from daskspk.features.cepstra import cepstra, mel_filters, with_deltas
from daskspk.features.normalisation import normalise
from daskspk.features.scene import Scene
from daskspk.features.spectra import Analysis
from daskspk.settings.enhancers import Enhancer
from daskspk.settings.params import Mfcc, Params, Spectrum, Vad
from daskspk.stages.mixing import Batch, listen
from daskspk.stages.node import Values, stage
from daskspk.store import Artefact, Store
from daskspk.store.keys import Keyed


@dataclass(frozen=True)
class FrontEnd(Keyed):
    spectrum: Spectrum
    enhancer: str
    params: Enhancer | None
    sample_rate: Hertz | None

    @classmethod
    def of(cls, params: Params) -> FrontEnd:
        """A user's enhancer is a stage of its own, whose `audio` the methods are given."""
        name = params.enhancer if isinstance(params.enhancer, str) else "none"
        return cls(params.spectrum, name, getattr(params, name, None), params.sample_rate)

    @classmethod
    def plain(cls, sample_rate: Hertz | None) -> FrontEnd:
        return cls(Spectrum(), "none", None, sample_rate)

    def rate(self, batch: Batch) -> Hertz:
        return self.sample_rate or batch.rate

    def analysis(self, rate: Hertz) -> Analysis:
        return Analysis.of(rate, **self.spectrum.model_dump())

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        if self.params is None:
            return magnitudes
        return enhance(magnitudes, analysis, self.enhancer, self.params)

    def heard(self, store: Store, batch: Batch, audio: Sequence[Artefact]) -> Iterator[Array]:
        """Each mixture at the system's rate, or what a user's enhancer made of it."""
        if not audio:
            rate = self.rate(batch)
            for waveform, *_ in listen(store, batch):
                yield waveform if rate == batch.rate else soxr.resample(waveform, batch.rate, rate)
            return
        places = {
            name: (part, end - length, end)
            for part in audio
            for name, length, end in zip(
                part.notes["ids"], part["lengths"], part["lengths"].cumsum(), strict=True
            )
        }
        for part, start, stop in (places[clip.id] for clip in batch.clips):
            yield part.rows("samples", int(start), int(stop))

    def waveforms(self, store: Store, batch: Batch, audio: Sequence[Artefact]) -> Iterator[Array]:
        for waveform in self.heard(store, batch, audio):
            analysis, own = self.analysis(self.rate(batch)), self.params
            yield restore(waveform, analysis, self.enhancer, own)[0] if own else waveform

    def spectra(self, store: Store, batch: Batch, audio: Sequence[Artefact]) -> Iterator[Array]:
        """Each utterance's enhanced (frames, bins) magnitudes, with its gain taken out."""
        analysis = self.analysis(self.rate(batch))
        for heard in self.heard(store, batch, audio):
            magnitudes = self.enhance(analysis.magnitudes(levelled(heard)), analysis)
            if not np.isfinite(magnitudes).all():
                raise ValueError("the spectrum is not finite")
            yield magnitudes

    def scenes(
        self, store: Store, batch: Batch, audio: Sequence[Artefact], bands: int, rise: float
    ) -> Iterator[Scene]:
        analysis = self.analysis(self.rate(batch))
        return (Scene.of(each, analysis, bands, rise) for each in self.spectra(store, batch, audio))


def levelled(waveform: Array) -> Array:
    """With a mean of zero and a power of one."""
    centred: Array = waveform - waveform.mean()
    centred *= np.float32(10 ** (-rms_level(centred) / 20))
    return centred


@stage("features")
def features(
    store: Store,
    batch: Batch,
    front: FrontEnd,
    mfcc: Mfcc,
    vad: Vad,
    audio: Sequence[Artefact] = (),
) -> Values:
    """Normalised MFCCs of the speech frames."""
    rate = front.rate(batch)
    high = min(mfcc.high or 0.475 * rate, rate / 2)
    filters = mel_filters(rate, front.analysis(rate).fft, mfcc.bands, mfcc.low, high)
    utterances = []
    for magnitudes in front.spectra(store, batch, audio):
        bands = np.square(magnitudes) @ filters.T
        frames = with_deltas(cepstra(bands, mfcc.cepstra, mfcc.floor), mfcc.deltas)
        speech = speech_frames(bands.sum(axis=1), vad.depth, vad.rise)
        utterances.append(normalise(frames[speech], mfcc.normalise))
    return {"frames": np.vstack(utterances), "lengths": np.array([len(u) for u in utterances])}
