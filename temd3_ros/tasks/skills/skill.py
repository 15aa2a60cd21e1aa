"""What training, a rehearsal and a real arm all need to know of a skill."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.core.transitions import Outcome
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import Goal, Pose, World, wrapped

_NEAR = 0.7  # of the tolerance


class Step(NamedTuple):
    """What one action asks of the hand."""

    end: Array  # of the tool point
    turn: float = 0.0
    closes: bool = True


class Skill(ABC):
    name: str
    spaces: Spaces
    part: Part | None = None
    grasps = False
    planned = False  # the wrist turns, and long moves, letting go and backing off are not left to the policy
    distance: float  # m within which a goal is met
    angle = math.pi  # and radians
    aim: float  # share of that tolerance at which the policy is stopped
    content = 0.85  # and within which it is not started again
    max_decisions: int
    stride: float  # m that a full action moves the tool
    turn = math.inf  # and radians that it turns the wrist, if it does
    period: float  # seconds that it stands for
    closing_steps = 1  # that the task's fingers need, which its policies count on

    @abstractmethod
    def state(self, world: World, before: World, goal: Goal) -> Array:
        """What the policy is given. `before` is the world at the last decision."""

    @abstractmethod
    def step(self, world: World, state: Array, action: Array) -> Step: ...

    @abstractmethod
    def rewards(self, achieved: Array, desired: Array) -> Array:
        """For rows of a position and a yaw."""

    @abstractmethod
    def draw(self, table_centre: Array, rng: np.random.Generator) -> tuple[Goal, Pose | None]:
        """A goal, and where the part starts, on a bare table."""

    @abstractmethod
    def check_arm(self, profile: Profile) -> None:
        """Raise Temd3Error if this arm cannot do it."""

    def as_given(self, goal: Goal) -> Goal:
        """For the part's model, as a user gives a goal that has an angle."""
        return goal

    def action_for(self, state: Array, move: Array, turn: float, closes: bool) -> Array:
        """The inverse of `step`. `move` is in strides along the base frame's axes, and `turn` in full turns."""
        return np.clip([*move, -1 if closes else 1], -1, 1)

    def outcome(self, state: Array) -> Outcome:
        """What a learner on an arm is told of a step that led to `state`."""
        goals = self.goals_of(state)
        return Outcome(state, float(self.rewards(*goals)), success=bool(self.met(*goals)))

    def goals_of(self, state: Array) -> list[Array]:
        """The achieved and the desired. Some have no yaw, and get one of 0."""
        return [np.append(state[self.spaces.columns[key]], 0)[:4] for key in ("achieved_goal", "desired_goal")]

    def misses(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        """In metres and radians."""
        symmetry = 0 if self.part is None or not self.planned else self.part.shape.symmetry
        gaps = desired - achieved
        return np.sqrt(np.square(gaps[..., :3]).sum(axis=-1)), np.abs(wrapped(gaps[..., 3], symmetry))

    def errors(self, achieved: Array, desired: Array) -> Array:
        """In tolerances."""
        distance, angle = self.misses(achieved, desired)
        return np.maximum(distance / self.distance, angle / self.angle)

    def apart(self, first: Goal, second: Goal) -> float:
        """In tolerances. Without end, if only one of them has an angle."""
        if (first.yaw is None) != (second.yaw is None):
            return math.inf
        return float(self.errors(*(np.append(goal.position, goal.yaw or 0.0) for goal in (first, second))))

    def met(self, achieved: Array, desired: Array) -> Array:
        """The one definition of success."""
        return self.errors(achieved, desired) < 1


class Arrival:
    """When a policy has done its part: it is within the skill's aim, or has stayed near it and got no nearer."""

    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self._near: set[int] = set()

    def reached(self, world: World, goal: Goal, decisions: int) -> bool:
        return self.between(world.achieved, world.desired(goal), decisions)

    def between(self, achieved: Array, desired: Array, decisions: int) -> bool:
        error = self._skill.errors(achieved, desired)
        self._near = self._near | {decisions} if error < _NEAR else set()
        return bool(error < self._skill.aim) or len(self._near) > 2
