"""Checks to run on your own plug-ins and components. They need no corpus and no cluster.

Each returns nothing if all is well, and otherwise raises `ContractError` with the fault.
"""

from daskspk.testing.metrics import check_metric
from daskspk.testing.recognisers import check_recogniser
from daskspk.testing.subjects import ContractError
from daskspk.testing.waveforms import check_degradation, check_embedder, check_enhancer

__all__ = [
    "ContractError",
    "check_degradation",
    "check_embedder",
    "check_enhancer",
    "check_metric",
    "check_recogniser",
]
