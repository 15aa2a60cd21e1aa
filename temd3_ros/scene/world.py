"""What is true of the bench at one moment, in the arm's base frame. A simulator and the topics each produce it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from temd3_ros.core.spaces import Array

GRAVITY = 9.81  # m/s²


def about_z(yaw: float) -> Array:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def from_rpy(angles: Array) -> Array:
    """The rotation of a roll, a pitch and a yaw about fixed axes, as ROS gives them."""
    roll, pitch, yaw = (about_z(angle) for angle in angles)
    return yaw @ np.roll(pitch, 2, (0, 1)) @ np.roll(roll, 1, (0, 1))


def into_frame(x: Any, y: Any, cos: Any, sin: Any) -> tuple[Any, Any]:
    """A vector's coordinates in a frame that is turned by this angle."""
    return cos * x + sin * y, cos * y - sin * x


def wrapped(angle: Any, symmetry: int = 1) -> Any:
    """The least turn that does what `angle` does to something of n-fold symmetry; 0 stands for round."""
    if symmetry == 0:
        return angle * 0
    period = 2 * math.pi / symmetry
    return (angle + period / 2) % period - period / 2


@dataclass(frozen=True)
class Pose:
    position: Array
    rotation: Array  # a matrix

    @classmethod
    def upright(cls, position: Array, yaw: float = 0.0) -> "Pose":
        return cls(position, about_z(yaw))

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    @property
    def quaternion(self) -> Array:
        """As x, y, z, w: the eigenvector of the largest eigenvalue, by Bar-Itzhack's method."""
        turn, trace = self.rotation, np.trace(self.rotation)
        axis = (turn - turn.T)[[2, 0, 1], [1, 2, 0]]
        return np.linalg.eigh(np.block([[turn + turn.T - trace * np.eye(3), axis[:, None]], [axis, trace]]))[1][:, -1]

    def __mul__(self, inner: "Pose") -> "Pose":
        return Pose(self.position + self.rotation @ inner.position, self.rotation @ inner.rotation)

    def inverse(self) -> "Pose":
        return Pose(-self.position @ self.rotation, self.rotation.T)


class Goal(NamedTuple):
    position: Array
    yaw: float | None = None  # None if any will do


@dataclass(frozen=True)
class World:
    tool: Array  # the tool point
    yaw: float = 0.0  # of the tool, from how it lies at home
    opening: float = 0.0  # of the fingers; 1 is fully open
    part: Pose | None = None
    held: bool = False
    closed: bool = False  # the fingers were told to close, whether or not they hold anything
    wrench: Array | None = None  # force and torque on the tool point, where there is a sensor
    touches: Array | None = None  # what a peg's taps have shown
    inside: bool = False  # it has entered its hole

    @property
    def tool_pose(self) -> Pose:
        return Pose.upright(self.tool, self.yaw)

    @property
    def achieved(self) -> Array:
        """The position and yaw that a goal is about: the part's, or else the tool's."""
        pose = self.part or self.tool_pose
        return np.array([*pose.position, pose.yaw])

    def desired(self, goal: Goal) -> Array:
        return np.array([*goal.position, self.achieved[3] if goal.yaw is None else goal.yaw])

    def with_tool_at(self, tool: Array, yaw: float | None = None) -> "World":
        part, yaw = self.part, self.yaw if yaw is None else yaw
        if self.held and part is not None:
            turn = about_z(yaw - self.yaw)
            part = Pose(tool + turn @ (part.position - self.tool), turn @ part.rotation)
        return World(tool, yaw, self.opening, part, self.held, self.closed, self.wrench)
