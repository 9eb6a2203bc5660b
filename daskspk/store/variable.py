"""The declaration of an array in the store."""

from typing import Self

from daskspk.errors import DaskspkError


class Variable(str):
    """An array's name, with its dimensions and type. Declare it beside the stage that writes it.

    Stages use the declaration, and not the text, so a wrong name is an error before anything runs.
    """

    dims: tuple[str, ...]
    dtype: str
    meaning: str
    chunk_bytes: int

    def __new__(
        cls, name: str, dims: str, dtype: str, meaning: str = "", chunk_bytes: int = 2**23
    ) -> Self:
        variable = super().__new__(cls, name)
        variable.dims, variable.dtype = tuple(dims.split()), dtype
        variable.meaning, variable.chunk_bytes = meaning, chunk_bytes
        return variable

    def __getnewargs__(self) -> tuple[str, str, str]:  # type: ignore[override]
        return str(self), " ".join(self.dims), self.dtype


def declared(name: str) -> Variable:
    """The name under which a stage has returned an array."""
    if not isinstance(name, Variable):
        raise DaskspkError(f'the array "{name}" needs a declaration: return it under a Variable')
    return name


LENGTHS = Variable("lengths", "utterance", "int64", "how many rows each utterance has")
SCORES = Variable("scores", "trial", "float32", "higher means the same speaker")
