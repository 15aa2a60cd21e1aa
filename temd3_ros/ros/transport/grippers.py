"""The ways to a gripper: a trajectory topic, or one of control_msgs' two actions."""

import time
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.trajectory import REPEATS, Grip
from temd3_ros.ros.transport.conversions import to_trajectory
from temd3_ros.scene.profile import Gripper

ACTIONS = ("GripperCommand", "ParallelGripperCommand")
FEEDBACK = "/_action/feedback"
_SEARCH_SECONDS = 0.5  # between looks at the whole graph, which are slow
_RESULT_SECONDS = 2.0


class TopicGripper:
    def __init__(self, node: Node, gripper: Gripper) -> None:
        self._publisher = node.create_publisher(JointTrajectory, str(gripper.topic), 1)
        self.name = self._publisher.topic_name
        self._joints = gripper.joints
        self._unsent: list[JointTrajectory] = []

    def listening(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def send(self, grip: Grip | None) -> None:
        """Call each cycle."""
        if grip is not None:
            self._unsent = [to_trajectory(grip.trajectory(self._joints))] * REPEATS
        if self._unsent:
            self._publisher.publish(self._unsent.pop())


class ActionGripper:
    """GripperCommand or ParallelGripperCommand, whichever the server offers.

    The result's verdict is not read: a grasp stalls, which aborts the goal. The fingers' joint state tells.
    """

    def __init__(self, node: Node, gripper: Gripper, preempts: bool) -> None:
        """Unless a new goal `preempts` the last, it waits for that one's result."""
        if find_spec("control_msgs") is None:
            raise Temd3Error(
                f"the gripper action {gripper.action} needs control_msgs: sudo apt install ros-$ROS_DISTRO-control-msgs"
            )
        self._node = node
        self._gripper = gripper
        self._preempts = preempts
        self.name = node.resolve_topic_name(str(gripper.action))
        self._client: Any = None
        self._searched = self._sent = 0.0
        self._accepted: Any = None  # futures of the last goal
        self._result: Any = None
        self._unsent: Grip | None = None

    def listening(self) -> bool:
        if self._client is None and time.monotonic() > self._searched + _SEARCH_SECONDS:
            self._searched = time.monotonic()
            self._connect()
        return self._client is not None and bool(self._client.server_is_ready())

    def send(self, grip: Grip | None) -> None:
        """Call each cycle."""
        self._unsent = grip or self._unsent
        handle = self._accepted.result() if self._accepted is not None and self._accepted.done() else None
        if self._result is None and handle is not None and handle.accepted:
            self._result = handle.get_result_async()
        if self._unsent is None or self._client is None:
            return
        if self._unsent.stop:  # a goal to stay where they are would loosen a grasp that has just closed
            if handle is not None and handle.accepted:
                handle.cancel_goal_async()
            if handle is not None or self._accepted is None:
                self._unsent = None
            return
        finished = self._accepted is None or (self._result is not None and self._result.done())
        if self._preempts or finished or time.monotonic() > self._sent + _RESULT_SECONDS:
            self._accepted, self._result = self._client.send_goal_async(self._goal(self._unsent.position)), None
            self._unsent, self._sent = None, time.monotonic()

    def _connect(self) -> None:
        from control_msgs import action
        from rclpy.action import ActionClient

        for server in self._node.get_publishers_info_by_topic(self.name + FEEDBACK):
            kind = server.topic_type.rpartition("/")[2].removesuffix("_FeedbackMessage")
            if kind in ACTIONS:
                self._kind = getattr(action, kind)
                self._client = ActionClient(self._node, self._kind, self.name)
                return

    def _goal(self, position: float) -> Any:
        goal, force = self._kind.Goal(), self._gripper.force
        if self._kind.__name__ == "GripperCommand":
            goal.command.position, goal.command.max_effort = position, force
        else:
            goal.command.name, goal.command.position = list(self._gripper.joints[:1]), [position]
            goal.command.effort = [force]
        return goal
