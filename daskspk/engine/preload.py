"""What a local worker does as it starts."""

import gc
import sys

# LAPACK's wrappers hold the GIL, for which a transfer of partial sums waits hundreds of times.
sys.setswitchinterval(0.0005)
gc.disable()  # the libraries' objects are many, and never garbage

import daskspk.engine.plan  # noqa: E402, F401

gc.freeze()
gc.enable()
