"""The staleness guard for finger states, which some drivers publish slowly, or only while the fingers move."""

import math

from temd3_ros.control.guards.joint_states import JointStates
from temd3_ros.scene.profile import Gripper

_PERIODIC_DURATION = 1.0  # seconds of regular reports from idle fingers that identify a periodic source


class FingerStateMonitor:
    """A source that has reported idle fingers periodically must keep doing so. For any other, silence means no motion.

    Fingers that never answer a command are caught by `Fingers.measure`.
    """

    def __init__(self, joints: JointStates, gripper: Gripper, timeout: float) -> None:
        """`timeout` is the maximum age of a periodic source's state, in seconds."""
        self._joints = joints
        self._name = gripper.joints[0]
        self._timeout = timeout
        self._is_periodic = False
        self._idle_start = self._report_time = -math.inf
        self.position: float | None = None  # the last that was reported, however old
        self.report_period = 0.0  # seconds between the last two reports

    def get_position(self, now: float, is_moving: bool) -> float | None:
        """Return the first finger joint's position, or None if it has never been reported. Call each cycle."""
        report = self._joints.get_report(self._name)
        if report is not None and report.time != self._report_time:
            self.report_period = report.time - self._report_time
            if is_moving or not 0 < self.report_period <= self._timeout:
                self._idle_start = report.time
            self._is_periodic |= report.time - self._idle_start >= _PERIODIC_DURATION
            self.position = float(self._joints.positions([self._name], report.time)[0])  # raises unless finite
            self._report_time = report.time
        if self._is_periodic:
            self._joints.positions([self._name], now)  # raises if stale
        return self.position
