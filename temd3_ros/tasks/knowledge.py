"""What may be known about a task beyond its interface. Subclass `Knowledge` for your own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import final

import numpy as np

from temd3_ros.core.settings import Settings, task_id
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome, Transitions
from temd3_ros.tasks.fetch.object_frame import ObjectFrame
from temd3_ros.tasks.task import Task

# From a state to an action in [-1, 1], or to None to hand over to the policy.
Guide = Callable[[Array], Array | None]
_MOVED = 0.01  # in the goal's units


@dataclass(frozen=True)
class Mirror:
    """A symmetry: the mirrored action leads from the mirrored state to the mirrored next state.

    Both functions work on the last axis, and return a new array. Actions are in [-1, 1].
    """

    state: Callable[[Array], Array]
    action: Callable[[Array], Array]
    holds: Callable[[Array], Array] | None = None  # for each state, whether it does there; None is everywhere


class Knowledge:
    """Knows nothing. Each method is used only where the setting that it names is on."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self.task = task
        self.settings = settings

    def mirrors(self) -> Sequence[Mirror]:
        """`mirrors`: exact symmetries, each applied to a random half of a batch."""
        return ()

    def near_mirrors(self) -> Sequence[Mirror]:
        """`near_mirrors`: symmetries that hold only roughly."""
        return ()

    def shift(self, batch: Transitions, rng: np.random.Generator) -> None:
        """`shift`: move transitions, in place, to where they would have gone the same way."""

    def scatter(self, goals: Array, rng: np.random.Generator) -> None:
        """`goal_scatter`: move hindsight goals a little, in place, so that the critics see near misses too."""

    def frame(self) -> ObjectFrame | None:
        """`relative_frame`: for Fetch alone. With one, `features` and `offsets` apply to its view of a state."""
        return None

    def features(self) -> Array | None:
        """`relative_inputs`: a (state size, inputs) matrix that makes the networks' inputs."""
        return None

    def offsets(self) -> Array | None:
        """`fine_scale`: a (state size, offsets) matrix of the differences whose small values matter."""
        return None

    def shape_rewards(self, batch: Transitions) -> None:
        """`approach`, `goal_slope`, `pressing_cost`, `goal_radius`, `foresight`: change the rewards, in place."""

    def resting_goal(self, states: Array) -> Array:
        """`foresight`: the goals that rows of states will achieve if nothing more is done."""
        return states[:, self.task.spaces.columns["achieved_goal"]]

    @final
    def judged_goal(self, states: Array) -> Array:
        """What training takes rows of states to have achieved."""
        return self.resting_goal(states) if self.settings.foresight else Knowledge.resting_goal(self, states)

    def foresee(self, outcome: Outcome) -> Outcome:
        """`foresight`: a training step's outcome, marked as terminated if no action can change how it ends."""
        return outcome

    def moved(self, episode: Transitions) -> bool:
        """`moved_pool`: whether an episode belongs in the second pool."""
        achieved = episode.states[:, :, self.task.spaces.columns.get("achieved_goal", slice(0))]
        return bool(np.linalg.norm(achieved[-1, 1] - achieved[0, 0]) > _MOVED)

    def guide(self, rng: np.random.Generator) -> Guide | None:
        """`guided`: a script for the opening steps of one episode."""
        return None


_REGISTERED: dict[str, type[Knowledge]] = {}


def register_knowledge(pattern: str, knowledge: type[Knowledge]) -> None:
    """Use `knowledge` for the task ids that match a shell-style pattern."""
    _REGISTERED[pattern] = knowledge


def registered_knowledge(task: str) -> type[Knowledge] | None:
    matches = [knowledge for pattern, knowledge in _REGISTERED.items() if fnmatchcase(task_id(task), pattern)]
    return matches[-1] if matches else None
