"""A trajectory controller that keeps the rules of ros2_control's joint_trajectory_controller."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import ControllerState, ControllerVersion, Trajectory, Waypoint

_END_VELOCITY = float(np.finfo(np.float32).eps)
_GOAL_TIME = 10.0  # s after the last point, from which a joint that still moves makes it hold the measured position
_STOPPED_VELOCITY = 0.01  # rad/s
# A quintic and its first two derivatives.
_FACTORS = np.array([[1, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5], [0, 0, 2, 6, 12, 20]])
_POWERS = np.maximum(np.arange(6) - np.arange(3)[:, None], 0)


class TrajectoryController:
    """Upstream's default parameters; positions in rad and times in s. Like upstream, it checks no limits and no NaN.

    `version` selects how a new message replaces the active one:
    - `jazzy` (also Humble and Kilted): entirely, at the times that its stamp gives.
    - `lyrical` (ros2_controllers 6.10 and later): it is blended with the active one, and a past stamp means now.
      It also has a default `goal_time`.
    - `ur_humble` (ur_controllers before 2.13 and 3.3): as `jazzy`, but sampled on a clock that speed scaling delays
      until the next activation. It always reports a scaling factor of 1.
    """

    def __init__(
        self,
        names: Sequence[str],
        continuous: Array,
        positions: Array,
        period: float,
        from_desired: bool = False,
        path_tolerance: float = 0.0,
    ) -> None:
        self.names = list(names)
        self.version: ControllerVersion = "jazzy"
        self.active = True
        self.scaling = 1.0  # how fast a trajectory's time passes
        self._continuous = continuous
        self._period = period
        self._from_desired = from_desired
        self._path_tolerance = path_tolerance
        self._updated = self._time = 0.0  # on the clock, and in the trajectory
        self.hold(positions)

    def hold(self, positions: Array) -> None:
        self.command = positions.copy()
        self._commanded = self._rest = np.array([positions, 0 * positions, 0 * positions])
        self._incoming: Trajectory | None = None
        self._times: list[float] = []
        self._points: list[Waypoint] = []
        self._splines: dict[int, Array] = {}
        self._segment = 0  # index of the first segment that has not ended
        self._is_blendable = False  # the active message has at least two points

    def activate(self, positions: Array) -> None:
        self.active = True
        self._updated = self._time = 0.0
        self.hold(positions)

    def receive(self, trajectory: Trajectory, now: float) -> str | None:
        """Take a message in place of the last one, or say why it is rejected."""
        reason = self._rejection(trajectory, now)
        if reason is None and self.active:  # an inactive one drops it without a word
            self._incoming = trajectory
        return reason

    def update(self, now: float, positions: Array, velocities: Array) -> Array:
        """The position command for this cycle, which is the trajectory's for the next."""
        if not self.active:
            return self.command
        cursor = self._time
        self._time += (now - self._updated) * (self.scaling if self._updated else 1.0)
        if (trajectory := self._incoming) is not None:
            if self.version == "lyrical" and self._is_blendable:
                trajectory = self._blend(trajectory, now, cursor)
            if self.version != "ur_humble":
                self._time = now  # discards the delay that speed scaling has accumulated
            # The last command is dated when it was written, not when it was for, so it is followed by a double step.
            measured = Waypoint(self._time, positions, velocities, np.zeros_like(positions))
            desired = Waypoint(self._time - (now - (self._updated or now)), *self._commanded)
            self._begin(trajectory, self._time, desired if self._from_desired else measured)
        self._updated = now
        self._segment = self._find_segment(self._time)
        self._commanded = self._sample(self._time + self._period)
        self.command = self._commanded[0]
        if self._path_tolerance and self._times and np.abs(self.command - positions).max() > self._path_tolerance:
            self.hold(positions)
        is_overdue = self.version == "lyrical" and self._times and self._time > self._times[-1] + _GOAL_TIME
        if is_overdue and np.abs(velocities).max() > _STOPPED_VELOCITY:
            self.hold(positions)
        return self.command

    def state(self, feedback: Array) -> ControllerState | None:
        """As of the last update. An inactive controller publishes none."""
        reference, velocity, _ = self._sample(self._time)
        scaling = 1.0 if self.version == "ur_humble" else self.scaling
        return ControllerState(self._updated, reference, velocity, feedback, scaling) if self.active else None

    def _rejection(self, trajectory: Trajectory, now: float) -> str | None:
        names, points, count = trajectory.names, trajectory.points, len(self.names)
        if len(names) != count:
            return "the number of joints differs from the controller's" if names else "there are no joint names"
        if not points:
            return "there are no points"
        if strangers := [name for name in names if name not in self.names]:
            return f"{strangers[0]} is not one of the controller's joints"
        if (np.abs(points[-1].velocities) > _END_VELOCITY).any():
            return "the last point's velocity is not zero"
        if trajectory.stamp and trajectory.stamp + points[-1].time < now:
            return "it ends in the past"
        if any(later.time <= earlier.time for earlier, later in pairwise(points)):
            return "the points' times do not increase"
        for point in points:
            if len(point.positions) != count or {len(point.velocities), len(point.accelerations)} - {0, count}:
                return "a point's arrays do not match the names"
            if len(point.effort):
                return "it has efforts, and the controller has no effort interface"
        return None

    def _sort_points(self, trajectory: Trajectory, origin: float) -> list[Waypoint]:
        """Return the points in the order of `names`, with `origin` added to their times."""
        order = np.argsort([self.names.index(name) for name in trajectory.names])
        return [Waypoint(origin + p.time, *(a[order] if len(a) else a for a in p[1:4])) for p in trajectory.points]

    def _blend(self, trajectory: Trajectory, now: float, cursor: float) -> Trajectory:
        """Prefix the active message's points from `cursor`, the last update's trajectory time, up to the stamp."""
        delay = max(trajectory.stamp - now, 0.0) * self.scaling
        prefix = [p._replace(time=p.time - cursor) for p in self._points if cursor < p.time < cursor + delay]
        if trajectory.points[0].time > 0:
            prefix.append(Waypoint(delay, *self._sample(cursor + delay)))
        return Trajectory(self.names, prefix + self._sort_points(trajectory, delay))

    def _begin(self, trajectory: Trajectory, now: float, start: Waypoint) -> None:
        points = self._sort_points(trajectory, trajectory.stamp or now)
        self._is_blendable = len(points) > 1
        self._segment = 0
        if points[0].time > now:  # otherwise the start state is never used, and the command jumps onto the message
            # The start moves by whole turns to lie near the first point; the message's numbers stand.
            turns = self._continuous * 2 * np.pi * np.round((points[0].positions - start.positions) / (2 * np.pi))
            points.insert(0, start._replace(positions=start.positions + turns))
        self._points, self._times, self._splines = points, [point.time for point in points], {}
        self._rest = np.array([points[-1].positions, 0 * start.positions, 0 * start.positions])
        self._incoming = None

    def _find_segment(self, time: float) -> int:
        """Search linearly, as upstream does: the times of a blended message need not be sorted."""
        segment = self._segment
        while segment + 1 < len(self._times) and self._times[segment + 1] <= time:
            segment += 1
        return segment

    def _sample(self, time: float) -> Array:
        """Rows of position, velocity and acceleration."""
        segment = self._find_segment(time)
        if segment >= len(self._times) - 1:
            return self._rest
        if segment not in self._splines:
            self._splines[segment] = _spline(*self._points[segment : segment + 2])
        return (_FACTORS * (time - self._times[segment]) ** _POWERS) @ self._splines[segment]


def _spline(first: Waypoint, second: Waypoint) -> Array:
    """Coefficients, (6, joints): linear, cubic or quintic, by what both ends carry."""
    span = second.time - first.time
    slope = (second.positions - first.positions) / span
    spline = np.zeros((6, len(slope)))
    spline[:2] = first.positions, slope
    if len(first.velocities) and len(second.velocities):
        v0, v1 = first.velocities, second.velocities
        spline[1:4] = v0, (3 * slope - 2 * v0 - v1) / span, (v0 + v1 - 2 * slope) / span**2
        if len(first.accelerations) and len(second.accelerations):
            a0, a1 = first.accelerations * span, second.accelerations * span
            spline[2] = first.accelerations / 2
            spline[3] = (20 * slope - 12 * v0 - 8 * v1 - 3 * a0 + a1) / (2 * span**2)
            spline[4] = (-30 * slope + 16 * v0 + 14 * v1 + 3 * a0 - 2 * a1) / (2 * span**3)
            spline[5] = (12 * slope - 6 * v0 - 6 * v1 - a0 + a1) / (2 * span**4)
    return spline
