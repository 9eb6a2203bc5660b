"""A function or a class that an experiment gives as an object, and not by its name."""

import pickle
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from daskspk.errors import DaskspkError

MODULE = "__script__"
LARGEST_PICKLE = 2_000_000  # a byte may take four as source, which has a limit of its own


class Pickled(str):
    """The name "module:function" of an object that workers cannot import."""

    source: bytes  # of a module that holds the object's pickle


def is_importable(target: Any) -> bool:
    """Whether another process can find it by its module and its name."""
    home = getattr(target, "__module__", None) or ""
    module = None if home in ("__main__", "__mp_main__") else sys.modules.get(home)
    found = getattr(module, getattr(target, "__name__", ""), None)
    return found is target and getattr(module, "__spec__", None) is not None


def call_of(target: Callable[..., Any]) -> str:
    """Its name as "module:function".

    What is defined in a script, a notebook or another function travels as a pickle. That holds its
    code and the variables that it uses, so a change to either gives its results new keys.
    """
    name = getattr(target, "__name__", type(target).__name__).strip("<>")
    if is_importable(target):
        return f"{target.__module__}:{name}"
    remedy = "put it in a module, or write a class that loads its model in __init__"
    try:
        content = cloudpickle.dumps(target)
    except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
        raise DaskspkError(f"cannot send {name} to the workers ({error}); {remedy}") from None
    if len(content) > LARGEST_PICKLE:
        raise DaskspkError(f"{name} and the variables that it uses take over 2 MB; {remedy}")
    call = Pickled(f"{MODULE}:{name}")
    call.source = f"import pickle\nglobals()[{name!r}] = pickle.loads({content!r})\n".encode()
    return call
