"""A study's runs on this machine, each in a fork that has the slow imports done already."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from temd3_ros.core.signals import end_with_parent
from temd3_ros.jobs.supervisor import describe_exit
from temd3_ros.study.plan import Cell
from temd3_ros.study.worker import train_cell
from temd3_ros.tasks.fetch.layout import fetch_skill

_FORK_CONTEXT = multiprocessing.get_context("fork")


def run_locally(workers: int, cells: list[Cell], out: Path, stop: Event) -> Iterator[tuple[Cell, str | None]]:
    if cells:
        _import_training(cells)
    pending = deque(cells)
    running: dict[Any, tuple[Cell, BaseProcess]] = {}  # by the pipe that brings the result
    try:
        while (pending or running) and not stop.is_set():
            if pending and len(running) < workers:
                cell = pending.popleft()
                receiver, child = _start_run(cell, out)
                running[receiver] = cell, child
                continue
            for ready in wait(running, timeout=0.05):
                cell, child = running.pop(ready)
                yield cell, _receive_result(ready, child)
    finally:
        for _, child in running.values():
            child.terminate()  # it saves a checkpoint, from which the study resumes
        for _, child in running.values():
            child.join()


def _import_training(cells: list[Cell]) -> None:
    import_module("temd3_ros.training.loop")
    if any(fetch_skill(str(cell.choices.get("task", ""))) for cell in cells):
        import_module("temd3_ros.tasks.task").import_robotics()


def _start_run(cell: Cell, out: Path) -> tuple[Connection, BaseProcess]:
    receiver, sender = _FORK_CONTEXT.Pipe(duplex=False)
    with sender:
        child = _FORK_CONTEXT.Process(target=_train_in_fork, args=(cell, out, sender))
        child.start()
    return receiver, child


def _train_in_fork(cell: Cell, out: Path, sender: Connection) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()
    np.random.seed()  # or a task that draws from the global generator would draw the same in every run
    sender.send(train_cell(cell.choices, out / cell.directory))


def _receive_result(receiver: Any, child: BaseProcess) -> str | None:
    with receiver:
        try:
            failure: str | None = receiver.recv()
        except EOFError:
            child.join()
            return f"the run {describe_exit(child.exitcode or 0)}"
    child.join()
    return failure
