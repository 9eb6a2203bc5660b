"""How well does a speaker recogniser hold up under noise?

Everything is imported on first use, so that the command line answers at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from daskspk.errors import DaskspkError

if TYPE_CHECKING:
    from daskspk import enhance, metrics, sparse
    from daskspk.api import check, evaluate

__all__ = ["DaskspkError", "check", "enhance", "evaluate", "metrics", "sparse"]


def __getattr__(name: str) -> Any:
    if name in ("enhance", "metrics", "report", "sparse"):
        return import_module(f"daskspk.{name}")
    if name in __all__:
        return getattr(import_module("daskspk.api"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("daskspk")
    raise AttributeError(f"module 'daskspk' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
