"""The guard against regrasping for ever when the camera and the tool disagree about where the part is."""

import math

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Pose, about_z, wrapped
from temd3_ros.tasks.skills.skill import Skill

_SIGNIFICANT = 0.5  # fraction of the skill's tolerance
_MAX_RESIDUAL = 0.006  # m, within which a constant camera bias explains a release
_MIN_SINGULAR_RATIO = 0.3  # below which a component of the bias is not observable


class CalibrationMonitor:
    """Compares where the tool released the part with where the camera then sees it, in the base frame.

    One offset may be a slip, which a regrasp corrects. Two in a row are systematic.
    """

    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self._pending: tuple[Pose, Array] | None = None
        self._offsets: list[Array] = []  # x, y, z (m) and yaw (rad) of each release, camera minus tool
        self._jacobians: list[Array] = []  # of the offset's x and y by the camera's bias

    def record_release(self, part: Pose, grasp_yaw: float, release_yaw: float) -> None:
        """`part` is its pose by the tool, and the yaws are the tool's.

        Closing fingers centre the part along their y, so only the bias along their x is carried with it.
        """
        self._pending = part, np.eye(2) - np.outer(about_z(release_yaw)[:2, 0], about_z(grasp_yaw)[:2, 0])

    def record_view(self, part: Pose) -> None:
        """Call with each confirmed camera pose of the free part. The first after a release counts."""
        if self._pending is None or self._skill.part is None:
            return
        released, jacobian = self._pending
        self._pending = None
        turn = wrapped(part.yaw - released.yaw, self._skill.part.shape.symmetry)
        self._offsets.append(np.array([*(part.position - released.position)[:2], 0, turn]))
        self._jacobians.append(jacobian)

    def get_error(self) -> str | None:
        """Return a description of the systematic offset, or None if the last two releases show none."""
        offsets = np.array(self._offsets[-2:])
        if len(offsets) < 2 or self._skill.errors(np.zeros(4), offsets).min() < _SIGNIFICANT:
            return None
        jacobian = np.concatenate(self._jacobians[-2:])
        bias = np.linalg.lstsq(jacobian, offsets[:, :2].ravel(), rcond=_MIN_SINGULAR_RATIO)[0]
        if np.abs(jacobian @ bias - offsets[:, :2].ravel()).max() > _MAX_RESIDUAL:
            bias = offsets[-1, :2]
        return (
            f"the camera and the tool disagree by an offset of {1000 * math.hypot(*bias):.0f} mm "
            f"(x {1000 * bias[0]:+.0f}, y {1000 * bias[1]:+.0f}) and {math.degrees(offsets[:, 3].mean()):+.0f}°, "
            "in two releases in a row. Calibrate the camera, or correct `object_offset`"
        )
