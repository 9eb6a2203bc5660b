"""An embedder from an ONNX file, as a plug-in: `call = "daskspk.onnx:Embedder"`."""

from collections.abc import Sequence
from typing import Any

from daskspk.arrays import Array, Hertz
from daskspk.errors import DaskspkError
from daskspk.networks.front_ends import wespeaker
from daskspk.networks.network import lacking
from daskspk.networks.onnx import CPU, Onnx, session


class Embedder:
    """The model takes (1, samples) or, with `bands`, WeSpeaker's (1, frames, bands) features.

    It is for choosing the `output` or onnxruntime's `providers`; a `Network` does the rest better.
    """

    def __init__(
        self,
        model: str,
        bands: int = 0,
        output: str | None = None,
        providers: Sequence[str] = (CPU,),
    ) -> None:
        if lacking(Onnx.packages):
            raise DaskspkError("ONNX models need `pip install 'daskspk[onnx]'`")
        self._session = session(model, providers)
        self._bands, self._outputs = bands, [output] if output else None

    def __call__(self, waveform: Array, rate: Hertz) -> Any:
        given = wespeaker(waveform, rate, self._bands) if self._bands else waveform
        name = self._session.get_inputs()[0].name
        return self._session.run(self._outputs, {name: given[None]})[0]
