"""Stopping on a signal even while a task's own code never returns."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.signals import STOP_SIGNALS

_GRACE_SECONDS = 3.0
_HUNG = f"the task had not returned {_GRACE_SECONDS:g} s after the request to stop"


class TaskHungError(Temd3Error):
    """Raised inside the task's code."""


@contextmanager
def escaping_hangs(save: Callable[[], object] = lambda: None) -> Iterator[None]:
    """After a stop signal, interrupt a task that does not return. If even that fails, `save` and end the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    done = threading.Event()
    # Python's handlers wait for compiled code to return, but this pipe hears of a signal at once.
    heard, told = os.pipe()
    os.set_blocking(told, False)
    previous_pipe = signal.set_wakeup_fd(told, warn_on_full_buffer=False)
    watcher = threading.Thread(target=_watch, args=(heard, done, save), daemon=True)
    previous_handler = signal.signal(signal.SIGUSR2, _interrupt)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(previous_pipe)
        os.close(told)
        watcher.join()
        os.close(heard)
        signal.signal(signal.SIGUSR2, previous_handler)


def _watch(heard: int, done: threading.Event, save: Callable[[], object]) -> None:
    while (number := os.read(heard, 1)) and number[0] not in STOP_SIGNALS:
        pass
    interrupted = False
    while not done.wait(_GRACE_SECONDS):
        if not _in_task():
            continue
        if interrupted:
            try:
                save()
                print(f"error: {_HUNG}, and cannot be interrupted", file=sys.stderr, flush=True)
            finally:
                os._exit(130)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)
        interrupted = True


def _interrupt(*_: object) -> None:
    if _in_task():
        raise TaskHungError(_HUNG)


def _in_task() -> bool:
    """Every call of a task's code passes through one of this package's other files."""
    stack = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
    files = {Path(frame.f_code.co_filename) for frame, _ in stack} - {Path(__file__)}
    return any(file.parent == Path(__file__).parent for file in files)
