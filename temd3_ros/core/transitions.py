"""Experience, as the replay, the task knowledge and the loop pass it around."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from temd3_ros.core.spaces import Array

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Transitions:
    """Named views of one float32 table with a row per step; writing to a view changes the table."""

    table: Array
    state_size: int

    @staticmethod
    def width(state_size: int, action_size: int) -> int:
        return 2 * state_size + action_size + 3

    @classmethod
    def of(cls, states: ArrayLike, actions: ArrayLike, rewards: ArrayLike, terminated: ArrayLike) -> "Transitions":
        """An episode. It has one more state than it has steps."""
        states = np.asarray(states)
        steps_left = np.arange(len(states) - 1)[::-1]
        columns = states[:-1], states[1:], actions, rewards, terminated, steps_left
        return cls(np.column_stack(columns).astype(np.float32), states.shape[1])

    def __len__(self) -> int:
        return len(self.table)

    @property
    def states(self) -> Array:
        """(rows, 2, state size): before and after the action."""
        return self.table[:, : 2 * self.state_size].reshape(len(self), 2, self.state_size)

    @property
    def action(self) -> Array:
        return self.table[:, 2 * self.state_size : -3]

    @property
    def reward(self) -> Array:
        return self.table[:, -3]

    @property
    def terminated(self) -> Array:
        """1 where the task ended by itself. A time limit is 0, so its target bootstraps."""
        return self.table[:, -2]

    @property
    def steps_left(self) -> Array:
        """How many later rows belong to the same episode."""
        return self.table[:, -1]


@dataclass(frozen=True)
class Outcome:
    """What a reset or a step gives back."""

    state: Array
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    success: bool | None = None  # None where the task does not say
    action: Array | None = None  # as really taken, in the task's units, where the environment adds noise of its own
    steered: bool = False  # a person chose that action

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    @property
    def is_finite(self) -> bool:
        """Even as the float32 that replay and the networks hold."""
        finite_action = self.action is None or np.isfinite(self.action).all()
        return bool(abs(self.reward) <= _LARGEST and np.abs(self.state).max() <= _LARGEST and finite_action)
