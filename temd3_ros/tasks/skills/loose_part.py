"""What `place` and `push` share, whose part lies loose on the bench: a state, a reward, and their episodes.

A state is the tool's position and yaw, the part's as it is sensed, and the skill's own values; then the part's true
position and yaw, and the goal's. The tool's position is that of its tip, so that a policy fits any arm.
"""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile, Tooling
from temd3_ros.scene.shape import TIP_HEIGHT
from temd3_ros.scene.world import Goal, Pose, World
from temd3_ros.tasks.skills.definition import Definition
from temd3_ros.tasks.skills.own_part import AHEAD, OwnPartSkill

TOOL, SENSED = slice(0, 4), slice(4, 8)
FINE = 0.02  # m; offsets are shown a second time at this scale
_APART = 0.05  # m between a start and its goal, at least
_FAR = 40  # tolerances, at which the reward is -1
_THINNEST = 0.012  # m


class LoosePartSkill(OwnPartSkill):
    stride = 0.025
    part: Part
    reach: float  # m each way over which starts and goals are drawn

    def __init__(self, definition: Definition, tooling: Tooling | None = None) -> None:
        super().__init__(definition, tooling)
        self.part = definition.part

    @abstractmethod
    def own_values(self, world: World) -> list[float]: ...

    def state(self, world: World, before: World, goal: Goal) -> Array:
        tool, part = [*world.tool[:2], world.tool[2] - self.tooling.tip_length, world.yaw], world.achieved
        return np.concatenate([tool, part, self.own_values(world), part, world.desired(goal)])

    def rewards(self, achieved: Array, desired: Array) -> Array:
        """A step for meeting the goal with room to spare, and a slope that is steepest there."""
        distance, angle = self.misses(achieved, desired)
        slope = np.log1p(distance / self.distance + angle / self.angle) / math.log1p(_FAR)
        return -0.3 * (self.errors(achieved, desired) > 0.7) - 0.7 * np.minimum(slope, 1.2)

    def draw(self, table_centre: Array, rng: np.random.Generator) -> tuple[Goal, Pose]:
        places = np.zeros((2, 3))
        while math.dist(*places) < _APART:
            places[:, :2] = rng.uniform(-self.reach, self.reach, (2, 2))
        start, goal = places + table_centre + [AHEAD, 0, self.part.height / 2]
        return Goal(goal, rng.uniform(-np.pi, np.pi)), Pose.upright(start, rng.uniform(-np.pi, np.pi))

    def check_arm(self, profile: Profile) -> None:
        part = self.part
        self._check_payload(profile)
        if (height := part.height * (1 - part.spread[2])) < _THINNEST:
            raise Temd3Error(
                f"the part is too thin: {1000 * height:.3g} mm high. The tool stays {1000 * TIP_HEIGHT:g} mm above "
                f"the table, so it needs {1000 * _THINNEST:g} mm"
            )


def at_two_scales(values: list[Any], scale: float, xp: Any) -> list[Any]:
    return [*values, *(xp.tanh(value / scale) for value in values)]
