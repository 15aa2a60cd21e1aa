"""The stream of trajectories to the arm's controller.

Each message is timed in the controller's clock, begins in its past, and agrees with the last one wherever that
may be playing. So the controller never falls back on a start state of its own, and the command never jumps.
That needs the controller's timing. When it changes, the stream is not `is_synchronized`, and sends nothing until the
arm has stopped and the controller has been probed again.

Each drives for one cycle and then brakes to rest, and is sent only if it is safe all the way there. So to brake,
the node sends nothing.
"""

import math
from collections import deque

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.controller import Controller
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.following import Following, check_reference, is_reference_late
from temd3_ros.control.guards.joint_states import LostTrackError
from temd3_ros.control.history import History
from temd3_ros.control.motion import Motion
from temd3_ros.control.probe import ProbeResult
from temd3_ros.control.timing import ControllerTiming, Timeline
from temd3_ros.control.violation import Violation, ViolationCode
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import REPEATS, ControllerState, Trajectory

_SAME = 1e-6  # rad
_OVERLAP = 0.06  # seconds, at least, that a message reaches into the controller's past
_SUPERSEDED_COUNT = 4  # plans that are kept to recognize a late message
_MAX_LATE_COUNT = 3  # late or lost messages within _LATE_WINDOW at which it is no longer worth adapting
_LATE_WINDOW = 10.0  # seconds
_CLOCK_DRIFT = 0.02  # seconds
_NEARING = 0.005  # m by which one more cycle at a low override may lower the stop
_LEAD = 0.7  # share of the tracking error by which a command may lead the arm
_EASING = 0.5  # and the share, before that, over which it slows down
_TRACKING_LAG = Violation(ViolationCode.TRACKING_LAG, "the arm's lag")


