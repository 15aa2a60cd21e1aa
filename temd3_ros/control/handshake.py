"""Probing a controller that does not report its reference, by small motions of the wrist.

1. Joint states may be frozen or late, and a stream that began from them would make the command jump. So the first
   message is a slow ramp from the controller's own state, which the joint states must show.
2. A step with stamp 0 starts on arrival. Its response time is the command latency plus the servo's lag.
3. A step at an absolute time has only the servo's lag. The difference is the command latency.

Steps alternate in direction, so the wrist stays within about 8 mrad of where it was.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.following import NotFollowingError
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.history import History
from temd3_ros.control.probe import Probe, ProbeResult
from temd3_ros.control.timing import LATENCY_TOLERANCE, ControllerTiming, check_command_latency, get_max_command_latency
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import Trajectory, Waypoint

_TRAVEL = 0.04  # rad of wrist motion that is checked for collisions; the ramp and the steps stay within it
_RAMP_DURATION = 12.0  # s; an arm that is not where its joint states say moves 1/12 of that error per second
_RAMP_VELOCITY = _TRAVEL / _RAMP_DURATION  # rad/s
_RAMP_THRESHOLD = 0.001  # rad of measured motion that confirm the ramp
_DEADBAND = 0.002  # rad of commanded motion that a joint may ignore
_MAX_EXCESS = 0.004  # rad by which the wrist may lead its command
_STEP = 0.006  # rad
_STEP_ACCELERATION = 0.8  # fraction of `limits.acceleration`
_QUINTIC_PEAK = 10 / math.sqrt(3)  # peak acceleration of a quintic step of unit size and duration
_STAMP_AGE = 0.5  # s; a blending controller delays a message with a past stamp by at least this


@dataclass(frozen=True)
class StepCalibration:
    """A timing, and the response time (s) to a step with stamp 0 at which it was measured."""

    timing: ControllerTiming
    response_time: float


class Handshake(Probe):
    """Measures the controller's timing from the joint states. Positions are (joints,), in rad."""

    def __init__(
        self,
        now: float,
        arm: Arm,
        envelope: Envelope,
        readings: History,
        skew: float,
        reference: Array,
        is_reference_known: bool,
        calibration: StepCalibration | None,
    ) -> None:
        """Without `is_reference_known`, `reference` is the measured pose, on the turn that the controller commands."""
        super().__init__(now)
        self.calibration = calibration
        self._arm = arm
        self._envelope = envelope
        self._limits = arm.profile.limits
        self._readings = readings
        self._skew = skew
        self._reference = reference
        self._is_reference_known = is_reference_known
        self._start = readings.latest
        self._direction = _select_direction(arm, envelope, self._start)
        self._commanded_travel = 0.0
        self._max_travel = 0.0
        self._step = _STEP  # the next one, with its sign
        self._measured_travel = 0.0  # expected once the last step has settled
        self._step_duration = math.sqrt(_QUINTIC_PEAK * _STEP / (_STEP_ACCELERATION * self._limits.acceleration))

    def _run(self) -> Generator[None, None, ProbeResult]:
        velocity = 0.0
        if not self._is_reference_known:
            yield from self._wait_for_earlier_ramp()
            yield from self._run_ramp()
            velocity = _RAMP_VELOCITY
        response_time = yield from self._measure_arrival_step(velocity)
        calibration = self.calibration
        if calibration is None or abs(response_time - calibration.response_time) > LATENCY_TOLERANCE:
            calibration = self.calibration = yield from self._calibrate(response_time)
        check_command_latency(calibration.timing.latency, self._limits)
        measured = self._readings.latest + (self._measured_travel - self._get_travel()) * self._direction
        reference = self._reference + self._commanded_travel * self._direction
        return ProbeResult(measured, reference, replace(calibration.timing, probe_time=self.start_time))

    def _wait_for_earlier_ramp(self) -> Generator[None, None, None]:
        """A node that was killed in its handshake leaves its ramp playing, which would pass for a response."""
        if not math.isclose(self._get_wrist_speed(), _RAMP_VELOCITY, rel_tol=0.2):
            return
        while self._get_wrist_speed() > _RAMP_VELOCITY / 20 and self._now < self.start_time + _RAMP_DURATION:
            yield
        self._reference = self._reference + self._readings.latest - self._start
        self._start = self._readings.latest
        self._direction = _select_direction(self._arm, self._envelope, self._start)

    def _run_ramp(self) -> Generator[None, None, None]:
        start_time = self._now
        threshold = max(_RAMP_THRESHOLD, 1.5 * self._readings.spread)
        # Positions alone, which a controller interpolates linearly.
        end = Waypoint(_RAMP_DURATION, self._reference + _TRAVEL * self._direction)
        self._send(Trajectory(self._arm.profile.joints, [end]))
        self.needs_cancel = True
        while min(self._get_travel(), self._commanded_travel) <= threshold:
            yield
            self._commanded_travel = _RAMP_VELOCITY * (self._now - start_time)
            self._check_response(start_time + (threshold + _DEADBAND) / _RAMP_VELOCITY, is_stamped=False)
        self.needs_cancel = False

    def _measure_arrival_step(self, velocity: float) -> Generator[None, None, float]:
        """Return the response time (s). The ramp had the same latency, so this message continues it exactly."""
        points = [self._make_waypoint(0.0, 0.0, velocity), self._make_waypoint(self._step_duration, self._step)]
        self._send(Trajectory(self._arm.profile.joints, points))
        crossing_time = yield from self._wait_for_step(self._now, velocity, is_stamped=False)
        return crossing_time - self.send_time - self._step_duration / 2

    def _calibrate(self, response_time: float) -> Generator[None, None, StepCalibration]:
        lag = yield from self._measure_absolute_step(response_time, is_stamp_past=True)
        blends = False
        if lag > response_time + _STAMP_AGE / 2:
            future_stamp_lag = yield from self._measure_absolute_step(response_time, is_stamp_past=False)
            blends = future_stamp_lag < lag - _STAMP_AGE / 2
            lag = future_stamp_lag
        if blends and response_time - lag > LATENCY_TOLERANCE:
            # A scheduling delay inflates a sample, and messages would then arrive too early.
            response_time = min(response_time, (yield from self._measure_arrival_step(0.0)))
        # A negative latency means that the controller samples on a clock that is behind.
        latency = response_time - lag
        timing = ControllerTiming(self.start_time, max(latency, 0.0), max(-latency, 0.0), blends)
        return StepCalibration(timing, response_time)

    def _measure_absolute_step(self, response_time: float, is_stamp_past: bool) -> Generator[None, None, float]:
        """Return the lag (s) of a step that is scheduled after the message has arrived."""
        first_time = self._now - _STAMP_AGE
        step_time = self._now + max(response_time, 0.0) + CYCLE
        stamp = first_time if is_stamp_past else step_time
        points = [
            self._make_waypoint(first_time - stamp, 0.0),
            self._make_waypoint(step_time - stamp, 0.0),
            self._make_waypoint(step_time - stamp + self._step_duration, self._step),
        ]
        self._send(Trajectory(self._arm.profile.joints, points, stamp + self._skew))
        crossing_time = yield from self._wait_for_step(step_time, 0.0, is_stamped=True)
        return crossing_time - step_time - self._step_duration / 2

    def _wait_for_step(self, start_time: float, velocity: float, is_stamped: bool) -> Generator[None, None, float]:
        """Return when the measured wrist crossed half of the step, once the command has finished it.

        The wrist keeps the ramp's `velocity` (rad/s) until it responds to the step.
        """
        step = self._step
        self._step = -step
        self._commanded_travel += step
        initial_travel = self._get_travel()
        progress = 0.0
        while progress <= 0.5:
            previous_time = self._readings.latest_time
            if previous_time <= start_time:
                initial_travel = self._get_travel()
            previous_progress = progress if previous_time > start_time else 0.0
            yield
            self._check_response(start_time + self._step_duration + is_stamped * _STAMP_AGE, is_stamped)
            baseline = initial_travel + velocity * max(self._now - start_time - self._step_duration / 2, 0.0)
            progress = (self._get_travel() - baseline) / step
        times = [previous_time, self._readings.latest_time]
        crossing_time = float(np.interp(0.5, [previous_progress, progress], times))
        self._measured_travel = baseline + step
        while self._now < crossing_time + (self._step_duration + CYCLE) / 2:
            yield
        return crossing_time

    def _check_response(self, expected_time: float, is_stamped: bool) -> None:
        self._max_travel = max(self._max_travel, self._commanded_travel)
        error = np.abs(self._readings.latest - self._start).max()
        if error > self._limits.tracking_error / 2 or abs(self._get_travel()) > self._max_travel + _MAX_EXCESS:
            raise NotFollowingError(
                "the arm moved by itself; its joint states may be late, or something else moves it",
                Code.GUARD_JOINT_STATES,
            )
        timeout = get_max_command_latency(self._limits) + self._limits.max_latency
        if self._now <= expected_time + timeout:
            return
        self.needs_cancel = True  # the controller may still play the message
        if is_stamped:
            raise NotFollowingError(
                "the controller plays messages with stamp 0, but not those with a stamp. Its clock is behind, as that "
                "of an older scaled UR controller is after a pause. Reactivate the controller, or install control_msgs",
                Code.GUARD_CLOCK,
            )
        raise NotFollowingError(
            f"the arm did not follow a small wrist motion within {timeout:.2f} s. Its controller may be inactive "
            "or rejecting the commands, the command latency above that, or its joint states frozen or late",
            Code.GUARD_CONTROLLER,
        )

    def _make_waypoint(self, time: float, travel: float, velocity: float = 0.0) -> Waypoint:
        positions = self._reference + (self._commanded_travel + travel) * self._direction
        return Waypoint(time, positions, velocity * self._direction, np.zeros_like(positions))

    def _get_wrist_speed(self) -> float:
        return abs(float(self._readings.compute_mean_velocity() @ self._direction))

    def _get_travel(self) -> float:
        return float((self._readings.latest - self._start) @ self._direction)


def _select_direction(arm: Arm, envelope: Envelope, joints: Array) -> Array:
    """Return a unit vector along the joint that moves the tool least: towards home, unless that path is unsafe."""
    wrist = np.abs(arm.jacobian(joints)[:3]).sum(axis=0).argmin()
    towards_home = np.zeros_like(joints)
    towards_home[wrist] = math.copysign(1.0, arm.difference(arm.home, joints)[wrist])
    for direction in (towards_home, -towards_home):
        if not (fault := envelope.path_fault(joints, joints + _TRAVEL * direction)):
            return direction
    raise GuardError(f"the arm cannot move from here: {fault}. Jog it away with its own controls", Code.UNREACHABLE)
