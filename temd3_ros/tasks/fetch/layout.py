"""Where things lie in a Fetch task's state: its observation, achieved goal and desired goal.

Lengths are metres in the task's world frame; velocities are displacements per step.
"""

import re

from temd3_ros.core.settings import task_id
from temd3_ros.core.spaces import Spaces

GRIPPER = slice(0, 3)
ACHIEVED = slice(-6, -3)
GOAL = slice(-3, None)

# Tasks with an object.
OBJECT = slice(3, 6)
OBJECT_OFFSET = slice(6, 9)  # from the gripper
FINGERS = slice(9, 11)
OBJECT_ANGLES = slice(11, 14)  # Euler angles of Rx Ry Rz
OBJECT_VELOCITY = slice(14, 17)  # relative to the gripper
OBJECT_SPIN = slice(17, 20)

# Reach has no object, so its fingers come straight after the gripper.
REACH_FINGERS = slice(3, 5)

GRIPPER_VELOCITY = slice(-11, -8)
FINGER_VELOCITY = slice(-8, -6)

TABLE_CENTRE = (1.3, 0.75, 0.4)  # of its top
BLOCK_SIZE = 0.05
FINGER_GAP = 0.1  # when open
GOAL_RADIUS = 0.05
EPISODE_STEPS = 50
PERIOD = 0.04  # seconds a step
STRIDE = 0.033  # how far a full action really moves the gripper, against a nominal 0.05


def fetch_skill(task: str) -> str | None:
    """Reach, Push, PickAndPlace or Slide, dense or sparse; None for any other task."""
    match = re.fullmatch(r"Fetch(Reach|Push|PickAndPlace|Slide)(Dense)?-v4", task_id(task))
    return match[1] if match else None


def fetch_spaces(skill: str) -> Spaces:
    parts = {"observation": 10 if skill == "Reach" else 25, "achieved_goal": 3, "desired_goal": 3}
    return Spaces(parts=parts, action_low=(-1.0,) * 4, action_high=(1.0,) * 4)
