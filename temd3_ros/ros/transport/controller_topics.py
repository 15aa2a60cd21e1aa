"""The topics on which ros2_control tells of a trajectory controller, and the simulated arm's side of them."""

from importlib.util import find_spec
from posixpath import dirname, join
from typing import TYPE_CHECKING, Any, NamedTuple

from rclpy.node import Node
from std_msgs.msg import Float64

from temd3_ros.ros.transport.conversions import to_time

if TYPE_CHECKING:
    from temd3_ros.sim.servo_arm import ServoArm


class Topics(NamedTuple):
    state: str
    status: str  # of its action's goals
    slider: str  # in percent. UR's scaled controller gives a factor of 1 in its own state, whatever the slider says


def topics_beside(node: Node, trajectory_topic: str) -> Topics:
    controller = dirname(node.resolve_topic_name(trajectory_topic))
    manager = controller if controller == node.get_namespace() else dirname(controller)
    return Topics(
        join(controller, "controller_state"),
        join(controller, "follow_joint_trajectory/_action/status"),
        join(manager, "speed_scaling_state_broadcaster/speed_scaling"),
    )


class ControllerReports:
    def __init__(self, node: Node, arm: "ServoArm", trajectory_topic: str) -> None:
        self._arm = arm
        names = topics_beside(node, trajectory_topic)
        self._slider = node.create_publisher(Float64, names.slider, 10)
        self._states: Any = None
        if find_spec("control_msgs") is not None:
            from control_msgs.msg import JointTrajectoryControllerState

            self._states = node.create_publisher(JointTrajectoryControllerState, names.state, 10)

    def publish(self, clock_offset: float = 0.0) -> None:
        self._slider.publish(Float64(data=100.0 * self._arm.arm.scaling))
        if self._states is None or (state := self._arm.controller_state()) is None or not state.stamp:
            return
        message = self._states.msg_type(joint_names=self._arm.arm.names)
        message.header.stamp = to_time(state.stamp + clock_offset)
        message.reference.positions, message.reference.velocities = state.reference.tolist(), state.velocity.tolist()
        message.feedback.positions = state.feedback.tolist()
        if hasattr(message, "speed_scaling_factor"):  # Humble's message has none
            message.speed_scaling_factor = state.scaling
        self._states.publish(message)
