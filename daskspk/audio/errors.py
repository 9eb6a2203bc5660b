"""What can be wrong with an audio file."""

TRUNCATED = "is truncated; copy it again"


class BadAudioError(Exception):
    """What is wrong with a file, worded to follow its name."""


class UnavailableError(BadAudioError):
    """The file may be fine, and is worth another try on the next run."""
