"""The one last message to a controller that may be pushing the arm against something, or waiting to resume.

It begins from the controller's own state, so it takes the strain off without trusting the joint states, and leaves
nothing to be played later. With stamp 0, that state is the measured position, or on a blending controller the command.
"""

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.controller import Controller
from temd3_ros.control.history import History
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import Trajectory, Waypoint

_NEVER = 1e8  # seconds: a point so far off in time that the command stays where it begins
_FAR_STAMP = 1e7  # seconds ahead: before the last point of a streamed message
_RETREAT_SPEED = 0.15  # rad/s
_SLOW = 0.1  # rad/s; a faster arm is left to brake along its last message first
_PATIENCE = 10.0  # seconds


def stay(arm: Arm, joints: Array) -> Trajectory:
    return Trajectory(arm.profile.joints, [Waypoint(_NEVER, joints)])


def _make_measured_hold(arm: Arm, controller: Controller, now: float, joints: Array) -> Trajectory:
    """Hold the controller's measured position. A blending one starts from it if no point precedes a future stamp."""
    if not controller.blends:
        return stay(arm, joints)
    return Trajectory(arm.profile.joints, [Waypoint(0.0, joints)], now + controller.clock.skew + _FAR_STAMP)


class Easing:
    def __init__(self, arm: Arm, controller: Controller, due: float, stop: Array, sag: Array, scaled: bool) -> None:
        """The last message comes to rest at `stop`, by the time `due` unless the controller is `scaled`."""
        self._arm = arm
        self._controller = controller
        self._due, self._stop, self._sag, self._scaled = due, stop, sag, scaled
        self.over = False

    def command(self, now: float, readings: History) -> Trajectory | None:
        arm, controller, state = self._arm, self._controller, self._controller.state
        if controller.in_other_hands(now) or now > self._due + _PATIENCE or not readings:
            self.over = True
            return None
        seconds, travel = readings.last_moment()
        if travel > _SLOW * seconds or controller.silent(now) or (now < self._due and not self._scaled):
            return None
        self.over = True
        measured = readings.latest if state is None else state.feedback
        if np.abs(arm.difference(measured, self._stop)).max() < readings.still_tolerance:
            return None  # it got there after all
        if self._scaled:
            return stay(arm, measured)
        if state is None:
            # Values that do not change in their last digit are frozen; an arm under strain is never that still.
            is_frozen = now - readings.changed > arm.profile.limits.max_latency / 2
            return None if is_frozen else _make_measured_hold(arm, controller, now, measured)
        # A controller that blends, or is set to begin from its last command, has to be led back.
        retreat = arm.difference(measured - self._sag, state.reference)
        seconds = max(np.abs(retreat).max() / _RETREAT_SPEED, arm.profile.limits.max_latency)
        return Trajectory(arm.profile.joints, [Waypoint(seconds, state.reference + retreat)])
