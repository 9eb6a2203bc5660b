"""An embedder from an ONNX file: `call = "daskspk.onnx:Embedder"`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskspk.arrays import Array, Hertz
from daskspk.errors import DaskspkError
from daskspk.features.cepstra import mel_filters
from daskspk.features.spectra import Analysis


class Embedder:
    """The model takes (1, samples) or, with `bands`, (1, frames, bands) log mel energies.

    Those are as Kaldi's defaults with a Hamming window, less their mean over time.
    """

    def __init__(
        self,
        model: str,
        bands: int = 0,
        output: str | None = None,
        providers: Sequence[str] = ("CPUExecutionProvider",),
    ) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise DaskspkError("ONNX models need `pip install onnxruntime`") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, providers=list(providers))
        self._bands, self._outputs = bands, [output] if output else None

    def __call__(self, waveform: Array, rate: Hertz) -> Any:
        given = waveform
        if self._bands:
            analysis = Analysis.of(rate, fft=16, preemphasis=0.97)
            filters = mel_filters(rate, analysis.fft, self._bands, 20, rate / 2)
            given = np.log(np.square(analysis.magnitudes(waveform * 2**15)) @ filters.T + 1e-7)
            given -= given.mean(axis=0)
        name = self._session.get_inputs()[0].name
        return self._session.run(self._outputs, {name: given[None]})[0]
