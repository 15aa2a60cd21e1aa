"""What a bridge publishes for viewers, whatever its scene."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from visualization_msgs.msg import Marker

from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.ros.nodes.base import LATCHED
from temd3_ros.ros.views import markers

_JOINT_STATE_RATE = 30  # Hz
_FAST_STEP_PERIOD = 0.01  # s; above 4x real time the motion is a blur, and drawing takes time from training
_FAST_JOINT_STATE_RATE = 10  # Hz


class TaskView(ABC):
    """Positions are in base_link."""

    def __init__(self, node: Node, urdf: str, names: Iterable[str]) -> None:
        self._node = node
        self._names = list(names)
        self._joint_states = markers.Throttle(node.create_publisher(JointState, "joint_states", 10), _JOINT_STATE_RATE)
        self._markers = markers.Markers(node)
        self._trail = markers.Trail(max_length=50)
        self.outcome: Outcome | None = None
        self._step_time = 0.0
        node.create_publisher(String, "robot_description", LATCHED).publish(String(data=urdf))

    @abstractmethod
    def joints(self) -> tuple[Array, Array]:
        """Their positions and velocities."""

    @abstractmethod
    def tool(self, state: Array) -> Array: ...

    @abstractmethod
    def draw(self) -> list[Marker]: ...

    def follow(self, outcome: Outcome, new_episode: bool) -> None:
        self.outcome = outcome
        now = time.monotonic()
        is_fast = now - self._step_time < _FAST_STEP_PERIOD
        self._step_time = now
        self._markers.rate = markers.FULL_SPEED_MARKER_RATE if is_fast else markers.MARKER_RATE
        self._joint_states.rate = _FAST_JOINT_STATE_RATE if is_fast else _JOINT_STATE_RATE
        if new_episode:
            self._trail.clear()
        if self._markers.watched:
            self._trail.append(self.tool(outcome.state))

    def publish(self) -> None:
        self._markers.show(lambda: [*self.draw(), self._trail.draw()])
        if self._joint_states.is_due():
            positions, velocities = self.joints()
            message = JointState(name=self._names, position=positions.tolist(), velocity=velocities.tolist())
            # Not the simulator's time, which restarts with each episode and would freeze the transforms.
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._joint_states.publisher.publish(message)
