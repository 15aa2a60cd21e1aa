"""What a scene has only to be looked at."""

from typing import Any

import mujoco

from temd3_ros.scene.part import Part
from temd3_ros.scene.world import Pose
from temd3_ros.sim.part_model import BODY, SUPPORT_HULL

TABLE_COLOUR = (0.8, 0.75, 0.65, 1)
_GOAL_RADIUS = 0.012
_GHOST = (0.1, 0.8, 0.2, 0.35)


def add_light(spec: Any) -> None:
    spec.worldbody.add_light(pos=[0, 0, 3], dir=[0, 0, -1], castshadow=False)
    spec.visual.headlight.ambient = [0.3] * 3


def add_goal(spec: Any, part: Part | None) -> None:
    """A ghost of the part, which must be in the scene already; or a ball."""
    goal = spec.worldbody.add_body(name="temd3_goal", mocap=True)
    if part is None:
        goal.add_site(size=[_GOAL_RADIUS] * 3, rgba=[0.9, 0.1, 0.1, 0.7])
        return
    for geom in spec.body(BODY).geoms:
        if geom.meshname == SUPPORT_HULL:
            continue
        ghost = goal.add_geom(type=geom.type, size=geom.size, quat=geom.quat, meshname=geom.meshname, rgba=_GHOST)
        ghost.contype = ghost.conaffinity = 0


def show_goal(data: Any, pose: Pose) -> None:
    """`pose` is in the world's frame."""
    data.mocap_pos[0] = pose.position
    mujoco.mju_mat2Quat(data.mocap_quat[0], pose.rotation.ravel())
