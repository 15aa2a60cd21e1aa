"""Measuring a controller's timing from rest, before streaming to it."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from temd3_ros.control.guards.controller import Controller
from temd3_ros.control.guards.joint_states import LostTrackError
from temd3_ros.control.history import History
from temd3_ros.control.timing import LATENCY_TOLERANCE, ControllerTiming, check_command_latency, get_max_command_latency
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import ControllerState, Trajectory, Waypoint
from temd3_ros.scene.profile import Profile

_STEP = 3e-7  # rad: far below any encoder's resolution, and far above a float64's
_RAMP_RATE = 1e-7  # rad/s
_RAMP_DURATION = 5.0  # s
_RESEND_PERIOD = 0.2  # s
_TIMEOUT_MARGIN = 1.0  # s beyond the largest allowed latency, so that an error can state the measured one
_MAX_ROUND_COUNT = 3
_MAX_CLOCK_LAG = 1e6  # s
_FINE_CLOCK_LAG = 1e3  # s; a smaller lag is measured to microseconds, a larger one to milliseconds
_MIN_CLOCK_LAG = 0.001  # s; a smaller one is measurement error
_MIN_STAMP = 0.001  # s; a stamp of 0 means "on arrival"


class ProbeResult(NamedTuple):
    """The state to stream from. Arrays are (joints,), in rad."""

    measured: Array  # in the terms of the joint states
    reference: Array  # what the controller commands
    timing: ControllerTiming


class Probe(ABC):
    """A sequence of messages and measurements, written as a generator that yields once per control cycle."""

    def __init__(self, now: float) -> None:
        self.start_time = now
        self.send_time = now  # of the last message; the transport replaces it with the actual time of publishing
        self.needs_cancel = False  # the last message must be cancelled if the probe is abandoned
        self._now = now
        self._message: Trajectory | None = None
        self._steps = self._run()

    def update(self, now: float) -> ProbeResult | None:
        """Advance by one control cycle. Raise LostTrackError if the controller does not respond in time."""
        self._now = now
        try:
            next(self._steps)
        except StopIteration as stop:
            return stop.value
        return None

    def pop_message(self) -> Trajectory | None:
        message = self._message
        self._message = None
        return message

    def _send(self, message: Trajectory) -> None:
        self._message = message
        self.send_time = self._now

    @abstractmethod
    def _run(self) -> Generator[None, None, ProbeResult]: ...


class ReferenceProbe(Probe):
    """Probes a controller that publishes its reference, with ramps under 1 µrad that do not move the arm.

    The reference's displacement along a ramp gives the time at which the controller samples that ramp.
    """

    def __init__(
        self, now: float, profile: Profile, controller: Controller, readings: History, previous: ControllerTiming | None
    ) -> None:
        super().__init__(now)
        self._previous_latency = 0.0 if previous is None else previous.latency
        self._round_start_time = now
        self._profile = profile
        self._controller = controller
        self._readings = readings
        self._reference = self._get_state().reference
        self._skew = controller.clock.skew

    def _run(self) -> Generator[None, None, ProbeResult]:
        # A scheduling delay inflates a sample. On a blending controller, messages would then arrive too early.
        latencies: list[float] = []
        while True:
            self._round_start_time = self._now
            latency = yield from self._measure_latency()
            check_command_latency(latency, self._profile.limits)
            timing = yield from self._measure_clock(latency)
            expected = min(latencies, default=self._previous_latency)
            is_confirmed = min(timing.latency, abs(timing.latency - expected)) < LATENCY_TOLERANCE
            latencies.append(timing.latency)
            if is_confirmed or not timing.blends or len(latencies) == _MAX_ROUND_COUNT:
                return ProbeResult(self._readings.latest, self._reference, replace(timing, latency=min(latencies)))

    def _measure_latency(self) -> Generator[None, None, float]:
        """Send a ramp with stamp 0, which every controller starts on arrival. Each resend continues the same ramp."""
        start_time = self._now
        sends: list[tuple[float, float]] = []  # seconds along the ramp at which a message starts, and its send time
        while True:
            offset = self._now - start_time
            times = np.array([0.0, _RAMP_DURATION])
            self._send_ramp(times, _STEP + _RAMP_RATE * (offset + times), stamp=0.0)
            yield
            sends.append((offset, self.send_time))
            displacement = yield from self._wait_for_displacement(_STEP, _STEP + _RAMP_RATE * _RAMP_DURATION)
            if displacement is not None:
                break
        ramp_time = (displacement - _STEP) / _RAMP_RATE
        offset, send_time = max(send for send in sends if send[0] <= max(ramp_time, 0.0))
        arrival_time = self._get_state_time() - (ramp_time - offset) / self._controller.scaling
        return max(arrival_time - send_time, 0.0)

    def _measure_clock(self, latency: float) -> Generator[None, None, ControllerTiming]:
        """Send a ramp with a stamp far in the past. A blending controller starts it on arrival; others do not."""
        controller_time = self._now + self._skew
        stamp = max(controller_time - _MAX_CLOCK_LAG, _MIN_STAMP)
        age = controller_time - stamp
        middle = [age - _FINE_CLOCK_LAG] if age > 2 * _FINE_CLOCK_LAG else []
        times = np.array([0.0, *middle, age + _FINE_CLOCK_LAG])
        displacements = _STEP * np.arange(-len(times), 0)
        send_times = []
        displacement = None
        while displacement is None:
            self._send_ramp(times, displacements, stamp)
            yield
            send_times.append(self.send_time)
            displacement = yield from self._wait_for_displacement(displacements[0], displacements[-1])
        ramp_time = float(np.interp(displacement, displacements, times))
        if ramp_time < self._get_state_time() - send_times[0] + _RESEND_PERIOD:
            # This is a second sample of the latency. Scheduling delays only add to it, so keep the smaller one.
            arrival_time = self._get_state_time() - ramp_time / self._controller.scaling
            latency = min(latency, max(arrival_time - send_times[0], 0.0))
            return ControllerTiming(self.start_time, latency, clock_lag=0.0, blends=True)
        clock_lag = self._get_state().stamp - stamp - ramp_time
        return ControllerTiming(self.start_time, latency, clock_lag * (abs(clock_lag) > _MIN_CLOCK_LAG), blends=False)

    def _wait_for_displacement(self, low: float, high: float) -> Generator[None, None, float | None]:
        """Return the reference's displacement (rad) once it is within the bounds, or None when a resend is due."""
        tolerance = 1e-12
        timeout = get_max_command_latency(self._profile.limits) + _TIMEOUT_MARGIN
        while True:
            displacements = self._get_state().reference - self._reference
            if low - tolerance <= displacements.min() and displacements.max() <= high + tolerance:
                return float(displacements[np.abs(self._reference).argmin()])  # the smallest rounding error
            if self._now - self._round_start_time > timeout:
                raise LostTrackError(
                    f"the controller is not playing this node's trajectory: its reference has not responded in "
                    f"{timeout:.2f} s. Messages are lost or rejected, or the command latency is above that",
                    Code.GUARD_CONTROLLER,
                )
            if self._now - self.send_time > _RESEND_PERIOD:
                return None
            yield

    def _send_ramp(self, times: Array, displacements: Array, stamp: float) -> None:
        pairs = zip(times.tolist(), displacements, strict=True)
        points = [Waypoint(time, self._reference + displacement) for time, displacement in pairs]
        self._send(Trajectory(self._profile.joints, points, stamp))

    def _get_state(self) -> ControllerState:
        assert self._controller.state is not None
        return self._controller.state

    def _get_state_time(self) -> float:
        return self._get_state().stamp - self._skew
