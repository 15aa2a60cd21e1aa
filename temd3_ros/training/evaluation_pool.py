"""An evaluator's episodes, shared out among worker processes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import count
from multiprocessing.connection import wait

from temd3_ros.agent.policy import Policy
from temd3_ros.agent.policy_file import PolicyInfo
from temd3_ros.core.score import Result, Score
from temd3_ros.core.spaces import Array
from temd3_ros.training.evaluation import Evaluator
from temd3_ros.training.worker import Worker, count_workers


class EvaluationPool:
    """Plays the very groups of episodes that the evaluator would, so its results are the same for any size."""

    def __init__(self, evaluator: Evaluator, size: int) -> None:
        self._evaluator = evaluator
        self._policy: Policy | None = None  # in a worker: the last that it was sent
        self._workers = {worker.pipe: worker for worker in [Worker(self._play_in_worker) for _ in range(size)]}

    def play(self, policy: Policy, seeds: Iterable[int]) -> Iterator[Result]:
        """An episode for each seed, in their order. The workers play ahead of what is asked for."""
        groups = enumerate(self._evaluator.groups(seeds))
        weights = policy.info, policy.arrays()
        given: dict[Worker, int] = {}  # the number of each one's last group; any other is busy for an earlier caller
        played: dict[int, list[Result]] = {}
        for wanted in count():
            while wanted not in played:
                idle = [worker for worker in self._workers.values() if not worker.busy]
                for worker, (number, group) in zip(idle, groups, strict=False):
                    worker.send(group, None if worker in given else weights)
                    given[worker] = number
                if not (busy := [pipe for pipe, worker in self._workers.items() if worker.busy]):
                    return
                for worker in (self._workers[pipe] for pipe in wait(busy)):  # type: ignore[index]
                    played[given.get(worker, -1)] = worker.receive()
            yield from played.pop(wanted)

    def close(self) -> None:
        """A `play` under way in another thread then fails."""
        for worker in self._workers.values():
            worker.close()

    def _play_in_worker(self, seeds: list[int], weights: tuple[PolicyInfo, dict[str, Array]] | None) -> list[Result]:
        if weights is not None:
            self._policy = Policy.blank(weights[0]).fill(weights[1])
        assert self._policy is not None
        return list(self._evaluator.play(self._policy, seeds))


def score_on_every_core(policy: Policy, task: str, seeds: Sequence[int]) -> Score:
    evaluator = Evaluator.of(task)
    size = min(count_workers(evaluator.task), math.ceil(len(seeds) / evaluator.copies))
    if size == 1:
        return evaluator.run(policy, seeds)
    with closing(EvaluationPool(evaluator, size)) as pool:
        return Score.of(pool.play(policy, seeds))
