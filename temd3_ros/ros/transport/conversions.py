"""Between ROS messages and plain values."""

from array import array
from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point, Quaternion, Vector3, WrenchStamped
from geometry_msgs.msg import Pose as PoseMessage
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import Trajectory, Waypoint
from temd3_ros.scene.world import Pose

_BILLION = 10**9


def seconds(time: Time | Duration) -> float:
    return time.sec + time.nanosec / _BILLION


def to_time(value: float) -> Time:
    whole, rest = divmod(round(value * _BILLION), _BILLION)
    return Time(sec=whole, nanosec=rest)


def to_point(position: Array) -> Point:
    return Point(x=float(position[0]), y=float(position[1]), z=float(position[2]))


def to_pose(pose: Pose) -> PoseMessage:
    x, y, z, w = pose.quaternion.tolist()
    return PoseMessage(position=to_point(pose.position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def from_point(point: Point | Vector3) -> Array:
    return np.array([point.x, point.y, point.z])


def from_quaternion(turn: Quaternion) -> Array:
    """As x, y, z, w."""
    return np.array([turn.x, turn.y, turn.z, turn.w])


def to_wrench(values: Array, frame: str, stamp: float) -> WrenchStamped:
    message = WrenchStamped()
    message.header.frame_id, message.header.stamp = frame, to_time(stamp)
    force, torque = message.wrench.force, message.wrench.torque
    force.x, force.y, force.z, torque.x, torque.y, torque.z = values.tolist()
    return message


def from_wrench(message: WrenchStamped) -> list[float]:
    force, torque = message.wrench.force, message.wrench.torque
    return [force.x, force.y, force.z, torque.x, torque.y, torque.z]


class TrajectoryWriter:
    """Fills one message again and again, since making its points anew would take much of a control cycle."""

    def __init__(self, names: Sequence[str], frame: str = "") -> None:
        self._message = JointTrajectory(joint_names=list(names))
        self._message.header.frame_id = frame
        self._points: list[JointTrajectoryPoint] = []

    def write(self, trajectory: Trajectory) -> JointTrajectory:
        count = len(trajectory.points)
        self._points += [JointTrajectoryPoint() for _ in range(count - len(self._points))]
        for point, (time, positions, velocities, accelerations, _) in zip(
            self._points, trajectory.points, strict=False
        ):
            point.positions, point.velocities = array("d", positions.tobytes()), array("d", velocities.tobytes())
            point.accelerations = array("d", accelerations.tobytes())
            point.time_from_start.sec, point.time_from_start.nanosec = divmod(round(time * _BILLION), _BILLION)
        self._message.header.stamp, self._message.points = to_time(trajectory.stamp), self._points[:count]
        return self._message


def to_trajectory(trajectory: Trajectory) -> JointTrajectory:
    return TrajectoryWriter(trajectory.names).write(trajectory)


def from_trajectory(message: JointTrajectory) -> Trajectory:
    points = [
        Waypoint(seconds(p.time_from_start), *map(np.array, (p.positions, p.velocities, p.accelerations, p.effort)))
        for p in message.points
    ]
    return Trajectory(list(message.joint_names), points, seconds(message.header.stamp))
