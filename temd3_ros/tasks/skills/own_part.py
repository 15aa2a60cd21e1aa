"""A skill that a skill file defines. Its state is an observation, then the achieved pose and the goal's."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Spaces
from temd3_ros.scene.profile import Profile, Tooling
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.skills.definition import Definition
from temd3_ros.tasks.skills.skill import Skill

ACHIEVED, GOAL = slice(-8, -4), slice(-4, None)  # each a position and a yaw
AHEAD = 0.03  # m from the table's middle, along x, to that of the episodes


class OwnPartSkill(Skill):
    planned, period = True, 0.25
    defaults: tuple[float, float]  # of the tolerance, in metres and degrees
    observation_size: int
    action_size: int

    def __init__(self, definition: Definition, tooling: Tooling | None = None) -> None:
        """`tooling` is that of the arm that will do it, if that is not the definition's."""
        self.definition, self.name = definition, definition.name
        self.tooling = tooling or definition.tooling
        self.distance = definition.tolerance.distance or self.defaults[0]
        self.angle = math.radians(definition.tolerance.degrees or self.defaults[1])
        parts = {"observation": self.observation_size, "achieved_goal": 4, "desired_goal": 4}
        self.spaces = Spaces(parts=parts, action_low=(-1.0,) * self.action_size, action_high=(1.0,) * self.action_size)

    @abstractmethod
    def inputs(self, states: Any, xp: Any = np) -> Any:
        """What the networks are shown of states, on the last axis. `xp` is numpy or torch."""

    @property
    def input_size(self) -> int:
        return len(self.inputs(np.ones(self.spaces.state_size)))

    def as_given(self, goal: Goal) -> Goal:
        if goal.yaw is None:
            return goal
        pose = Pose.upright(goal.position, goal.yaw) * self.definition.part.levelled_origin.inverse()
        return Goal(pose.position, pose.yaw)

    def _check_payload(self, profile: Profile) -> None:
        part = self.definition.part
        if part.mass.high > profile.payload:
            grams = " Mass is in kilograms, not grams." if part.mass.high >= 15 else ""
            raise Temd3Error(
                f"the part is too heavy: {part.mass.high:.3g} kg, and the arm's `payload` is "
                f"{profile.payload:g} kg.{grams}"
            )
