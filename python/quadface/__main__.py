"""The entry point of the `quadface` process."""

import atexit
import gc

lazy from .cli import main

_COLLECTION_THRESHOLD = 200_000


def run_process() -> None:
    # Collections during the imports and at exit would take a quarter of a short command's time.
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run_process()
