"""How well does a speaker recogniser hold up under noise?

Everything is imported on first use, so that the command line answers at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from daskspk.errors import BandwidthWarning, DaskspkError, NoSpeechError

if TYPE_CHECKING:
    from daskspk import enhance, extend, metrics, networks, report, sparse, testing
    from daskspk.api.comparison import compare, scorecard
    from daskspk.api.detached import submit
    from daskspk.api.exports import export, score
    from daskspk.api.inspection import open_dictionaries, open_features
    from daskspk.api.queries import breakdown, open_set, snr_at, trials, worst_trials
    from daskspk.api.runs import check, evaluate, plan
    from daskspk.api.saving import save
    from daskspk.api.trained import load
    from daskspk.engine.status import open_cube, status

__all__ = [
    "BandwidthWarning",
    "DaskspkError",
    "NoSpeechError",
    "breakdown",
    "check",
    "compare",
    "enhance",
    "evaluate",
    "export",
    "extend",
    "load",
    "metrics",
    "networks",
    "open_cube",
    "open_dictionaries",
    "open_features",
    "open_set",
    "plan",
    "report",
    "save",
    "score",
    "scorecard",
    "snr_at",
    "sparse",
    "status",
    "submit",
    "testing",
    "trials",
    "worst_trials",
]
_MODULES = {
    **dict.fromkeys(("check", "evaluate", "plan"), "api.runs"),
    "submit": "api.detached",
    **dict.fromkeys(("open_cube", "status"), "engine.status"),
    **dict.fromkeys(("export", "score"), "api.exports"),
    **dict.fromkeys(("open_dictionaries", "open_features"), "api.inspection"),
    "load": "api.trained",
    "save": "api.saving",
    **dict.fromkeys(("breakdown", "open_set", "snr_at", "trials", "worst_trials"), "api.queries"),
    **dict.fromkeys(("compare", "scorecard"), "api.comparison"),
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"daskspk.{_MODULES[name]}"), name)
    if name in __all__:
        return import_module(f"daskspk.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("daskspk")
    raise AttributeError(f"module 'daskspk' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
