"""The way to an arm's and a gripper's controllers, and all that can be heard of the arm's."""

import math
import secrets
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_msgs.msg import Float64, String
from trajectory_msgs.msg import JointTrajectory

from temd3_ros.control.executor import Commands, Executor
from temd3_ros.core.trajectory import ControllerState
from temd3_ros.ros.nodes.base import LATCHED, SENSOR
from temd3_ros.ros.transport.clock import NodeClock
from temd3_ros.ros.transport.controller_topics import topics_beside
from temd3_ros.ros.transport.conversions import TrajectoryWriter, seconds
from temd3_ros.ros.transport.grippers import ActionGripper, TopicGripper

_UNDER_WAY = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_ANNOUNCE_SECONDS = 0.1


class Controllers:
    def __init__(self, node: Node, executor: Executor, clock: NodeClock) -> None:
        self._node = node
        self._executor = executor
        self._clock = clock
        self._controller = executor.helm.controller
        profile = executor.arm.profile
        # Reliable, volatile, depth 1: the one profile that matches a stock controller on every middleware.
        self._arm = node.create_publisher(JointTrajectory, profile.trajectory_topic, 1)
        topic = self._arm.topic_name
        self._gripper: TopicGripper | ActionGripper | None = None
        if executor.hand is not None and (gripper := profile.gripper) is not None:
            preempts = not executor.hand.fingers.by_width
            self._gripper = TopicGripper(node, gripper) if gripper.topic else ActionGripper(node, gripper, preempts)

        # Controllers ignore the frame, so it can mark this node's own messages.
        self._identity = f"temd3_{secrets.token_hex(8)}"
        self._writer = TrajectoryWriter(profile.joints, self._identity)
        node.create_subscription(JointTrajectory, topic, self._on_command, SENSOR, raw=True)
        names = topics_beside(node, profile.trajectory_topic)
        self._status = node.create_subscription(GoalStatusArray, names.status, self._on_status, LATCHED)
        self._announcer = node.create_publisher(String, f"{topic}_policy", 1)
        self._announced = -math.inf
        node.create_subscription(String, f"{topic}_policy", self._on_announcement, SENSOR)
        self._sliders: list[float] = []  # since the last control cycle
        node.create_subscription(Float64, names.slider, self._on_slider, SENSOR)
        self.on_command: Callable[[bytes], None] = lambda _: None  # whoever sent it
        self._states: Any = None
        self._state: tuple[bytes, float] | None = None
        if find_spec("control_msgs") is not None:
            from control_msgs.msg import JointTrajectoryControllerState as State

            # Up to a thousand come each second, so only the last before a cycle is unpacked.
            self._states = node.create_subscription(State, names.state, self._on_state, SENSOR, raw=True)

    def listen(self) -> None:
        """Bring the driver's picture of the controllers up to date."""
        controller, gripper = self._controller, self._gripper
        controller.unheard = gripper.name if gripper is not None and not gripper.listening() else None
        if self._arm.get_subscription_count() < 2:  # this node's own is one
            controller.unheard = self._arm.topic_name
        controller.busy = controller.busy and self._node.count_publishers(self._status.topic_name) > 0
        if self._sliders:
            controller.slider = min(self._sliders)  # a dip between two cycles delays the trajectory too
        if self._state is not None:
            self._unpack(*self._state)
            self._state = None
        elif self._states is not None and not controller.reports:  # an inactive one has the topic, and is silent
            controller.reports = self._node.count_publishers(self._states.topic_name) > 0

    def send(self, commands: Commands, now: float) -> None:
        self._sliders.clear()
        if commands.arm is not None:
            message = self._writer.write(commands.arm)
            if self._executor.helm.confirm_send(self._clock.now()):
                self._arm.publish(message)
        if self._gripper is not None:
            self._gripper.send(commands.gripper)
        if self._executor.mode.enabled and not 0 <= now - self._announced < _ANNOUNCE_SECONDS:
            self._announced = now
            self._announcer.publish(String(data=self._identity))

    def _unpack(self, raw: bytes, arrival: float) -> None:
        message, joints = deserialize_message(raw, self._states.msg_type), self._executor.arm.profile.joints
        names, stamp = message.joint_names, seconds(message.header.stamp)
        if set(names) != set(joints) or len(message.reference.positions) != len(joints):
            self._controller.unheard = f"{self._arm.topic_name} with the profile's joints; it has {', '.join(names)}"
            self._controller.reports = True
            return
        order = [names.index(name) for name in joints]
        rows = (
            message.reference.positions,
            message.reference.velocities or [0.0] * len(order),
            message.feedback.positions,
        )
        scaling = getattr(message, "speed_scaling_factor", 1.0)  # Humble's message has none
        arrival = self._clock.arrival(stamp, arrival)
        reference, velocity, feedback = np.array(rows)[:, order]
        self._controller.hear_state(ControllerState(stamp, reference, velocity, feedback, scaling), arrival)

    def _on_state(self, raw: bytes) -> None:
        self._state = (raw, self._clock.now())

    def _on_command(self, raw: bytes) -> None:
        self.on_command(raw)
        if self._identity.encode() not in raw:
            self._controller.hear_other_command(self._clock.now())

    def _on_status(self, message: GoalStatusArray) -> None:
        self._controller.busy = any(goal.status in _UNDER_WAY for goal in message.status_list)
        if self._controller.busy:
            self._controller.hear_other_command(self._clock.now())

    def _on_announcement(self, message: String) -> None:
        if message.data != self._identity:
            self._controller.hear_rival(self._clock.now())

    def _on_slider(self, message: Float64) -> None:
        self._sliders.append(message.data / 100)
