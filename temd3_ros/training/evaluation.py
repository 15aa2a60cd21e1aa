"""The policy alone, judged by the task's own test."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from temd3_ros.agent.policy import Policy
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.score import Result, Score
from temd3_ros.tasks.task import Task
from temd3_ros.training.environments import DirectEnvironment, Environments

# Fixed, not taken from the machine: the batch's size can change an action's last digit.
_COPIES = 4


@dataclass(frozen=True)
class Evaluator:
    task: Task
    environments: Environments
    between_steps: Callable[[], None]
    copies: int = 1  # how many episodes it plays at once
    repeats_lost: bool = True  # a restarted bridge is not the policy's fault, but an arm's guard stop is

    @classmethod
    def on(cls, task: Task, between_steps: Callable[[], None] = lambda: None) -> "Evaluator":
        return cls(task, DirectEnvironment(task), between_steps)

    @classmethod
    def fastest(cls, task: Task, between_steps: Callable[[], None] = lambda: None) -> "Evaluator":
        if not task.has_independent_copies:
            return cls.on(task, between_steps)
        copies = [task, *(task.copy() for _ in range(_COPIES - 1))]
        return cls(task, DirectEnvironment(*copies), between_steps, len(copies))

    @classmethod
    def of(cls, task: str) -> "Evaluator":
        return cls.fastest(Task(task))

    def run(self, policy: Policy, seeds: Iterable[int]) -> Score:
        return Score.of(self.play(policy, seeds))

    def play(self, policy: Policy, seeds: Iterable[int]) -> Iterator[Result]:
        """An episode for each seed, in their order, and played only as the results are asked for."""
        if differences := self.task.spaces.differences(policy.info.spaces):
            raise Temd3Error(
                f"{self.task.name} has other observations or actions than {policy.info.settings.task}, "
                f"which the policy was trained on: {differences}"
            )
        for together in self.groups(seeds):
            yield from self._play_together(policy, together)

    def groups(self, seeds: Iterable[int]) -> Iterator[list[int]]:
        """The seeds that are played at once."""
        remaining = iter(seeds)
        while together := list(islice(remaining, self.copies)):
            yield together

    def _play_together(self, policy: Policy, seeds: list[int]) -> list[Result]:
        results: dict[int, Result] = {}
        returns, reported = [0.0] * len(seeds), [False] * len(seeds)
        for number, seed in enumerate(seeds):
            self.environments.reset(number, seed)
        while len(results) < len(seeds):
            states = {}
            for number, outcome in self.environments.receive():
                if outcome is None and self.repeats_lost:
                    returns[number] = 0.0
                    self.environments.reset(number, seeds[number])
                elif outcome is None or not outcome.is_finite:
                    results[number] = Result(None, False if reported[number] or outcome is None else None)
                else:
                    returns[number] += outcome.reward
                    reported[number] |= outcome.success is not None
                    if outcome.ended:
                        results[number] = Result(returns[number], bool(outcome.success) if reported[number] else None)
                    else:
                        states[number] = outcome.state
            if len(results) < len(seeds):
                self.between_steps()  # only now has a reset been carried out, so that the task can be drawn
            if states:
                actions = policy.info.spaces.to_task_action(policy.decide(np.array(list(states.values()))).action)
                for number, action in zip(states, actions, strict=True):
                    self.environments.step(number, action)
        return [results[number] for number in range(len(seeds))]
