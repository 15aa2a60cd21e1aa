"""What is known of the arm's controller, and the guards that it is active, at a usable speed, and ours alone."""

import math
from collections import deque

import numpy as np

from temd3_ros.control.guards.clock import ControllerClock
from temd3_ros.control.guards.joint_states import GuardError, LostTrackError
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.core.trajectory import ControllerState
from temd3_ros.scene.profile import Limits

_SCALING_TOLERANCE = 1e-3
_MIN_SCALING = 0.05  # a lower factor is a pause or a protective stop, after which nothing may resume by itself
_SCALING_TIMEOUT = 0.5  # s for which a factor that cannot be followed counts as a transient
_STEADY_DURATION = 0.1  # s
_HEARTBEAT_TIMEOUT = 0.035  # s, at least; Humble's controller reports every 0.02 by default, later ones every cycle
_HEARTBEAT_MARGIN = 0.015  # s beyond the usual age of a state from a controller that reports less often
_HEARTBEAT_SAMPLES = 25
_QUIET = 0.5  # seconds after other software's last command, or another policy node's last sign
_RESTING = 1e-3  # rad/s


class ScaledError(LostTrackError):
    """The robot is paused, or scales its speed in a way that streaming cannot follow."""

    code = Code.GUARD_SPEED_SCALING


class Controller:
    """The latest that is known of the controller. Times are in seconds, on the node's clock."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.clock = ControllerClock(limits.state_timeout)
        self.reports = False  # it has a `controller_state` that this node can read
        self.busy = False  # with a goal of its action
        self.unheard: str | None = None  # a command topic or action that nothing listens to
        self.slider = 1.0  # from a driver's own topic
        self.blends: bool | None = None  # see control/timing.py; None until it has been probed
        self.scaling = 1.0  # the speed scaling factor, as of the last `update`
        self.forget()

    def forget(self) -> None:
        self.state: ControllerState | None = None
        self._reported = self._commanded = self._rival = -math.inf
        self.scaling_change_time = -math.inf
        self._followable_time = -math.inf  # when the scaling factor was last one that can be followed
        self._state_ages: deque[float] = deque(maxlen=_HEARTBEAT_SAMPLES)
        self._previous_report_time = -math.inf
        self.clock.forget()

    def update(self, now: float) -> None:
        """Call once per control cycle."""
        scaling = self._read_scaling()
        if not abs(scaling - self.scaling) < _SCALING_TOLERANCE / 10:
            self.scaling = scaling
            self.scaling_change_time = now
        if self._can_follow_scaling(scaling):
            self._followable_time = now
        if self._reported != self._previous_report_time:
            # A cycle sees only the newest state, so an interval near CYCLE says nothing of the publishing rate.
            interval = self._reported - self._previous_report_time
            self._state_ages.append(interval if 1.5 * CYCLE < interval < math.inf else now - self._reported)
            self._previous_report_time = self._reported

    def hear_state(self, state: ControllerState, now: float) -> None:
        self.reports, self.state, self._reported = True, state, now
        self.clock.hear_controller(state.stamp, now)

    def hear_other_command(self, now: float) -> None:
        self._commanded = now

    def hear_rival(self, now: float) -> None:
        """Another policy node says that it is enabled on this controller."""
        self._rival = now

    def silent(self, now: float) -> bool:
        """It may have just been deactivated, and would come back holding another position."""
        age = now - self._reported
        if not self.reports or age <= _HEARTBEAT_TIMEOUT:
            return False
        ages = sorted(self._state_ages)
        return not ages or age > ages[3 * len(ages) // 4] + _HEARTBEAT_MARGIN

    def is_scaling_steady(self, now: float) -> bool:
        """The scaling factor can be followed, and has not changed recently."""
        return self._can_follow_scaling(self._read_scaling()) and now - self.scaling_change_time > _STEADY_DURATION

    def in_other_hands(self, now: float) -> bool:
        return self.busy or now - self._commanded < _QUIET

    def check_available(self, now: float, allow_transient: bool = False) -> None:
        """With `allow_transient`, speed scaling that cannot be followed is an error only if it lasts, or is a pause."""
        if self.unheard is not None:
            raise LostTrackError(f"no controller is listening on {self.unheard}", Code.GUARD_CONTROLLER)
        if self.reports and now - self._reported > self._limits.state_timeout:
            raise LostTrackError("the controller is not active: its controller_state is silent", Code.GUARD_CONTROLLER)
        if now - self._rival < _QUIET:
            raise LostTrackError(
                "another policy node is enabled on this controller; disable that one first", Code.GUARD_OTHER_SOFTWARE
            )
        scaling = self._read_scaling()
        is_transient = allow_transient and now - self._followable_time < _SCALING_TIMEOUT
        if not (scaling >= _MIN_SCALING and (is_transient or self._can_follow_scaling(scaling))):
            raise ScaledError(
                f"the robot scales its speed to {scaling:.0%}: it is paused or in reduced mode, or its slider is "
                f"down. This node follows {_MIN_SCALING:.0%} to 100% only with control_msgs and ros2_controllers 6.10 "
                "or later. Set the robot to 100%, and slow the arm with the `speed` parameter instead"
            )

    def check_unshared(self, now: float) -> None:
        if self.in_other_hands(now):
            raise LostTrackError("other software has sent the controller a command", Code.GUARD_OTHER_SOFTWARE)

    def check_idle(self, now: float) -> None:
        if self.in_other_hands(now) or (self.state is not None and np.abs(self.state.velocity).max() > _RESTING):
            raise GuardError(
                "the arm is not at rest; other software is commanding its controller", Code.GUARD_OTHER_SOFTWARE
            )

    def _read_scaling(self) -> float:
        reported = 1.0 if self.state is None else self.state.scaling
        scaling = self.slider if self.slider < min(reported, 1.0) - _SCALING_TOLERANCE else reported
        return 1.0 if abs(scaling - 1.0) < _SCALING_TOLERANCE else scaling

    def _can_follow_scaling(self, scaling: float) -> bool:
        """Unless it blends, a controller discards its accumulated delay at each message, and the command jumps."""
        is_reported = self.state is not None and self.state.scaling == scaling
        return scaling == 1.0 or (scaling < 1.0 and is_reported and self.blends is not False)
