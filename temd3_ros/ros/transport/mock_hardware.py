"""The policy node's check that it does not take mock hardware's joint states for a real arm's."""

import time
from contextlib import suppress
from functools import partial

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from temd3_ros.core.errors import Temd3Error
from temd3_ros.fitting.joint_sources import MOCK_TOPIC, get_mirrored_mock_error, is_sibling_topic, uses_mock_hardware
from temd3_ros.ros.nodes.base import LATCHED, SENSOR
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.urdf import Urdf

_SCAN_PERIOD = 0.5  # seconds between queries of the ROS graph


class MockHardwareMonitor:
    """While the URDF names mock hardware, subscribes to the other JointState topics in the mock's namespace."""

    def __init__(self, node: Node, profile: Profile, urdf: Urdf) -> None:
        self._node = node
        self._joints = profile.joints
        self._mock_topic = node.resolve_topic_name(MOCK_TOPIC)
        self._is_mock = False
        self._joints_by_topic: dict[str, list[str]] = {}
        self._scan_time = 0.0
        if self._mock_topic in map(node.resolve_topic_name, profile.joint_state_topics):
            self._is_mock = uses_mock_hardware(urdf, profile.joints)
            # The node's own URDF may be a file without the driver's <ros2_control>.
            node.create_subscription(String, "robot_description", self._on_description, LATCHED)

    def poll(self) -> str | None:
        """Return why the joint states cannot be trusted, or None. Call each cycle."""
        if not self._is_mock:
            return None
        if time.monotonic() - self._scan_time > _SCAN_PERIOD:
            self._scan_time = time.monotonic()
            self._subscribe_to_new_topics()
        return get_mirrored_mock_error(self._joints, self._mock_topic, self._joints_by_topic)

    def _subscribe_to_new_topics(self) -> None:
        for topic, types in self._node.get_topic_names_and_types():
            is_sibling = is_sibling_topic(topic, self._mock_topic)
            if is_sibling and types == ["sensor_msgs/msg/JointState"] and topic not in self._joints_by_topic:
                self._joints_by_topic[topic] = []
                self._node.create_subscription(JointState, topic, partial(self._on_joint_state, topic), SENSOR)

    def _on_description(self, message: String) -> None:
        with suppress(Temd3Error):
            self._is_mock = uses_mock_hardware(Urdf(message.data, "robot_description"), self._joints)

    def _on_joint_state(self, topic: str, message: JointState) -> None:
        self._joints_by_topic[topic] = message.name
