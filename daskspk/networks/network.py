"""A pretrained network: its settings, the files that they pin, and loading it once."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, ValidationInfo, field_validator
from zict import LRU

from daskspk.arrays import Array, Hertz
from daskspk.audio.signal import Signal
from daskspk.errors import DamagedError, DaskspkError
from daskspk.networks.files import HUB_NAME, Files, Repository
from daskspk.networks.library import Description, Library
from daskspk.networks.onnx import Onnx
from daskspk.networks.running import Runner
from daskspk.networks.speechbrain import HYPERPARAMETERS, SpeechBrain
from daskspk.networks.transformers import EXTRACTORS, Transformers
from daskspk.sources import source_digest

KEPT_LOADED = 3  # networks in a process; it works on one system after another

_loaded: LRU[str, Runner] = LRU(KEPT_LOADED, {})
_lock = threading.RLock()  # a worker's threads share its networks, and run one at a time


class Network(Description):
    """An embedder or an enhancer from Hugging Face or a folder. It needs no experiment.

    Call it with `(waveform, rate)` for an embedding. `pinned().model_dump(mode="json")` describes
    it, so that `Network(**description)` loads the very same weights.

    Attributes:
        library: "transformers", "speechbrain", "wespeaker", "3d-speaker", "nemo" or "onnx". By
            default the model's files tell.
        model: A name on Hugging Face, a folder, or an ONNX file.
        revision: A branch, tag or commit on Hugging Face; or the digest that a folder must have.
        file: Which ONNX file to use, if the model has several.
        layers: The hidden states of a `transformers` encoder to pool. 0 is the first layer's input.
        pad: Whether Whisper's input is padded to 30 s, as in its training.
        sample_rate: Of an ONNX model that does not state its own. The default is 16 kHz.
        window: Longer audio is cut into equal pieces of at most this many seconds.
        trust_code: Whether code that comes with the model may run.
    """

    _files: Files | None = PrivateAttr(None)
    _pinned: Network | None = PrivateAttr(None)

    @field_validator("model")
    @classmethod
    def _located(cls, model: str, info: ValidationInfo) -> str:
        """A path becomes absolute, which tells it from a name on the hub."""
        path = Path((info.context or {}).get("folder", ""), Path(model).expanduser())
        return model if HUB_NAME.fullmatch(model) and not path.exists() else str(path.absolute())

    def pinned(self) -> Network:
        """The same with its files fetched, and with its revision and all its settings filled in."""
        if self._files:
            return self
        if not self._pinned:
            with self._explained("cannot use the model"):
                self._pinned = self._pin()
        return self._pinned

    @property
    def files(self) -> Files:
        files = self.pinned()._files
        assert files
        return files

    @property
    def rate(self) -> Hertz:
        """What the model was trained on. Other audio is resampled."""
        return self.pinned().sample_rate or 0

    @property
    def dimension(self) -> int:
        with self._running() as runner:
            return runner.dimension

    @property
    def shortest(self) -> int:
        """The fewest samples that the model takes. Shorter audio is repeated to that length."""
        with self._running() as runner:
            return runner.shortest

    @property
    def memory(self) -> float:
        """The bytes that its library and its weights take in each process that runs it."""
        return self.pinned().toolkit.memory + self.files.size

    @property
    def identity(self) -> list[Any]:
        """For keys, which do not depend on where the files lie."""
        own = self.pinned()
        settings = own.model_dump(exclude={"model", "trust_code"})
        return [settings, source_digest(__name__), release(own.toolkit.packages[0])]

    @property
    def toolkit(self) -> Library:
        if self.library == "transformers":
            return Transformers()
        return SpeechBrain() if self.library == "speechbrain" else Onnx()

    def __call__(self, waveform: Array, rate: Hertz) -> Array:
        """The embedding of one mono waveform."""
        vector: Array = self.embed([waveform], rate)[0]
        return vector

    def embed(self, waveforms: Sequence[Array], rate: Hertz) -> Array:
        """A row for each mono waveform. No row depends on the other waveforms."""
        resampled = [self._resampled(waveform, rate) for waveform in waveforms]
        with self._running() as runner:
            return runner.embed(resampled)

    def enhance(self, waveform: Array, rate: Hertz) -> Array:
        """One mono waveform through an enhancer, and back at its own rate."""
        resampled = self._resampled(waveform, rate)
        with self._running(enhancer=True) as runner:
            return Signal.of(runner.enhance(resampled), self.rate).resampled(rate).samples

    def _resampled(self, waveform: Array, rate: Hertz) -> Array:
        signal = Signal.of(waveform, rate)
        if signal.samples.ndim != 1 or not signal.samples.size:
            raise DaskspkError(f"a waveform is one row of samples, not {signal.samples.shape}")
        return signal.resampled(self.rate).samples

    def _pin(self) -> Self:
        if self.library:
            _require(self.toolkit)
        repository = Repository.find(self.model, self.revision)
        own = self.model_copy(update={"library": self.library or _library_of(repository.names)})
        _require(own.toolkit)
        files = repository.fetch(own.toolkit.needed(own, repository.names), self.revision)
        settings = own.toolkit.settings(own, files.folder)
        for key in ("file", "layers", "pad", "sample_rate"):
            if getattr(self, key) not in (None, settings.get(key)):
                fixed = f"its {key} is {settings[key]}" if key in settings else f"it has no {key}"
                raise DaskspkError(f"{fixed}; remove that key")
        pinned = own.model_copy(update=settings | {"revision": files.revision})
        pinned._files = files
        return pinned

    @contextmanager
    def _running(self, *, enhancer: bool = False) -> Iterator[Runner]:
        own = self.pinned()
        key, toolkit = repr([own.identity, enhancer]), own.toolkit
        with _lock:
            if key not in _loaded:
                load, gpu = toolkit.enhancer if enhancer else toolkit.embedder, toolkit.sees_gpu()
                with own.files.opened() as folder, self._explained("cannot load"):
                    _loaded[key] = Runner(
                        load(own, folder, gpu=gpu), own.rate, own.window or 0, gpu
                    )
            with self._explained("cannot run"):
                yield _loaded[key]

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except DamagedError:
            raise
        except Exception as error:  # each library has errors of its own
            cause = error if isinstance(error, DaskspkError) else f"{type(error).__name__}: {error}"
            raise DaskspkError(f"{what} {self.model}: {cause}") from None


def lacking(packages: Sequence[str]) -> list[str]:
    return [name for name in packages if not find_spec(name)]


def _require(library: Library) -> None:
    if absent := lacking(library.packages):
        raise DaskspkError(
            f"it needs {' and '.join(absent)}; pip install 'daskspk[{library.extra}]'"
        )


def _library_of(names: Sequence[str]) -> str:
    if HYPERPARAMETERS in names:
        return "speechbrain"
    if not set(EXTRACTORS).isdisjoint(names):
        return "transformers"
    if any(name.endswith(".onnx") for name in names):
        return "onnx"
    raise DaskspkError(
        f"it has no {HYPERPARAMETERS} (SpeechBrain), {EXTRACTORS[0]} (transformers) or .onnx file; "
        "export it to ONNX, or call it from a plug-in"
    )


@cache
def release(package: str) -> str:
    """Empty if it is not installed. onnxruntime is also published as onnxruntime-gpu."""
    found = (each for name in (package, f"{package}-gpu") for each in distributions(name=name))
    return next((each.version for each in found), "")
