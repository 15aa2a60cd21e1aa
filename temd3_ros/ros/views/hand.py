"""A skill's training scene, published for viewers."""

import numpy as np
from rclpy.node import Node
from visualization_msgs.msg import Marker

from temd3_ros.core.spaces import Array
from temd3_ros.ros.views import insertion, markers
from temd3_ros.ros.views.task import TaskView
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.skills.insert import FLOOR, Insert
from temd3_ros.tasks.skills.own_part import GOAL
from temd3_ros.tasks.task import Task


class HandView(TaskView):
    """Reads the state of a floating gripper scene, whose table top is at z=0."""

    def __init__(self, node: Node, task: Task) -> None:
        self._episodes, self._skill = task.core.episodes, task.core.skill
        self._scene = self._episodes.scene
        self._table = markers.draw_table(np.array([0, 0, -0.01]), np.array([0.5, 0.5, 0.02]))
        super().__init__(node, self._scene.urdf, self._scene.names)

    def joints(self) -> tuple[Array, Array]:
        data, count = self._episodes.data, len(self._scene.names)
        return data.qpos[:count], data.qvel[:count]

    def tool(self, state: Array) -> Array:
        return self._episodes.world.tool

    def draw(self) -> list[Marker]:
        skill = self._skill
        drawn = [self._table, markers.draw_part(skill.definition.part, self._episodes.part_pose())]
        if isinstance(skill, Insert):
            drawn.append(insertion.draw_fixture(skill, Pose.upright(np.array([0, 0, skill.hole.depth + FLOOR]))))
        if self.outcome is not None:
            goal = Goal(self.outcome.state[GOAL][:3], self.outcome.state[GOAL][3])
            is_met = bool(self.outcome.success)
            if isinstance(skill, Insert):  # in training the goal is the TCP with the peg's tip at the mouth
                seated = Goal(goal.position - [0, 0, skill.hole.depth], goal.yaw)
                drawn.append(insertion.draw_hole(skill, seated, is_met))
            else:
                drawn.append(markers.draw_goal(skill.part, goal, is_met))
        return drawn
