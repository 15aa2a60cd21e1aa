"""The guards on how well the controller and the arm follow what was sent."""

import math
from collections.abc import Iterable

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.joint_states import LostTrackError
from temd3_ros.control.history import STILL, History, furthest
from temd3_ros.control.motion import Motion
from temd3_ros.control.timing import Timeline
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import ControllerState

_MOVED = 0.005  # rad that an arm at rest may stray before something else must be moving it
_ASTRAY = 0.01  # rad between the controller's reference and the plan; a few lost messages make less
_STALLED = 0.3  # share of the commanded speed
_STALL_COUNTS = 5  # encoder counts of commanded motion, below which quantization can look like a stall
_POSITION_TOLERANCE = 1e-6  # rad of rounding error between the controller's reference and the plan
_TIME_TOLERANCE = 0.003  # s of error in the controller's sampling time
_MATCH_RATIO = 20  # by which the reference must be nearer to a superseded plan for that one to be playing


class NotFollowingError(LostTrackError):
    """The arm is short of its command, so the controller may be pushing it against something."""

    code = Code.BLOCKED


def check_reference(reference: Array, planned: Array) -> float:
    """Return the largest error of any joint (rad), or raise if the controller is playing something else."""
    error = float(np.abs(reference - planned).max())
    if not error < _ASTRAY:
        raise LostTrackError(
            "the controller is not playing this node's trajectory. It was restarted, other software commands it, or "
            "messages are lost or their latency has risen above `limits.command_latency`",
            Code.GUARD_CONTROLLER,
        )
    return error


def is_reference_late(state: ControllerState, error: float, superseded: Iterable[Array]) -> bool:
    """Detect a late or lost message: the reference is shifted in time, or is on one of the `superseded` plans."""
    if error < _POSITION_TOLERANCE:
        return False
    if error > _POSITION_TOLERANCE + _TIME_TOLERANCE * np.abs(state.velocity).max():
        return True
    return any(_MATCH_RATIO * np.abs(state.reference - positions).max() < error for positions in superseded)


class Following:
    """Watches one stretch of motion, from rest."""

    def __init__(self, arm: Arm, start: Array, sag: Array) -> None:
        self._arm = arm
        self._limits = limits = arm.profile.limits
        self._commands = History(limits.max_latency)
        self._stall_speed = _STALLED * limits.speed_share * float(arm.top_speed.max())  # rad/s; faster is no stall
        self._nearest = math.inf  # that the arm has been to a command that rests
        # Sag changes with the pose, so what was measured at the start explains only part of it.
        self._allowed_short = limits.blocked_distance + math.dist(arm.tool(start), arm.tool(start + sag)) / 2

    def check(self, now: float, motion: Motion, timeline: Timeline, commanded: Array, readings: History) -> None:
        self._commands.add(now, commanded)
        measured = readings.latest.tolist()
        self._check_unmoved(furthest(measured, commanded.tolist()))
        self._check_tracking(measured)
        self._check_stall(now, motion, timeline, readings)
        if self._commands.still and readings.still:
            self._check_blocked(commanded, readings.latest - commanded)

    def _check_unmoved(self, error: float) -> None:
        commands = self._commands
        rests = commands.still and commands.spread <= 1e-9
        self._nearest = min(self._nearest, error) if rests else math.inf
        if error > self._nearest + _MOVED:
            raise LostTrackError(
                "something else is moving the arm, or its joint states drift", Code.GUARD_OTHER_SOFTWARE
            )

    def _check_tracking(self, measured: list[float]) -> None:
        # Latency is no error: a joint is on track anywhere within its recent commands.
        commands, names = self._commands, self._arm.profile.joints
        for name, position, low, high in zip(names, measured, commands.lowest, commands.highest, strict=True):
            if (error := max(low - position, position - high)) > self._limits.tracking_error:
                raise NotFollowingError(f"tracking error: {name} is {error:.2f} rad off; it may be blocked")

    def _check_stall(self, now: float, motion: Motion, timeline: Timeline, readings: History) -> None:
        """Whatever the latency, the arm must be going at least as fast as its slowest recent command."""
        seconds, travel = readings.last_moment()
        if travel > self._stall_speed * seconds:
            return
        time = timeline.to_trajectory_time(now)
        steps = motion.steps(time - seconds - self._limits.max_latency, time)
        expected = np.maximum(steps.min(axis=0), -steps.max(axis=0)).max() * seconds * timeline.scaling / CYCLE
        if expected > max(STILL, _STALL_COUNTS * readings.resolution) and travel < _STALLED * expected:
            raise NotFollowingError(
                "the arm has stopped under a moving command. It is blocked, its controller is inactive or paused, "
                "or its joint states are frozen"
            )

    def _check_blocked(self, commanded: Array, offset: Array) -> None:
        arm = self._arm
        if (short := math.dist(arm.tool(commanded), arm.tool(commanded + offset))) > self._allowed_short:
            raise NotFollowingError(f"the arm is blocked: the tool rests {short * 1000:.0f} mm short of its command")
        if np.abs(offset).max() > self._limits.tracking_error / 2:
            joint = arm.profile.joints[np.abs(offset).argmax()]
            raise NotFollowingError(f"the arm is blocked: {joint} rests short of its command")
