"""What any task with goals tells us without being asked: whether its achieved goal moves."""

import numpy as np

from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.core.transitions import Transitions

_MOTION = 0.001  # in the goal's units, over one step


def moves(rows: Transitions, spaces: Spaces) -> Array:
    """For each row, whether the achieved goal moves in it."""
    achieved = rows.states[:, :, spaces.columns["achieved_goal"]]
    return np.linalg.norm(achieved[:, 1] - achieved[:, 0], axis=1) > _MOTION
