"""The markers of the policy node: the workcell as the node believes it to be, and the last attempt."""

import math

import numpy as np
from visualization_msgs.msg import Marker

from temd3_ros.control.attempt import Attempt
from temd3_ros.control.executor import Executor
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.core.mode import Mode
from temd3_ros.ros.views import insertion, markers
from temd3_ros.scene.world import Pose
from temd3_ros.tasks.skills.insert import Insert

_TRAIL_LENGTH = 150  # points
_TRAIL_SPACING = 0.01  # m
_OBSERVED_COLOUR = (1.0, 0.85, 0.1, 1.0)
_STALE_COLOUR = (0.5, 0.5, 0.5, 1.0)


class DeploymentScene:
    """Draws in the base frame. The last attempt's goal and trail stay until the next attempt begins."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._workcell = [*markers.draw_workcell(executor.arm.profile), markers.draw_workspace(*executor.envelope.box)]
        self._trail = markers.Trail(_TRAIL_LENGTH)
        self._trail_end = np.full(3, np.inf)
        self._attempt: Attempt | None = None
        self._is_goal_met = False
        self._was_running = False

    def update(self) -> None:
        """Call after each control cycle."""
        executor = self._executor
        attempt = executor.attempt
        if attempt is not None and attempt is not self._attempt:
            self._attempt = attempt
            self._trail.clear()
        if attempt is not None or self._was_running:
            self._is_goal_met = executor.mode is Mode.AT_GOAL
        self._was_running = attempt is not None
        if attempt is not None and executor.world and math.dist(executor.world.tool, self._trail_end) > _TRAIL_SPACING:
            self._trail_end = executor.world.tool
            self._trail.append(self._trail_end)

    def draw(self, now: float) -> list[Marker]:
        return [*self._workcell, *self._draw_tool(), *self._draw_observed_part(now), *self._draw_attempt()]

    def _draw_tool(self) -> list[Marker]:
        executor = self._executor
        if not executor.helm.readings:
            return []
        tool = Pose.upright(*executor.arm.place(executor.helm.readings.latest))
        peg = insertion.draw_peg(executor.skill, tool) if isinstance(executor.skill, Insert) else markers.erase("peg")
        return [markers.draw_axes("tool_axes", tool), peg]

    def _draw_observed_part(self, now: float) -> list[Marker]:
        """Grey while the node would refuse to act on the pose."""
        hand = self._executor.hand
        if hand is None or hand.camera.last_pose is None or isinstance(self._executor.skill, Insert):
            return [markers.erase("observed_part"), markers.erase("part_axes")]
        try:
            pose = hand.camera.pose(now)
            colour = _OBSERVED_COLOUR
        except GuardError:
            pose = hand.camera.last_pose
            colour = _STALE_COLOUR
        return [
            markers.draw_part(hand.part, pose, "observed_part", colour, margin=0.003),
            markers.draw_axes("part_axes", pose * hand.part.origin.inverse()),
        ]

    def _draw_attempt(self) -> list[Marker]:
        skill = self._executor.skill
        if self._attempt is None:
            return [markers.erase("goal"), markers.erase("trail")]
        if isinstance(skill, Insert):
            return [insertion.draw_hole(skill, self._attempt.goal, self._is_goal_met), self._trail.draw()]
        return [markers.draw_goal(skill.part, self._attempt.goal, self._is_goal_met), self._trail.draw()]
