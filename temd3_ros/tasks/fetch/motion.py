"""Where a Fetch task's object will stop, and whether the arm can still change that."""

from typing import Any

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.tasks.fetch import layout as at

_PUCK_BRAKING = 0.981  # m/s²: gravity, at a friction of 0.1
_SHOULDER = np.array([0.37, 0.744])  # in Slide's world
_REACH = 1.05  # m from there
_HEAD_START = 0.1  # m of the puck over the gripper


def puck_slide(x: Any, y: Any) -> tuple[Any, Any]:
    """How far a puck with this velocity will go. MuJoCo's friction pyramid brakes each diagonal by itself."""
    first, second = (speed * abs(speed) / (4 * _PUCK_BRAKING * at.PERIOD**2) for speed in (x + y, x - y))
    return first + second, first - second


def puck_resting_place(states: Array) -> Array:
    """For rows of Slide's states."""
    velocity = states[:, at.OBJECT_VELOCITY] + states[:, at.GRIPPER_VELOCITY]
    place = states[:, at.OBJECT].copy()
    place[:, :2] += np.transpose(puck_slide(velocity[:, 0], velocity[:, 1]))
    return place


def puck_has_escaped(state: Array) -> bool:
    """It is well ahead of the gripper, and will stop out of reach."""
    places = np.array([puck_resting_place(state[None])[0], state[at.OBJECT], state[at.GRIPPER]])
    resting, puck, gripper = np.linalg.norm(places[:, :2] - _SHOULDER, axis=1)
    return bool(resting > _REACH and puck > gripper and np.linalg.norm(state[at.OBJECT_OFFSET]) > _HEAD_START)


def has_fallen(state: Array) -> bool:
    return bool(state[at.OBJECT][2] < at.TABLE_CENTRE[2] - at.BLOCK_SIZE / 2)