class Stream:
    """Plans in the terms of the joint states. Commands differ from those by sag, and by whole turns."""

    def __init__(self, arm: Arm, envelope: Envelope, controller: Controller, now: float, start: ProbeResult) -> None:
        self._arm = arm
        self._envelope = envelope
        self._controller = controller
        self._limits = arm.profile.limits
        self.end = now - 2 * self._limits.max_latency  # node time at which the command comes to rest
        self._rested = now - self.end  # seconds since then
        self.send_deadline = math.inf  # node time after which the last command must be withdrawn
        self._late_times: deque[float] = deque(maxlen=_MAX_LATE_COUNT)
        self._motion: Motion
        self._committed: Motion
        self.synchronize(now, start)
        self._arm_speed = 0.0  # rad/s, of its fastest joint
        self.in_workspace = True
        self.target: Array | None = None  # None brakes
        self.pace = math.inf  # rad/s that no joint exceeds on the way there
        self.floor = -math.inf  # m; a turn that would swing the tool point lower waits until the arm has slowed
        self.limited_by: Violation | None = None
        self.slow_descent = (-math.inf, math.inf)  # below this height, the tool comes down at no more than these m/s
        self.paused = False  # it brakes, and keeps its target
        self._backing = False

    @property
    def ahead(self) -> Array:
        """The last position that can no longer be changed, from which the next plan begins."""
        return self._committed.stop

    @property
    def stop(self) -> Array:
        return self._motion.stop

    @property
    def resting_reference(self) -> Array:
        return self._motion.stop + self._offset

    @property
    def is_synchronized(self) -> bool:
        """The measured timing still holds: no message has been late, and the speed scaling has not changed."""
        return not self._was_late and self._controller.scaling_change_time <= self._timeline.timing.probe_time

    @property
    def needs_probe(self) -> bool:
        """It has stopped for lack of synchronization, and has a target to go on to."""
        return not self.is_synchronized and self._rested > self._limits.max_latency and not self.finished

    @property
    def arriving(self) -> bool:
        """All the way to the target is committed, or a guard has cut it short, so the next may be set."""
        return self.target is None or self.finished or bool(np.abs(self.target - self.ahead).max() < _SAME)

    @property
    def finished(self) -> bool:
        """The command is at rest, with nowhere to go."""
        there = self.target is None or self.limited_by is not None or self._stops_at(self.target)
        return self._rested >= 0 and there

    @property
    def settled(self) -> bool:
        """Finished for long enough that the arm should have caught up."""
        return self.finished and self._rested > self._limits.max_latency

    def synchronize(self, now: float, start: ProbeResult) -> None:
        """Start from rest with a newly measured timing. The target is kept."""
        self._offset = start.reference - start.measured
        self.sag = self._arm.difference(start.measured, start.reference)
        self._following = Following(self._arm, start.measured, self.sag)
        self._measured = self.commanded = start.measured
        self._was_late = False
        self._start_timeline(now, start.timing, self._controller.clock.skew, start.measured)

    def follow(self, now: float, readings: History) -> None:
        """Check that the controller and the arm are where the plan has them."""
        controller, motion, timeline = self._controller, self._motion, self._timeline
        if controller.scaling != timeline.scaling:
            timeline.set_scaling(now, controller.scaling)
        self._measured, self.commanded = readings.latest, motion.at(timeline.to_trajectory_time(now))
        seconds, travel = readings.last_moment()
        self._arm_speed = travel / max(seconds, CYCLE)
        self._commit(now)
        if self._rested < 0:
            self.end = timeline.to_node_time(motion.end)
        self._rested = now - self.end
        if abs(controller.clock.skew - timeline.skew) > _CLOCK_DRIFT:
            raise LostTrackError("the controller's clock has jumped", Code.GUARD_CLOCK)
        if controller.state is not None:
            self._check_reference(controller.state)
        self._following.check(now, motion, timeline, self.commanded, readings)

    def brake(self) -> None:
        self.target, self.pace, self.floor, self._unsent = None, math.inf, -math.inf, 0
        self.paused = self._backing = False

    def back_off(self, joints: Array) -> None:
        """To where the arm has just been. That takes the command towards the arm, so no lag holds it back."""
        self.target, self._backing = joints, True

    def command(self, now: float, speed: float) -> Trajectory | None:
        """Call after `follow`."""
        self._sent = self._motion
        self.limited_by = None
        if self._controller.silent(now) or not self.is_synchronized:
            return None
        stamp_knot = None
        if self._timeline.timing.blends and (stamp_knot := self._find_stamp_knot(now)) is None:
            return None
        timeline = self._timeline
        if self.target is not None and not self.paused and (motion := self._replan(self.target, speed)) is not None:
            self._superseded.append(self._motion)
            self._motion, self._unsent, self.end = motion, REPEATS, timeline.to_node_time(motion.end)
            self._rested = now - self.end
        if self._unsent == 0 or self._rested > 0:
            return None
        self._unsent -= 1
        # The committed points shape the curve up to the knot before their last.
        self.send_deadline = timeline.get_send_deadline(stamp_knot or self._committed.end - 2 * CYCLE)
        since = timeline.to_trajectory_time(now) - _OVERLAP
        stamp, points = self._motion.waypoints(since, self._offset, stamp_knot)
        return Trajectory(self._arm.profile.joints, points, timeline.to_stamp(stamp))

    def withdraw(self) -> None:
        """The last command was not sent after all."""
        self._motion = self._sent

    def _start_timeline(self, now: float, timing: ControllerTiming, skew: float, position: Array) -> None:
        self._timeline = Timeline(now, timing, skew, self._controller.scaling, self._limits)
        self._motion = Motion.at_rest(self._timeline.origin, position)
        self._sent = self._motion
        self._superseded: deque[Motion] = deque(maxlen=_SUPERSEDED_COUNT)
        self._unsent = 0
        self._commit(now)

    def _commit(self, now: float) -> None:
        timeline = self._timeline
        self._committed = self._motion.committed(
            timeline.to_trajectory_time(now + timeline.lead_time), timeline.scaling
        )

    def _find_stamp_knot(self, now: float) -> float | None:
        """At rest, realign the knots if the control cycle has shifted against them."""
        timeline = self._timeline
        if timeline.find_stamp_knot(now) is None and self._rested > _OVERLAP:
            self._start_timeline(now, timeline.timing, timeline.skew, self.stop)
        return self._timeline.find_stamp_knot(now)

    def _check_reference(self, state: ControllerState) -> None:
        if self.is_synchronized:
            time = self._timeline.to_trajectory_time(state.stamp - self._timeline.skew)
            error = check_reference(state.reference, self._motion.at(time) + self._offset)
            superseded = (motion.at(time) + self._offset for motion in self._superseded)
            if is_reference_late(state, error, superseded):
                self._record_late_message(state.stamp)
            return
        # If the last messages were lost, the controller stops at the end of an earlier plan.
        for index, motion in enumerate(self._superseded):
            if np.abs(state.reference - self._offset - motion.stop).max() < _SAME:
                self._superseded[index] = self._motion
                self._motion = motion
                break
        if self._rested > self._limits.max_latency:
            check_reference(state.reference, self.resting_reference)

    def _record_late_message(self, time: float) -> None:
        self._was_late = True
        self._late_times.append(time)
        if len(self._late_times) == _MAX_LATE_COUNT and time - self._late_times[0] < _LATE_WINDOW:
            raise LostTrackError(
                f"{_MAX_LATE_COUNT} messages to the controller were lost or late within {_LATE_WINDOW:g} s: the "
                f"command latency varies from the measured {1000 * self._timeline.timing.latency:.0f} ms",
                Code.GUARD_CONTROLLER,
            )

    def _replan(self, target: Array, speed: float) -> Motion | None:
        """A better motion than the present one, if there is one and it is safe."""
        if self._stops_at(target):
            return None
        limits, position = self._limits, self.ahead
        # The command waits for an arm that lags, which would otherwise have to catch up in a rush.
        allowed = math.inf if self._backing else limits.tracking_error
        room = _LEAD * allowed - np.abs(self.commanded - self._measured).max()
        if not room > 0:
            self.limited_by = _TRACKING_LAG
            return None
        factor = min(room / (_EASING * limits.tracking_error), 1.0) * self._timeline.speed_factor
        if self.in_workspace:
            factor *= self._envelope.speed_share(self.stop)
        max_speed = min(self.pace * factor, self._descent_pace(target) * self._timeline.speed_factor)
        speeds = np.minimum(speed * limits.speed_share * factor * self._arm.top_speed, max_speed)
        points = self._committed.towards(target, speeds, limits.acceleration)
        # Should the arm be stuck, no message takes the command further from it than the tracking error.
        seconds = self._timeline.lead_time + (len(points) + 2) * CYCLE / self._timeline.scaling
        if np.abs(points[-1] - self._measured).max() > allowed + self._arm_speed * seconds:
            self.limited_by = _TRACKING_LAG
            return None
        if self._rested < 0 and self._arm.tool(points[-1])[2] < self.floor:
            return None
        self.limited_by = self._envelope.motion_fault(position, points, self.in_workspace)
        return None if self.limited_by else self._committed.followed_by(points)

    def _descent_pace(self, target: Array) -> float:
        height, speed = self.slow_descent
        if height == -math.inf or self._arm.place(self.stop)[0][2] > height + _NEARING:
            return math.inf
        drop = self._arm.place(self.ahead)[0][2] - self._arm.place(target)[0][2]
        return speed * float(np.abs(target - self.ahead).max()) / drop if drop > _SAME else math.inf

    def _stops_at(self, target: Array) -> bool:
        return bool(np.abs(target - self._motion.stop).max() < _SAME)
