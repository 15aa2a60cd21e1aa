"""A fork of this process that answers calls. It starts in milliseconds, with the libraries and the tasks loaded."""

import gc
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import torch

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.process import usable_cores
from temd3_ros.core.signals import STOP_SIGNALS
from temd3_ros.tasks.task import Task

_FORKS = multiprocessing.get_context("fork")
_MOST_BY_DEFAULT = 16  # an evaluation seldom has work for more


def count_workers(task: Task, asked: int = 0) -> int:
    """How many processes may simulate `task` at once. 1 means this process alone."""
    if not task.has_independent_copies or multiprocessing.current_process().daemon:  # a daemon may not fork
        return 1
    return asked or min(usable_cores(), _MOST_BY_DEFAULT)


class Worker:
    """One call at a time: `send` its arguments, and later `receive` its result."""

    def __init__(self, answer: Callable[..., Any]) -> None:
        self.pipe, theirs = _FORKS.Pipe()
        self.busy = False
        self._process = _FORKS.Process(target=_serve, args=(answer, theirs), daemon=True)
        with theirs, warnings.catch_warnings():
            # Python warns of forking beside other threads. The fork uses nothing that ours, or ROS's, may hold.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._process.start()

    def send(self, *arguments: Any) -> None:
        self.busy = True
        with suppress(OSError):  # `receive` will say that it has died
            self.pipe.send(arguments)

    def receive(self) -> Any:
        try:
            result = self.pipe.recv()
        except (EOFError, OSError):
            raise Temd3Error("a worker process died. If memory ran out, set workers to fewer") from None
        self.busy = False
        if isinstance(result, Temd3Error):
            raise result
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(answer: Callable[..., Any], pipe: Connection) -> None:
    """Until the other end of the pipe closes, as it does however the parent ends."""
    signal.set_wakeup_fd(-1)
    for number in STOP_SIGNALS:  # a terminal signals the whole group, but when to stop is the parent's choice
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()  # or a collection would copy every page, and finalise the parent's garbage
    _drop_descriptors(keep=pipe.fileno())
    torch.set_num_threads(1)
    with suppress(EOFError, OSError):
        while True:
            arguments = pipe.recv()
            try:
                result = answer(*arguments)
            except Temd3Error as error:
                result = error
            pipe.send(result)


def _drop_descriptors(keep: int) -> None:
    """The parent's locks, sockets and other pipes must go when it does."""
    os.closerange(3, keep)
    os.closerange(keep + 1, os.sysconf("SC_OPEN_MAX"))
