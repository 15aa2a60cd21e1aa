"""Where the object is, from poses that are noisy, late, and now and then wrong."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Limits
from temd3_ros.scene.world import Pose, about_z, wrapped

_AGREE = 0.012  # m between two views of an object that has not moved
_STRAYS = 3  # views in a row that agree with nothing: the object is on the move
_VIEWS = 7  # of which the median is taken
_AGREE_TURN = 0.25  # rad
_UPRIGHT = 0.9  # cosine of its tilt
_AGREE_TILT = math.cos(0.25)


class ObjectLostError(GuardError):
    code = Code.OBJECT_LOST


class _View(NamedTuple):
    pose: Pose
    seen: float


class Camera:
    """No single view is believed: it takes two that agree, and neither from before the object was last touched."""

    def __init__(self, limits: Limits, part: Part, upright: bool) -> None:
        self._part, self._upright = part, upright
        self._timeout = limits.object_timeout
        self.forget()

    def forget(self) -> None:
        self._views: deque[_View] = deque(maxlen=_VIEWS)
        self._strays: deque[_View] = deque(maxlen=_STRAYS)  # the latest views, if they agreed with nothing
        self.last_pose: Pose | None = None  # however old
        self._heard = self._touched = self._hidden = -math.inf
        self._last_upright = self._last_toppled = -math.inf  # stamps
        self._unread: deque[tuple[Array, float]] = deque(maxlen=_VIEWS)
        self._broken = False

    @property
    def seen(self) -> float:
        """When the pose was last confirmed, if nothing has touched the object since."""
        return self._views[-1].seen if self._views else -math.inf

    @property
    def view_count(self) -> int:
        """The number of agreeing views behind `last_pose`."""
        return len(self._views)

    def hear(self, position: Array, quaternion: Array, seen: float) -> None:
        """In the base frame; `quaternion` is x, y, z, w."""
        self._broken = not (np.abs(position).max() < 1e6 and 0.5 < math.hypot(*quaternion) < 2)
        if self._broken or seen <= self._heard:
            return
        self._heard = seen
        pose = Pose(position, pin.Quaternion(quaternion / math.hypot(*quaternion)).matrix()) * self._part.origin
        self._unread.append((pose.position, seen))
        if seen < self._touched:
            self._last_upright = seen
            return
        # A symmetric part looks the same in several orientations, and a camera may name any of them.
        reference = np.eye(3) if self.last_pose is None else about_z(self.last_pose.yaw)
        view = _View(Pose(pose.position, self._part.nearest(pose.rotation, reference)), seen)
        # A planar tag's mirrored solution looks like a toppled part, so such views count only by persisting.
        is_toppled = self._upright and view.pose.rotation[2, 2] < _UPRIGHT
        if is_toppled:
            self._last_toppled = seen
        else:
            self._last_upright = seen
        if self._views and self.last_pose is not None and not is_toppled and self._agree(view.pose, self.last_pose):
            self._views.append(view)
        elif self._strays and not is_toppled and self._agree(view.pose, self._strays[-1].pose):
            self._views = deque([self._strays[-1], view], _VIEWS)
        else:
            self._strays.append(view)
            if len(self._strays) == _STRAYS and self._views:
                self._touched = self._views[-1].seen
                self._views.clear()
            return
        self._strays.clear()
        self.last_pose = self._estimate()

    def take_positions(self) -> list[tuple[Array, float]]:
        """Return the unfiltered (position, stamp) views that have come since the last call."""
        views = list(self._unread)
        self._unread.clear()
        return views

    def moving_through(self) -> list[Array]:
        """The latest positions of an object that is seen on the move, as when it falls."""
        return [view.pose.position for view in self._strays] if len(self._strays) == _STRAYS else []

    def touch(self, now: float) -> None:
        """The arm may be moving the object, so the views so far say only where it was."""
        self._touched = now
        self._strays.clear()
        self._views.clear()

    def hide(self, now: float, pose: Pose) -> None:
        """The fingers hold the object at `pose`, and the camera is not expected to see it."""
        self.touch(now)
        self._hidden, self.last_pose = now, pose

    def pose(self, now: float) -> Pose:
        if self._last_toppled > max(self._last_upright, self._hidden) + self._timeout:
            raise ObjectLostError(
                "the part is not upright. It has toppled, or the camera's z axis for it is not its model's"
            )
        if (age := now - max(self._heard, self._hidden)) > self._timeout or self.last_pose is None:
            if self._broken:
                raise ObjectLostError("the object's pose is not finite, or its orientation is not a unit quaternion")
            if self.last_pose is None:
                raise ObjectLostError("no object pose has come" if age == math.inf else "no two object poses agree yet")
            raise ObjectLostError(f"the object's pose is stale: {age:.2f} s old")
        if now - max(self.seen, self._touched) > 4 * self._timeout:
            raise ObjectLostError(f"no two of the object's poses agree within {1000 * _AGREE:.0f} mm")
        return self.last_pose

    def _agree(self, first: Pose, second: Pose) -> bool:
        twist = wrapped(first.yaw - second.yaw, self._part.shape.symmetry)
        is_level = first.rotation[:, 2] @ second.rotation[:, 2] > _AGREE_TILT
        return bool(math.dist(first.position, second.position) < _AGREE and abs(twist) < _AGREE_TURN and is_level)

    def _estimate(self) -> Pose:
        latest, count, symmetry = self._views[-1].pose, len(self._views), self._part.shape.symmetry
        rows = [[*pose.position, wrapped(pose.yaw - latest.yaw, symmetry)] for pose, _ in self._views]
        ordered = np.sort(rows, axis=0)
        median = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
        return Pose(median[:3], about_z(median[3]) @ latest.rotation)
