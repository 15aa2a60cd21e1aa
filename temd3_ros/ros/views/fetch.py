"""A Fetch task's robot and scene, published for viewers."""

import mujoco
from rclpy.node import Node
from visualization_msgs.msg import Marker

from temd3_ros.core.spaces import Array
from temd3_ros.ros.views import markers
from temd3_ros.ros.views.task import TaskView
from temd3_ros.scene.fetch_urdf import JOINT_LIMITS, PREFIX, fetch_urdf
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.task import Task


def base_position(task: Task) -> Array:
    """Where base_link, the frame of all markers, lies in the task's world."""
    return task.core.data.body(f"{PREFIX}base_link").xpos.copy()


class FetchView(TaskView):
    """Reads the MuJoCo state of a Fetch task."""

    def __init__(self, node: Node, task: Task) -> None:
        super().__init__(node, fetch_urdf(), JOINT_LIMITS)
        self._env = task.core
        self._base = base_position(task)
        joints = [self._env.model.joint(PREFIX + name) for name in JOINT_LIMITS]
        self._positions = [joint.qposadr[0] for joint in joints]
        self._velocities = [joint.dofadr[0] for joint in joints]

    def joints(self) -> tuple[Array, Array]:
        model, data = self._env.model, self._env.data
        return (data.qpos - model.qpos0)[self._positions], data.qvel[self._velocities]

    def tool(self, state: Array) -> Array:
        return state[at.GRIPPER] - self._base

    def draw(self) -> list[Marker]:
        model, data = self._env.model, self._env.data
        table = model.geom(model.body("table0").geomadr[0])
        drawn = [markers.draw_table(data.geom_xpos[table.id] - self._base, 2 * table.size)]
        if self.outcome is not None:
            goal = Goal(self.outcome.state[at.GOAL] - self._base)
            drawn.append(markers.draw_goal(None, goal, bool(self.outcome.success)))
        if self._env.has_object:
            geom, body = model.geom("object0"), data.body("object0")
            puck = geom.type[0] == mujoco.mjtGeom.mjGEOM_CYLINDER
            size = 2 * (geom.size[[0, 0, 1]] if puck else geom.size)
            pose = Pose(body.xpos - self._base, body.xmat.reshape(3, 3))
            kind = Marker.CYLINDER if puck else Marker.CUBE
            drawn.append(markers.create_marker("block", kind, size, markers.BLUE, pose))
        return drawn
