"""The command, as a process of its own."""

import atexit
import gc
import signal


def main() -> None:
    # Before and after the command there is nothing to tidy up, so Ctrl-C ends the process at once.
    # As an exception, it would be dropped while Python exits, and the status would be 0.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from daskspk import cli
    from daskspk.engine.dask import head_start

    head_start.allowed = True
    # Collecting among the libraries' objects, as they load and at exit, is a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    cli.main()


if __name__ == "__main__":
    main()
