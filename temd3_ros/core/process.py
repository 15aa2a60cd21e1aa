"""A process of our own: the cores that it may use, and starting and ending it quickly."""

import atexit
import gc
import os
import sys
from typing import NoReturn


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def collect_less_often() -> None:
    """Python's garbage collector walks the libraries' objects over and over as they load, and once more at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def collect_at_exit() -> None:
    """Bring back the collection at exit, for code that relies on it: it flushes a file that a task has left open."""
    atexit.unregister(gc.freeze)


def let_blas_sleep() -> None:
    """Before numpy loads. Its idle threads would spin for 0.1 s then and after each product, on another node's core."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # as a power of two, in cycles


def skip_teardown() -> NoReturn:
    """End with success, once every file is closed. Unloading torch and DDS would take 0.2 s."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
