"""What `arm_sim` shows in rviz: the true state of the simulated workcell."""

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from temd3_ros.ros.nodes.base import LATCHED
from temd3_ros.ros.transport.conversions import to_pose
from temd3_ros.ros.views import insertion, markers
from temd3_ros.ros.views.controls import HANDLE_TOPIC
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.sim.servo_arm import ServoArm
from temd3_ros.sim.trial import Trial
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill


class SimulatorView:
    """Publishes in the base frame."""

    def __init__(self, node: Node, arm: ServoArm, skill: Skill, trial: Trial) -> None:
        self._arm = arm
        self._skill = skill
        self._trial = trial
        self._workcell = markers.draw_workcell(arm.profile)
        self._markers = markers.Markers(node, arm.profile.base_frame)
        self._handle = node.create_publisher(PoseStamped, HANDLE_TOPIC, LATCHED)

    def suggest_goal(self, goal: Goal) -> None:
        """Move rviz's goal handle to the scene's own `goal`. The arm does not move."""
        pose = to_pose(Pose.upright(goal.position, goal.yaw or 0.0))
        self._handle.publish(PoseStamped(header=Header(frame_id=self._markers.frame), pose=pose))

    def publish(self) -> None:
        self._markers.show(self._draw)

    def _draw(self) -> list[Marker]:
        if isinstance(self._skill, Insert) and self._trial.start is not None:
            return [*self._workcell, insertion.draw_fixture(self._skill, self._trial.start)]
        if self._skill.part is None:
            return self._workcell
        return [*self._workcell, markers.draw_part(self._skill.part, self._arm.part_pose())]
