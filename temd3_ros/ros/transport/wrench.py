"""The wrench topic, into the force guard."""

from collections import deque

from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from temd3_ros.control.guards.force import AVERAGED, Force
from temd3_ros.ros.nodes.base import SENSOR
from temd3_ros.ros.transport.clock import NodeClock
from temd3_ros.ros.transport.conversions import from_wrench, seconds


class WrenchTopic:
    """Up to a thousand messages come each second, so only the last few before a cycle are unpacked."""

    def __init__(self, node: Node, topic: str, force: Force, clock: NodeClock) -> None:
        self._force, self._clock = force, clock
        self._unread: deque[tuple[bytes, float]] = deque(maxlen=AVERAGED)
        node.create_subscription(WrenchStamped, topic, self._on_wrench, SENSOR, raw=True)

    def listen(self) -> None:
        while self._unread:
            raw, arrival = self._unread.popleft()
            message = deserialize_message(raw, WrenchStamped)
            stamp = seconds(message.header.stamp)
            self._force.hear(from_wrench(message), message.header.frame_id, self._clock.arrival(stamp, arrival), stamp)

    def _on_wrench(self, raw: bytes) -> None:
        self._unread.append((raw, self._clock.now()))
