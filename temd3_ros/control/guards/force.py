"""The guard on the force at the tool, for an arm with a wrench topic.

What is sent is always played, so a stiff arm presses on for a moment after any trip. The guard therefore also says
how slowly the tool must move for that moment to do no harm.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.guards.wrench_source import WrenchActivityMonitor, get_wrench_frame_error
from temd3_ros.core.deploy_settings import REAL_SPEED
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import GRAVITY

AVERAGED = 5  # samples
_REMEMBERED = 25  # cycles
_LOAD = 1.5  # times a part's weight, which carrying or pushing it may take
_SLOW = 4  # touching speeds; at more, the tool's own inertia would pass for a touch


class ForceError(GuardError):
    code = Code.GUARD_FORCE


class TooMuchForceError(ForceError):
    """The command should go back to where the arm last moved freely."""


class Force:
    """Wrenches are what the world exerts on the tool: three forces, then three torques."""

    def __init__(self, arm: Arm) -> None:
        assert arm.profile.wrench is not None
        self._arm, self._sensor, self._limits = arm, arm.profile.wrench, arm.profile.limits
        self.size = 0.0  # N, when it was last checked
        self.part_mass = 0.0  # of the heaviest that the node handles
        self._recent: deque[tuple[float, Array]] = deque(maxlen=_REMEMBERED)  # the force's size, and the joints
        self._bias: Array | None = None  # in the sensor's frame, in which it stays as the tool turns
        self._least_lift = math.inf
        self.forget()

    def forget(self) -> None:
        self._samples: deque[Sequence[float]] = deque(maxlen=AVERAGED)
        self._link, self._heard, self._stamp = "", -math.inf, 0.0
        self._checked_link: str | None = None
        self._activity = WrenchActivityMonitor(self._limits.state_timeout)

    def hear(self, values: Sequence[float], frame: str, now: float, stamp: float) -> None:
        if stamp and stamp == self._stamp:
            return  # a driver that repeats one stamp is repeating one measurement
        self._link, self._heard, self._stamp = self._sensor.frame or frame, now, stamp
        self._samples.append(values)

    def zero(self, now: float, joints: Array, afresh: bool) -> None:
        """At rest. Unless `afresh`, only drift is taken out, and not what is large enough to be a load."""
        reading = self._read(now, joints)[0][1]
        if afresh or self._bias is None or math.dist(reading[:3], self._bias[:3]) < self._limits.touch_force:
            self._bias = reading
        self._recent.clear()
        self._least_lift = math.inf

    def measure(self, now: float, joints: Array) -> Array:
        """Rows of the latest wrench and the recent mean, along the base frame's axes and about the tool point."""
        readings, rotation, lever = self._read(now, joints)
        if self._bias is None:
            self._bias = readings[1]
        wrenches = (readings - self._bias).reshape(2, 2, 3) @ rotation.T
        wrenches[:, 1] += wrenches[:, 0] @ _crossing(lever)
        return wrenches.reshape(2, 6)

    def check(self, force: Array, joints: Array, descent: float, expects_contact: bool) -> None:
        """`descent` is the command's downward speed."""
        self.size = size = math.hypot(*force)
        touch = self._limits.touch_force
        limit = self._limits.force + _LOAD * GRAVITY * self.part_mass
        self._recent.append((size, joints))
        if size > limit:
            raise TooMuchForceError(f"the force on the tool is {size:.0f} N, over the limit of {limit:.0f} N")
        feeling = 0 < descent < _SLOW * self._arm.profile.touch_speed and not expects_contact
        self._least_lift = min(self._least_lift, force[2]) if feeling else math.inf
        if force[2] > self._least_lift + touch:
            raise TooMuchForceError("the tool has come down on something that the profile does not have")

    @property
    def free(self) -> Array:
        """The joints just before the force last began to rise."""
        least = min(size for size, _ in self._recent) + self._limits.touch_force / 4
        return next(joints for size, joints in reversed(self._recent) if size < least)

    @property
    def is_lagging(self) -> bool:
        """The arm has moved since the force last changed, so a contact would go unnoticed."""
        return self._activity.is_suspect

    def descent_speed(self, override: float) -> float:
        """Near the table, in m/s: that of touching at a real arm's first override, and soon no limit above it."""
        return self._arm.profile.touch_speed * max(override / REAL_SPEED, 1) ** 2

    def _read(self, now: float, joints: Array) -> tuple[Array, Array, Array]:
        """The latest sample and the mean, less the tool's weight; the sensor's axes, and its place from the tool."""
        arm, sensor = self._arm, self._sensor
        if (age := now - self._heard) > self._limits.state_timeout:
            how = "no wrench has come" if age == math.inf else f"the wrench is stale: {age:.2f} s old,"
            raise ForceError(f"{how} on {sensor.topic}")
        samples = sensor.sign * np.array(self._samples)
        if not np.abs(samples).max() < 1e6:
            raise ForceError(f"the wrench on {sensor.topic} is not finite")
        if self._link != self._checked_link and (error := get_wrench_frame_error(arm, self._link)):
            raise ForceError(error)
        self._checked_link = self._link
        if error := self._activity.get_error(now, self._samples, joints):
            raise ForceError(f"the wrench on {sensor.topic} {error}")
        place, readings = arm.link_pose(self._link, joints), np.array([samples[-1], samples.mean(axis=0)])
        if sensor.tool_mass:
            centre = place.actInv(arm.link_pose(arm.profile.tool_frame, joints).act(np.array(sensor.tool_centre)))
            weight = -GRAVITY * sensor.tool_mass * place.rotation[2]
            readings -= np.append(weight, weight @ _crossing(centre))
        return readings, place.rotation, place.translation - arm.place(joints)[0]


def _crossing(lever: Array) -> Array:
    """The matrix that takes rows of forces to their torques, at this lever."""
    x, y, z = lever.tolist()
    return np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
