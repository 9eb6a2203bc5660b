"""What a local worker does as it starts."""

import gc

gc.disable()  # the libraries' objects are many, and never garbage

import daskspk.engine.plan  # noqa: E402, F401

gc.freeze()
gc.enable()
