"""When a message takes effect in the controller, and the stamp that makes it play at the planned times.

Before ros2_controllers 6.10, a message replaces the active one and plays at its stamp plus each `time_from_start`.

From 6.10 it is blended by default. A past stamp then means "on arrival", which loses the timing. A future stamp keeps
the timing, but if the active message has a point between the arrival and that stamp, the command restarts from the
measured position. So a blending controller gets the first knot after the arrival as the stamp, and earlier knots get
a negative `time_from_start`. Such a message is sent only if it will arrive well inside one knot interval.
"""

import math
from dataclasses import dataclass

from temd3_ros.control.guards.joint_states import LostTrackError
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.scene.profile import Limits

LATENCY_TOLERANCE = 0.006  # s by which two measurements of the same latency may differ
_LATENCY_MARGIN = 0.03  # s from the measured latency to the first change of motion
_ARRIVAL_MARGIN = 0.008  # s by which a message is expected to arrive before its deadline
_EARLIEST_ARRIVAL = 0.01  # s after a knot: one period of a 100 Hz controller, which blends from its previous update
_NOMINAL_ARRIVAL = 0.014  # s after a knot
_REACTION_TIME = 1.5 * CYCLE  # s beyond the lead time for which the command keeps its speed after a stop request


@dataclass(frozen=True)
class ControllerTiming:
    """The result of probing a controller. Times are in seconds."""

    probe_time: float  # when the probe started, on the node's clock
    latency: float  # from publishing a message until the controller uses it
    clock_lag: float  # by which the clock that samples trajectories is behind the controller's stamps
    blends: bool  # see the module's docstring


def get_max_command_latency(limits: Limits) -> float:
    """Return the largest latency (s) that the node adapts to."""
    return max(limits.command_latency, limits.max_latency)


def check_command_latency(latency: float, limits: Limits) -> None:
    if latency > (maximum := get_max_command_latency(limits)):
        raise LostTrackError(
            f"the measured command latency is {1000 * latency:.0f} ms, above the {1000 * maximum:.0f} ms that "
            "`limits.command_latency` and `limits.max_latency` allow. Check the network and the controller's load",
            Code.GUARD_CONTROLLER,
        )


class Timeline:
    """Maps node time to trajectory time, which advances at the speed scaling factor. Both are in seconds.

    The two are equal at construction. The first knot is at `origin`, and one follows every CYCLE of trajectory time.
    """

    def __init__(self, now: float, timing: ControllerTiming, skew: float, scaling: float, limits: Limits) -> None:
        """`skew` is the controller's clock minus the node's. It stays fixed, so that messages agree exactly."""
        self.timing = timing
        self.skew = skew
        self.scaling = scaling
        self._node_time = now
        self._trajectory_time = now
        if timing.blends:
            # Align the knots with the control cycle, so that each cycle's message arrives early in an interval.
            knot_delay = timing.latency - _NOMINAL_ARRIVAL
            interval_count = max(round((limits.command_latency - knot_delay) / CYCLE), 1)
            self.lead_time = knot_delay + interval_count * CYCLE
        else:
            self.lead_time = max(limits.command_latency, timing.latency + _LATENCY_MARGIN)
        self.origin = now + self.lead_time
        # Stopping distances and contact forces are specified for `command_latency`. A lower speed preserves them.
        self.speed_factor = min((limits.command_latency + _REACTION_TIME) / (self.lead_time + _REACTION_TIME), 1.0)

    def set_scaling(self, now: float, scaling: float) -> None:
        self._trajectory_time = self.to_trajectory_time(now)
        self._node_time = now
        self.scaling = scaling

    def to_trajectory_time(self, node_time: float) -> float:
        return self._trajectory_time + (node_time - self._node_time) * self.scaling

    def to_node_time(self, trajectory_time: float) -> float:
        return self._node_time + (trajectory_time - self._trajectory_time) / self.scaling

    def to_stamp(self, trajectory_time: float) -> float:
        return self.to_node_time(trajectory_time) + self.skew - self.timing.clock_lag

    def get_send_deadline(self, trajectory_time: float) -> float:
        """Return the last node time at which to send a message that must arrive before `trajectory_time`."""
        return self.to_node_time(trajectory_time) - self.timing.latency - _ARRIVAL_MARGIN

    def find_stamp_knot(self, now: float) -> float | None:
        """Return the trajectory time of the first knot after a message sent `now` arrives; None if a knot is near."""
        earliest = self.to_trajectory_time(now + self.timing.latency - _EARLIEST_ARRIVAL)
        knot = self.origin + (math.floor((earliest - self.origin) / CYCLE) + 1) * CYCLE
        return knot if now <= self.get_send_deadline(knot) else None
