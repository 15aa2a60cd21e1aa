"""Where rviz's camera starts, for each kind of scene. The nodes lay out their text and buttons for that camera."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import about_z
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

_TEXT_HEIGHT = 0.019  # fraction of the camera's distance; about 18 pixels in the layout's window


class Viewpoint(NamedTuple):
    """An orbit camera in the base frame, in metres and radians."""

    focal_point: Array
    distance: float
    yaw: float = 0.6
    pitch: float = 0.5

    @property
    def text_height(self) -> float:
        return _TEXT_HEIGHT * self.distance

    @property
    def rotation(self) -> Array:
        """Columns that point toward the camera, to the right of the screen, and up the screen."""
        cos = math.cos(self.pitch)
        sin = math.sin(self.pitch)
        return about_z(self.yaw) @ [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]

    def compute_position(self, right: float, up: float) -> Array:
        """The point that is `right` and `up` of the screen's centre, both in text heights."""
        return self.focal_point + self.rotation @ [0, right, up] * self.text_height


def get_task_viewpoint(skill_kind: str | None) -> Viewpoint:
    """For the training scene of a skill file whose `skill` is `skill_kind`; with None, for a Fetch task."""
    if skill_kind is None:
        return Viewpoint(np.array([0.48, 0.2, 0.66]), 1.7)
    if skill_kind == "insert":
        return Viewpoint(np.array([0.0, 0.03, 0.06]), 0.4)
    return Viewpoint(np.array([0.0, 0.05, 0.04]), 0.75)


def compute_arm_viewpoint(profile: Profile, skills: Iterable[Skill | None]) -> Viewpoint:
    """Face the arm from across the table, with the workspace on the left and room for the buttons on the right.

    If all `skills` are insertions, the camera is nearer and lower, so that a peg and its hole can be seen.
    """
    low = np.array(profile.workspace.low)
    high = np.array(profile.workspace.high)
    zoom = 0.6 if all(isinstance(skill, Insert) for skill in skills) else 1.0
    centre = low + (high - low) * [0.5, 0.5, 0.35 * zoom]
    yaw = math.atan2(centre[1], centre[0]) + 0.6
    centred = Viewpoint(centre, 1.35 * zoom * math.dist(low, high), yaw, pitch=0.5 * zoom**0.5)
    return centred._replace(focal_point=centred.compute_position(9, 1))
