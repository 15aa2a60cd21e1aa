"""`place`: grasp the part, and bring it to a position and an angle.

An action is a move along the tool's own x, y and z, a turn of the wrist, and the fingers: above 0 they open,
unless they hold the part. Letting go is not the policy's to do.
"""

from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.shape import GRASP_DEPTH, TIP_HEIGHT
from temd3_ros.scene.world import World, about_z, into_frame, wrapped
from temd3_ros.tasks.skills.definition import FINGER_ROOM, MIN_OPENING
from temd3_ros.tasks.skills.loose_part import FINE, SENSED, LoosePartSkill, at_two_scales
from temd3_ros.tasks.skills.own_part import GOAL
from temd3_ros.tasks.skills.skill import Step

CLOSED, HELD, GRASP_X, GRASP_Y = range(8, 12)  # columns of a state; the grasp is in the part's frame
CARRY = 0.003  # m above its support at which a held part ends its journey, to be set down from there
TURN = 0.25  # rad for a full action
_FINE_TURN = 0.15  # rad
_WRIST = 0.1  # m that take as long as a radian
_GRIP = 0.1  # kg that each newton of the fingers' force holds safely


class Place(LoosePartSkill):
    grasps, turn = True, TURN
    defaults, aim, max_decisions = (0.01, 10.0), 0.25, 50
    reach, observation_size, action_size = 0.15, 12, 5

    @property
    def grasp_height(self) -> float:
        """Of the fingertips above the part's centre."""
        return max(self.part.height - GRASP_DEPTH, TIP_HEIGHT) - self.part.height / 2

    def own_values(self, world: World) -> list[float]:
        return [world.closed, world.held, *self.part.shape.grasp]

    def to_grasp(self, states: Any, xp: Any = np) -> list[Any]:
        """The move in the tool's frame, and the turn, that bring the fingers around the part."""
        x, y, z, yaw = (states[..., index] for index in range(4))
        part = states[..., SENSED]
        grasp_x, grasp_y = self._grasp_point(states, part, part[..., 3], xp)
        across = into_frame(grasp_x - x, grasp_y - y, xp.cos(yaw), xp.sin(yaw))
        return [*across, part[..., 2] + self.grasp_height - z, wrapped(part[..., 3] - yaw, self.part.grasp_symmetry)]

    def to_goal(self, states: Any, xp: Any = np) -> list[Any]:
        """And those that bring the part to its goal."""
        part, goal, yaw = states[..., SENSED], states[..., GOAL], states[..., 3]
        turn = wrapped(goal[..., 3] - part[..., 3], self.part.shape.symmetry)
        x, y = self._grasp_point(states, part, part[..., 3], xp)
        goal_x, goal_y = self._grasp_point(states, goal, part[..., 3] + turn, xp)
        return [*into_frame(goal_x - x, goal_y - y, xp.cos(yaw), xp.sin(yaw)), goal[..., 2] - part[..., 2], turn]

    def inputs(self, states: Any, xp: Any = np) -> Any:
        """Only the way to the part matters until it is held, and after that only the way to the goal."""
        held, goal = states[..., HELD], self.to_goal(states, xp)
        remaining = xp.sqrt(goal[0] ** 2 + goal[1] ** 2 + goal[2] ** 2 + (_WRIST * goal[3]) ** 2)
        grasp, goal = [value * (1 - held) for value in self.to_grasp(states, xp)], [value * held for value in goal]
        lengths = at_two_scales(grasp[:3] + goal[:3], FINE, xp)
        turns = at_two_scales([grasp[3], goal[3]], _FINE_TURN, xp)
        return xp.stack([*lengths, *turns, remaining, states[..., CLOSED] - held, held], -1)

    def step(self, world: World, state: Array, action: Array) -> Step:
        end = world.tool + about_z(world.yaw) @ action[:3] * self.stride
        return Step(end, TURN * action[3], closes=world.held or action[4] <= 0)

    def action_for(self, state: Array, move: Array, turn: float, closes: bool) -> Array:
        return np.clip([*(move @ about_z(state[3])), turn, -1 if closes or state[HELD] else 1], -1, 1)

    def check_arm(self, profile: Profile) -> None:
        part, gripper = self.part, profile.gripper
        if gripper is None:
            raise Temd3Error("`place` needs a gripper, but the arm's profile has no `gripper`")
        if (width := part.shape.width * (1 + part.spread[1])) > gripper.gap - FINGER_ROOM + 1e-9:
            raise Temd3Error(
                f"the part is too wide for the gripper: {1000 * width:.0f} mm at its narrowest. The fingers open "
                f"{1000 * gripper.gap:.0f} mm, and need {1000 * FINGER_ROOM:.0f} mm to spare"
            )
        if (width := part.shape.width * (1 - part.spread[1])) < MIN_OPENING * gripper.gap:
            raise Temd3Error(
                f"the part is too narrow for the gripper: {1000 * width:.3g} mm. Fingers that are less than "
                f"{1000 * MIN_OPENING * gripper.gap:.3g} mm apart count as closed on nothing"
            )
        super().check_arm(profile)
        if part.mass.high > _GRIP * gripper.force:
            raise Temd3Error(
                f"the part is too heavy: {part.mass.high:.3g} kg, and the gripper's `force` of {gripper.force:g} N "
                f"holds {_GRIP * gripper.force:.3g} kg"
            )

    @staticmethod
    def _grasp_point(states: Any, pose: Any, yaw: Any, xp: Any) -> tuple[Any, Any]:
        x, y = into_frame(states[..., GRASP_X], states[..., GRASP_Y], xp.cos(yaw), -xp.sin(yaw))
        return pose[..., 0] + x, pose[..., 1] + y
