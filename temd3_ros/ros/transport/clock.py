"""A node's ROS time, in seconds."""

import time

from rclpy.node import Node

_STEP = 0.02  # seconds


class NodeClock:
    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self.simulated = bool(node.get_parameter("use_sim_time").value)
        self._epoch = self._bounds()

    def now(self) -> float:
        return self._clock.now().nanoseconds / 1e9 if self.simulated else time.time()

    def arrival(self, stamp: float, heard: float) -> float:
        """A simulator's messages may overtake its `/clock`, but they are not from the future."""
        return max(heard, stamp) if self.simulated else heard

    def step(self) -> float:
        """Seconds by which the wall clock has been set since the last call, or 0."""
        (old_low, old_high), (low, high) = self._epoch, self._bounds()
        self._epoch = low, high
        return low - old_low if not self.simulated and max(low - old_high, old_low - high) > _STEP else 0.0

    def _bounds(self) -> tuple[float, float]:
        """Of the wall clock's lead on the monotonic one; this process may be paused between two readings."""
        before, wall, after = time.monotonic(), time.time(), time.monotonic()
        return wall - after, wall - before
