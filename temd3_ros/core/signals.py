"""Requests to stop, as a flag, so that work stops at a point of its own choosing."""

import ctypes
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PARENT = "TEMD3_PARENT"  # names the process that a node must not outlive, which may die before the node has loaded
_WATCH_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


@contextmanager
def stop_on_signals(restore: bool = True) -> Iterator[threading.Event]:
    """A process that ends with the block does not `restore`: a second signal must not kill it."""
    stop = threading.Event()
    # Only the main thread may handle signals. An ignored SIGHUP is nohup's doing, and stays.
    handled = [
        number
        for number in STOP_SIGNALS
        if threading.current_thread() is threading.main_thread()
        and (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN)
    ]
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in handled}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler if restore else signal.SIG_IGN)


def end_with_parent() -> None:
    """Have the kernel tell this process to stop if the one that started it dies."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def stop_when_orphaned(stop: threading.Event, parent: int) -> None:
    """`ros2 launch` and `ros2 run` end on SIGTERM without telling their nodes."""

    def watch() -> None:
        while os.getppid() == parent and not stop.wait(_WATCH_SECONDS):
            pass
        stop.set()

    threading.Thread(target=watch, daemon=True).start()
