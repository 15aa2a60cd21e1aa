"""The one interface that training and evaluation see, whatever carries the actions."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Protocol

from temd3_ros.agent.hardware import uses_every_core
from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.tasks.task import Task
from temd3_ros.training.worker import Worker, count_workers

# The environment's number, and its answer; None means that its open episode is lost.
Answer = tuple[int, Outcome | None]
_MOMENT = 0.05  # seconds


class Environments(Protocol):
    """Requests return at once, so the learner can update while the simulators step."""

    def reset(self, number: int, seed: int) -> None: ...

    def step(self, number: int, action: Array) -> None: ...

    def receive(self, wait: bool = True) -> list[Answer]:
        """The answers that have come. It may `wait` for one, but only for a moment."""
        ...


class DirectEnvironment:
    """The task itself, in this process. Several copies must be independent."""

    def __init__(self, *tasks: Task) -> None:
        self._tasks = tasks
        self._requests: dict[int, Callable[[], Outcome]] = {}

    def reset(self, number: int, seed: int) -> None:
        self._requests[number] = partial(self._tasks[number].reset, seed)

    def step(self, number: int, action: Array) -> None:
        self._requests[number] = partial(self._tasks[number].step, action)

    def receive(self, wait: bool = True) -> list[Answer]:
        requests, self._requests = self._requests, {}
        return [(number, request()) for number, request in requests.items()]


class ForkedEnvironment:
    """The task in a worker, where it steps while the learner updates."""

    def __init__(self, task: Task) -> None:
        self._worker = Worker(lambda seed, action: task.step(action) if seed is None else task.reset(seed))

    def reset(self, number: int, seed: int) -> None:
        self._worker.send(seed, None)

    def step(self, number: int, action: Array) -> None:
        self._worker.send(None, action)

    def receive(self, wait: bool = True) -> list[Answer]:
        return [(0, self._worker.receive())] if self._worker.pipe.poll(_MOMENT if wait else 0) else []

    def close(self) -> None:
        self._worker.close()


@contextmanager
def without_ros(task: Task, settings: Settings) -> Iterator[Environments]:
    """For transport `direct`. A fork is worth having only if the update leaves it a core."""
    if count_workers(task, settings.workers) == 1 or uses_every_core(settings):
        yield DirectEnvironment(task)
    else:
        with closing(ForkedEnvironment(task)) as forked:
            yield forked
