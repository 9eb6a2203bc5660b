"""From waveforms, through an enhancer, to spectra and cepstra."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import soxr

from daskspk.arrays import Array, Hertz
from daskspk.audio.levels import rms_level
from daskspk.enhance import enhance
from daskspk.features.activity import speech_frames
from daskspk.features.cepstra import cepstra, mel_filters, with_deltas
from daskspk.features.normalisation import normalise
from daskspk.features.spectra import Analysis
from daskspk.settings.enhancers import Enhancer
from daskspk.settings.params import Mfcc, Params, Spectrum, Vad
from daskspk.stages.mixing import Batch, listen
from daskspk.stages.node import Values, stage
from daskspk.store import Store
from daskspk.store.keys import Keyed


@dataclass(frozen=True)
class FrontEnd(Keyed):
    spectrum: Spectrum
    enhancer: str
    params: Enhancer | None
    sample_rate: Hertz | None

    @classmethod
    def of(cls, params: Params) -> "FrontEnd":
        own = getattr(params, params.enhancer, None)
        return cls(params.spectrum, params.enhancer, own, params.sample_rate)

    def rate(self, batch: Batch) -> Hertz:
        return self.sample_rate or batch.rate

    def analysis(self, rate: Hertz) -> Analysis:
        return Analysis.of(rate, **self.spectrum.model_dump())

    def enhance(self, magnitudes: Array, analysis: Analysis) -> Array:
        if self.params is None:
            return magnitudes
        return enhance(magnitudes, analysis, self.enhancer, self.params)

    def spectra(self, store: Store, batch: Batch) -> Iterator[Array]:
        """Each utterance's enhanced (frames, bins) magnitudes, with its gain taken out."""
        analysis = self.analysis(self.rate(batch))
        for clip, mixture in zip(batch.clips, listen(store, batch), strict=True):
            waveform = mixture.waveform - mixture.waveform.mean()
            if analysis.rate != batch.rate:
                waveform = soxr.resample(waveform, batch.rate, analysis.rate)
            waveform *= np.float32(10 ** (-rms_level(waveform) / 20))
            magnitudes = self.enhance(analysis.magnitudes(waveform), analysis)
            if not np.isfinite(magnitudes).all():
                raise ValueError(f"the spectrum of {clip.id} is not finite")
            yield magnitudes


@stage("features", version=1)
def features(store: Store, batch: Batch, front: FrontEnd, mfcc: Mfcc, vad: Vad) -> Values:
    """Normalised MFCCs of the speech frames."""
    rate = front.rate(batch)
    high = min(mfcc.high or 0.475 * rate, rate / 2)
    filters = mel_filters(rate, front.analysis(rate).fft, mfcc.bands, mfcc.low, high)
    utterances = []
    for magnitudes in front.spectra(store, batch):
        bands = np.square(magnitudes) @ filters.T
        frames = with_deltas(cepstra(bands, mfcc.cepstra, mfcc.floor), mfcc.deltas)
        speech = speech_frames(bands.sum(axis=1), vad.depth, vad.rise)
        utterances.append(normalise(frames[speech], mfcc.normalise))
    return {"frames": np.vstack(utterances), "lengths": np.array([len(u) for u in utterances])}
