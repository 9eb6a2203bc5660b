"""The command, as a process of its own."""

import atexit
import gc

from daskspk import cli


def main() -> None:
    # Collecting among the libraries' objects, as they load and at exit, is a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    cli.main()


if __name__ == "__main__":
    main()
