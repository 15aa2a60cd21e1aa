"""What passes between the policy node and the controllers, without ROS."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from temd3_ros.core.spaces import Array

REPEATS = 3  # sendings of a last command, since a controller may lose any one message
ControllerVersion = Literal["jazzy", "lyrical", "ur_humble"]  # see sim/controller.py
_NOTHING = np.zeros(0)


class Waypoint(NamedTuple):
    time: float  # seconds from the trajectory's start
    positions: Array
    velocities: Array = _NOTHING
    accelerations: Array = _NOTHING
    effort: Array = _NOTHING


@dataclass(frozen=True)
class Trajectory:
    """A JointTrajectory."""

    names: Sequence[str]
    points: Sequence[Waypoint]
    stamp: float = 0.0  # in the controller's clock; 0 starts it when it arrives, from the controller's own state


@dataclass(frozen=True)
class Grip:
    """Where the fingers are to go."""

    position: float
    seconds: float  # that they should take, where the controller is told so
    stop: bool = False  # they are there already, and are only to stop
    signs: tuple[int, ...] = (1,)  # of each joint, or of all
    by_way_of: tuple[float, float] | None = None  # seconds, and a position
    hold_seconds: float = 0.0  # for which the trajectory stays at `position`, so that it does not end

    def trajectory(self, names: Sequence[str]) -> Trajectory:
        stages = [*([self.by_way_of] if self.by_way_of else []), (self.seconds, self.position)]
        if self.hold_seconds:
            stages.append((self.seconds + self.hold_seconds, self.position))
        return Trajectory(
            names, [Waypoint(seconds, np.full(len(names), position) * self.signs) for seconds, position in stages]
        )


@dataclass(frozen=True)
class ControllerState:
    """What a trajectory controller says of itself. Arrays are in the profile's order of joints."""

    stamp: float
    reference: Array  # what it commands
    velocity: Array  # of the reference
    feedback: Array  # what it measures
    scaling: float = 1.0
