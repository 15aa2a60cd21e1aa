"""Goals and poses into the arm's base frame. An unknown frame is refused, never guessed."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pinocchio as pin
import yaml
from rclpy.node import Node
from rclpy.time import Time

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.ros.transport.conversions import from_point, from_quaternion, seconds
from temd3_ros.scene.shape import UP, Vector, compute_levelling_rotation, describe_direction
from temd3_ros.scene.world import Goal, Pose

_IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])  # quaternion
_MIN_TILT_COSINE = 0.98  # of a goal


class TransformUnavailableError(Temd3Error):
    """tf2 has no transform at the requested stamp, but one may still arrive."""


class Frames:
    """Transforms into the frame `base`: through tf2 where that is installed, and otherwise only from `base` itself."""

    def __init__(self, node: Node, base: str) -> None:
        self.base = base
        self._buffer: Any = None
        self.has_tf = find_spec("tf2_ros") is not None
        if self.has_tf:
            from tf2_ros import Buffer, TransformListener

            self._buffer = Buffer()
            self._listener = TransformListener(self._buffer, node)

    def transform_goal(self, frame: str, position: Array, quaternion: Array | None, up: Vector = UP) -> Goal:
        """Return the goal in the base frame. `up` is the axis of the part's model that points up."""
        if quaternion is not None and not 0.5 < np.linalg.norm(quaternion) < 2:
            raise Temd3Error("its orientation is not a unit quaternion")
        position, orientation = self.to_base(frame, position, _IDENTITY if quaternion is None else quaternion)
        if quaternion is None:
            return Goal(position, None)
        rotation = pin.Quaternion(orientation / np.linalg.norm(orientation)).matrix() @ compute_levelling_rotation(up).T
        if rotation[2, 2] < _MIN_TILT_COSINE:
            raise Temd3Error(
                f"its {describe_direction(up)} axis does not point up, and a part can only be rotated in yaw"
            )
        return Goal(position, Pose(position, rotation).yaw)

    def to_base(self, frame: str, position: Array, quaternion: Array, stamp: float = 0.0) -> tuple[Array, Array]:
        """Use the transform at `stamp` (s), or the latest one for 0. Quaternions are x, y, z, w."""
        if frame == self.base:
            return position, quaternion
        if not frame:
            raise Temd3Error(f"its header has no frame_id; give {self.base!r}")
        if self._buffer is None:
            raise Temd3Error(f"its frame is {frame!r}, and without tf2_ros only {self.base!r} is known")
        transform = self._look_up_transform(frame, stamp).transform
        rotation = pin.Quaternion(from_quaternion(transform.rotation))
        position = rotation.matrix() @ position + from_point(transform.translation)
        return position, (rotation * pin.Quaternion(quaternion)).coeffs()

    def get_latest_pose(self, frame: str) -> tuple[Array, Array, float]:
        """Return the position, the quaternion, and the oldest stamp in the transform chain; 0 if all are static."""
        stamped = self._look_up_transform(frame, 0.0)
        transform = stamped.transform
        return from_point(transform.translation), from_quaternion(transform.rotation), seconds(stamped.header.stamp)

    def list_frames(self) -> list[str]:
        frames = (self.has_tf and yaml.safe_load(self._buffer.all_frames_as_yaml())) or {}
        return [*map(str, frames), *(frame["parent"] for frame in frames.values())]

    def _look_up_transform(self, frame: str, stamp: float) -> Any:
        from tf2_ros import ExtrapolationException, TransformException

        if stamp < 0:
            raise Temd3Error(f"its stamp is negative: {stamp:g} s")
        try:
            return self._buffer.lookup_transform(self.base, frame, Time(seconds=stamp))
        except ExtrapolationException as error:
            raise TransformUnavailableError(f"its frame {frame!r} is not known at its stamp: {error}") from None
        except TransformException as error:
            raise Temd3Error(f"its frame {frame!r} is unknown: {error}") from None
