"""A Fetch state seen from the gripper as it faces the object: x points at it across the table, and z up.

Going round the object and pushing it are then the same actions on each of its sides.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.scene.world import into_frame
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.fetch.motion import puck_slide

_STRETCH = 1.4  # m along x, beyond which the arm nears the end of its reach
_SOFTENING = 0.01  # m; a nearer goal has less and less of a direction
_VECTORS = ("object", "goal", "middle", "gripper velocity", "object velocity")
# Policy files depend on this order, so add only to its end, and with a new format.
_COLUMNS = (
    *(f"{name} {axis}" for axis in "xy" for name in _VECTORS),
    *("object z", "goal z", "height", "fingers"),
    *("goal distance", "goal cos", "goal sin", "miss x", "miss y"),
    *("heading cos", "heading sin", "fingers cos", "fingers sin", "face cos", "face sin"),
    *("stretch", "stretch cos", "stretch sin", "place x", "place y"),
)


class ObjectFrame:
    """Its functions work on the last axis. `xp` is numpy or torch."""

    input_size = len(_COLUMNS)

    def __init__(self, spaces: Spaces, gain: float = 1.0) -> None:
        if spaces.differences(at.fetch_spaces("Push")):
            raise Temd3Error("relative_frame needs the states and actions of a Fetch task with an object")
        self._gain = gain  # the task's actions fill a square, whose corners a turned one cannot reach without it

    def pick(self, names: Sequence[str]) -> Array:
        """The matrix that takes these columns of `inputs`."""
        return np.eye(self.input_size)[:, [_COLUMNS.index(name) for name in names]]

    def inputs(self, states: Any, xp: Any = np) -> Any:
        offset, place, velocity = (states[..., part] for part in (at.OBJECT_OFFSET, at.OBJECT, at.GRIPPER_VELOCITY))
        goal, drift = states[..., at.GOAL] - states[..., at.ACHIEVED], states[..., at.OBJECT_VELOCITY] + velocity
        middle = xp.asarray(at.TABLE_CENTRE, dtype=states.dtype) - place
        vectors = xp.stack([offset, goal, middle, velocity, drift], -1)
        yaw = _yaw(states, xp)
        cos, sin = xp.cos(yaw), xp.sin(yaw)
        x, y = into_frame(vectors[..., 0, :], vectors[..., 1, :], cos[..., None], sin[..., None])
        goal_x, goal_y = x[..., 1], y[..., 1]
        distance = xp.sqrt(goal_x * goal_x + goal_y * goal_y)
        slide_x, slide_y = into_frame(*puck_slide(drift[..., 0], drift[..., 1]), cos, sin)
        face = 4 * (states[..., at.OBJECT_ANGLES][..., 2] - yaw)  # a cube has four alike, and the hand two
        stretch = xp.clip(place[..., 0] - _STRETCH, 0, None)
        others = [
            *(offset[..., 2], goal[..., 2], place[..., 2], states[..., at.FINGERS].sum(-1)),
            *(distance, goal_x / (distance + _SOFTENING), goal_y / (distance + _SOFTENING)),
            *(goal_x - slide_x, goal_y - slide_y),
            *(cos, sin, xp.cos(2 * yaw), xp.sin(2 * yaw), xp.cos(face), xp.sin(face)),
            *(stretch, stretch * cos, stretch * sin, states[..., 0], states[..., 1]),
        ]
        return xp.concatenate([x, y, xp.stack(others, -1)], -1)

    def from_world(self, states: Array, actions: Array) -> Array:
        return _turned(actions, _yaw(states, np), 1 / self._gain, np)

    def to_world(self, states: Any, actions: Any, xp: Any = np) -> Any:
        return xp.clip(_turned(actions, -_yaw(states, xp), self._gain, xp), -1, 1)


def _yaw(states: Any, xp: Any) -> Any:
    offset = states[..., at.OBJECT_OFFSET]
    return xp.arctan2(offset[..., 1], offset[..., 0] + 1e-9)  # ONNX's arctan2 has no answer at 0, 0


def _turned(actions: Any, yaw: Any, scale: float, xp: Any) -> Any:
    across = into_frame(actions[..., 0], actions[..., 1], scale * xp.cos(yaw), scale * xp.sin(yaw))
    return xp.stack([*across, actions[..., 2], actions[..., 3]], -1)
