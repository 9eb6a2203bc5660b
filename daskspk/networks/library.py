"""What describes a network, and what each library must offer to run one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.settings.section import Section, Several, Whole

# From (waveforms, samples) to a row for each. The lengths are equal, so nothing is padded.
type Forward = Callable[[Array], Array]


class Description(Section):
    """The settings of a network. Those that are None come from the model."""

    library: (
        Literal["transformers", "speechbrain", "onnx", "wespeaker", "3d-speaker", "nemo"] | None
    ) = None
    model: Annotated[str, Field(min_length=1)]
    revision: Annotated[str, Field(min_length=1)] | None = None
    file: str | None = None
    layers: Annotated[Several[Whole], Field(min_length=1)] | None = None
    pad: bool | None = None
    sample_rate: Annotated[int, Field(ge=8_000, le=48_000)] | None = None
    window: Annotated[float, Field(ge=1, le=1800)] | None = None
    trust_code: bool = False


class Library(ABC):
    """Only `embedder`, `enhancer` and `sees_gpu` may import PyTorch, which takes seconds."""

    extra: ClassVar[str]  # of daskspk, which installs it
    packages: ClassVar[tuple[str, ...]]  # the first one's release goes into keys
    memory: ClassVar[float] = 6e8  # bytes that importing it takes

    @abstractmethod
    def needed(self, network: Description, names: Sequence[str]) -> list[str]:
        """Which of a model's files it reads."""

    @abstractmethod
    def settings(self, network: Description, folder: Path) -> dict[str, Any]:
        """All the settings that this model has, as its files and the description give them."""

    @abstractmethod
    def embedder(self, network: Description, folder: Path, *, gpu: bool) -> Forward:
        """Load a network that returns vectors."""

    def enhancer(self, network: Description, folder: Path, *, gpu: bool) -> Forward:
        """Load a network that returns waveforms."""
        raise NotImplementedError

    def sees_gpu(self) -> bool:
        import torch

        return bool(torch.cuda.is_available())


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Dask supplies the parallelism."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def inference() -> Iterator[None]:
    """PyTorch with no gradients, on one thread."""
    import torch

    with one_torch_thread(), torch.inference_mode():
        yield


def refuse_code(network: Description, what: str) -> None:
    if not network.trust_code:
        raise DaskspkError(
            f"it would run code that comes with it ({what}); if you trust its authors, set "
            "trust_code = true"
        )
