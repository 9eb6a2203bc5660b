"""Keeping one broken TLS connection from closing all the others in its thread.

Python leaves a broken pipe in OpenSSL's queue of errors, and the next read on any connection then
reports it as its own (https://github.com/python/cpython/issues/148594). One worker that leaves
could so cut the scheduler off from the client and from every other worker.
"""

import ssl
from contextlib import suppress
from functools import cache

from tornado.iostream import SSLIOStream


@cache
def keep_errors_apart() -> None:
    """For the rest of this process, empty the queue whenever a connection closes."""
    close, context = SSLIOStream.close_fd, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_clear(stream: SSLIOStream) -> None:
        close(stream)
        with suppress(ssl.SSLError):  # Python has no call for it, but does it when this fails
            context.set_ciphers("no such cipher")

    SSLIOStream.close_fd = close_and_clear  # type: ignore[method-assign, assignment]
