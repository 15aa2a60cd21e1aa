"""The `cycle` topic: the policy node's last finished cycle, which a fast simulator waits for."""

import time

from rclpy.node import Node
from std_msgs.msg import Float64

_REPEAT_SECONDS = 0.05  # the first announcements may come before the simulator listens


class CycleAnnouncer:
    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(Float64, "cycle", 10)
        self._last = (0.0, 0.0)

    def announce(self, cycle: float) -> None:
        if cycle != self._last[0] or time.monotonic() - self._last[1] > _REPEAT_SECONDS:
            self._last = (cycle, time.monotonic())
            self._publisher.publish(Float64(data=float(cycle)))


class CycleListener:
    def __init__(self, node: Node) -> None:
        self.latest = float("-inf")
        node.create_subscription(Float64, "cycle", self._on_cycle, 10)

    def _on_cycle(self, message: Float64) -> None:
        self.latest = message.data
