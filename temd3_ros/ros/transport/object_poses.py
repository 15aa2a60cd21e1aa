"""The object's pose from the configured source, transformed into the base frame at its stamp."""

from collections import deque
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol

import numpy as np
import pinocchio as pin
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from temd3_ros.core.deploy_settings import PoseSource
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.ros.nodes.base import SENSOR
from temd3_ros.ros.transport.clock import NodeClock
from temd3_ros.ros.transport.conversions import from_point, from_quaternion, seconds
from temd3_ros.ros.transport.detections import get_detection_pose, select_detection
from temd3_ros.ros.transport.frames import Frames, TransformUnavailableError
from temd3_ros.scene.world import from_rpy

_TRANSFORM_TIMEOUT = 0.25  # for the transform of a camera that moves
_MAX_PENDING = 30


class PoseListener(Protocol):
    """Receives a position (m) and a quaternion (x, y, z, w) in the base frame, with their capture time (s)."""

    def hear(self, position: Array, quaternion: Array, seen: float) -> None: ...


class _Observation(NamedTuple):
    """A pose in `frame` that waits for its transform. Times are in seconds."""

    frame: str
    position: Array
    quaternion: Array
    stamp: float
    receive_time: float


class ObjectPoses:
    """Subscribes to a PoseStamped or Detection3DArray topic, or polls a TF frame, and feeds `camera`."""

    def __init__(
        self,
        node: Node,
        frames: Frames,
        clock: NodeClock,
        camera: PoseListener,
        on_refusal: Callable[[str, object], None],
        source: PoseSource,
    ) -> None:
        self._frames = frames
        self._clock = clock
        self._camera = camera
        self._on_refusal = on_refusal
        self._source = source
        offset = np.pad(np.array(source.object_offset or (), float), (0, 6))
        self._offset = pin.SE3(from_rpy(offset[3:6]), offset[:3]) if offset.any() else None
        self._pending: deque[_Observation] = deque(maxlen=_MAX_PENDING)
        self._frame_stamp = 0.0
        self._last_error = ""
        if source.object_frame is not None:
            if not frames.has_tf:
                raise Temd3Error("`object_frame` needs tf2_ros: sudo apt install ros-$ROS_DISTRO-tf2-ros-py")
            self.name = f"the frame {source.object_frame}"
        elif source.object_class is not None:
            if find_spec("vision_msgs") is None:
                raise Temd3Error("`object_class` needs vision_msgs: sudo apt install ros-$ROS_DISTRO-vision-msgs")
            from vision_msgs.msg import Detection3DArray

            topic = source.object_topic or "detections"
            self.name = node.create_subscription(Detection3DArray, topic, self._on_detections, SENSOR).topic_name
        else:
            topic = source.object_topic or "object_pose"
            self.name = node.create_subscription(PoseStamped, topic, self._on_pose, SENSOR).topic_name

    def retry(self) -> None:
        """Deliver the pending poses whose transforms have arrived. Call each cycle."""
        if self._source.object_frame is not None:
            self._poll_frame(self._source.object_frame)
        while self._pending:
            frame, position, quaternion, stamp, receive_time = self._pending[0]
            try:
                pose = self._frames.to_base(frame, *self._apply_offset(position, quaternion), stamp)
                self._camera.hear(*pose, min(stamp or receive_time, self._clock.arrival(stamp, receive_time)))
                self._last_error = ""
            except Temd3Error as error:
                if (
                    isinstance(error, TransformUnavailableError)
                    and 0 <= self._clock.now() - receive_time < _TRANSFORM_TIMEOUT
                ):
                    return
                self._on_refusal("an object pose", error)
            self._pending.popleft()

    def _apply_offset(self, position: Array, quaternion: Array) -> tuple[Array, Array]:
        if self._offset is None or not 0.5 < (length := np.linalg.norm(quaternion)) < 2:
            return position, quaternion  # the pose filter refuses an invalid quaternion
        pose = pin.SE3ToXYZQUAT(pin.XYZQUATToSE3(np.append(position, quaternion / length)) * self._offset)
        return pose[:3], pose[3:]

    def _poll_frame(self, frame: str) -> None:
        """tf2 keeps a lost tag's last transform for ever, so only a new stamp is a new observation."""
        try:
            position, quaternion, stamp = self._frames.get_latest_pose(frame)
        except Temd3Error as error:
            # The message for a lost tag holds times, and would be new in every cycle.
            self._refuse_once(
                f"the frame {frame!r} is lost" if isinstance(error, TransformUnavailableError) else str(error)
            )
            return
        if not stamp:
            self._refuse_once(f"the frame {frame!r} is static, so nothing tells that the object is still there")
        elif stamp != self._frame_stamp:
            self._frame_stamp = stamp
            self._pending.append(_Observation(self._frames.base, position, quaternion, stamp, self._clock.now()))

    def _on_detections(self, message: Any) -> None:
        if not message.detections:
            return
        try:
            detection = select_detection(message.detections, str(self._source.object_class))
            pose = get_detection_pose(detection)
        except Temd3Error as error:
            self._refuse_once(str(error))
            return
        # Some detectors fill only the array's header, and some only each detection's.
        self._enqueue_pose(detection.header if detection.header.frame_id else message.header, pose, message)

    def _on_pose(self, message: PoseStamped) -> None:
        self._enqueue_pose(message.header, message.pose, message)

    def _enqueue_pose(self, header: Any, pose: Any, message: Any) -> None:
        stamp = seconds(header.stamp) or seconds(message.header.stamp)
        position, quaternion = from_point(pose.position), from_quaternion(pose.orientation)
        self._pending.append(_Observation(header.frame_id, position, quaternion, stamp, self._clock.now()))
        self.retry()

    def _refuse_once(self, reason: str) -> None:
        if reason != self._last_error:
            self._last_error = reason
            self._on_refusal("an object pose", reason)
