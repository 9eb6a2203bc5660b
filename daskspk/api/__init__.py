"""The functions that programs and the command line call."""

from daskspk.errors import SystemFailedWarning

__all__ = ["SystemFailedWarning"]
