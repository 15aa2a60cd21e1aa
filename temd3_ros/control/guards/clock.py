"""The controller's clock, as its stamps tell it, and the guard against joint states that come late."""

import math

from temd3_ros.control.guards.joint_states import Heard, LostTrackError

_MEMORY = 10.0  # seconds
_ANOTHER_CLOCK = 30.0  # seconds; no queue is this long, so stamps that are older come from another clock


class Skew:
    """How far a sender's clock is ahead of ours, by its quickest recent message."""

    def __init__(self) -> None:
        self._best = self._best_before = self._since = -math.inf

    @property
    def value(self) -> float:
        return max(self._best, self._best_before)

    def hear(self, stamp: float, arrival: float) -> None:
        if arrival - self._since > _MEMORY:
            self._best_before, self._best, self._since = self._best, -math.inf, arrival
        self._best = max(self._best, stamp - arrival)


class ControllerClock:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.forget()

    def forget(self) -> None:
        self._by_controller, self._by_joints = Skew(), Skew()
        self.skew = 0.0  # seconds that it is ahead of this node's

    def hear_controller(self, stamp: float, arrival: float) -> None:
        self._by_controller.hear(stamp, arrival)
        self.skew = self._by_controller.value

    def check_joints(self, heard: Heard, now: float) -> None:
        """Old stamps may be late ones, or come from a clock that is behind. Only the controller can say which."""
        if not heard.stamp:
            return
        self._by_joints.hear(heard.stamp, heard.time)
        if math.isfinite(self._by_controller.value):
            skew = min(self.skew, 0.0)  # a node on this machine may have stamped them
        else:
            told = self._by_joints.value
            self.skew = 0.0 if -_ANOTHER_CLOCK < told < 0 else told
            skew = self.skew
        if (age := now + skew - heard.stamp) > self._timeout:
            raise LostTrackError(
                f"the joint states are {age:.2f} s late by their stamps. Something queues them, or the driver's "
                "clock is behind this computer's"
            )
