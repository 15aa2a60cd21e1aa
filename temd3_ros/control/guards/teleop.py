"""A person's controls, and the guard that they are alive for as long as the button is held."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from temd3_ros.control.guards.clock import Skew
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.equipment import Teleop

_AT_REST = 0.05  # of an axis's travel


class TeleopError(GuardError):
    code = Code.GUARD_TELEOP


class _Source:
    """One topic. A message that was held up on its way says nothing of what the person wants now."""

    def __init__(self, topic: str, timeout: float) -> None:
        self.topic, self._timeout = topic, timeout
        self._skew, self._stamp = Skew(), 0.0
        self.heard, self.fault = -math.inf, ""

    def takes(self, now: float, stamp: float) -> bool:
        if stamp:
            self._skew.hear(stamp, now)
            if stamp == self._stamp or self._skew.value - (stamp - now) > self._timeout:
                return False
        self.heard, self._stamp, self.fault = now, stamp, ""
        return True


class Person:
    def __init__(self, teleop: Teleop, base_frame: str, clock: Callable[[], float]) -> None:
        self._teleop, self._base_frame, self._clock = teleop, base_frame, clock
        self._joy = _Source(teleop.joy, teleop.timeout)
        self._twist = None if teleop.twist is None else _Source(teleop.twist, teleop.timeout)
        self._axes = np.zeros(4)
        self._centred = np.zeros(4, bool)  # an axis counts once it has been seen at rest: a trigger rests at 1
        self._pressed, self._grip_down = -math.inf, True
        self.steering = False
        self.wants_grip = False  # changed, from whatever it is

    @property
    def wish(self) -> Array:
        """Along the base frame's x, y and z, and about z; each from -1 to 1."""
        return np.where(self._centred & (np.abs(self._axes) > _AT_REST), self._axes, 0.0)

    @property
    def idle(self) -> bool:
        return not (self.wants_grip or self.wish.any())

    def hear_joy(self, axes: Sequence[float], buttons: Sequence[int], stamp: float = 0.0) -> None:
        teleop, now = self._teleop, self._clock()
        if not self._joy.takes(now, stamp):
            return
        held, grip = (index < len(buttons) and buttons[index] == 1 for index in (teleop.button, teleop.grip_button))
        if held and not self.steering:
            self._pressed, self._axes = now, np.zeros(4)
        self.wants_grip = held and (self.wants_grip or (grip and not self._grip_down))
        self.steering, self._grip_down = held, grip
        if self._twist is None and max(teleop.axes) >= len(axes):
            self._refuse(self._joy, f"has {len(axes)} axes, and the profile's `teleop.axes` needs more")
        elif self._twist is None:
            self._take(self._joy, [axes[index] for index in teleop.axes])

    def hear_twist(self, values: Sequence[float], frame: str = "", stamp: float = 0.0) -> None:
        if self._twist is None or not self._twist.takes(self._clock(), stamp):
            return
        self._centred[:] = True  # a twist has no triggers, and may be published only while it is not zero
        if frame not in ("", self._base_frame):
            self._refuse(self._twist, f"is in the frame {frame!r}, and should be in {self._base_frame!r}")
        else:
            self._take(self._twist, values)

    def check(self, in_use: bool) -> None:
        """Each cycle. After a fault, the button counts as let go."""
        for source in filter(None, (self._joy, self._twist)) if self.steering else ():
            silent = self._clock() - max(source.heard, self._pressed) > self._teleop.timeout
            if fault := source.fault or ("has stopped, or comes late" if silent else ""):
                self.steering = self.wants_grip = False
                if in_use:
                    raise TeleopError(f"the steering on {source.topic} {fault}")

    def _take(self, source: _Source, values: Sequence[float]) -> None:
        if not np.isfinite(values).all():
            self._refuse(source, "is not finite")
            return
        self._axes = np.clip(values, -1, 1)
        self._centred |= np.abs(self._axes) <= _AT_REST

    def _refuse(self, source: _Source, fault: str) -> None:
        source.fault, self._axes = fault, np.zeros(4)
