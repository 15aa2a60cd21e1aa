"""A recording's topics, written and read as a rosbag2 directory of MCAP."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from temd3_ros.core.errors import Temd3Error
from temd3_ros.recording.unfinished import is_unfinished, read_complete_messages
from temd3_ros.scene.world import Pose

_TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
_PREFIX = "/recorded/"  # so that playing a bag commands nothing
_TEXT_KINDS = ("request", "result", "status", "demonstration")
_REPORT_TOPICS = (
    *("request", "result", "status", "tool_pose", "object_pose", "goal_pose"),
    *("goal_distance", "tracking_error", "fingers", "table_force", "force"),
)
Series = dict[str, list[tuple[float, Any]]]  # for each topic: times, with numbers, positions or parsed JSON
_TRAJECTORY_TYPE = "trajectory_msgs/msg/JointTrajectory"
_FLUSH_PERIOD = 1.0  # seconds of recorded time
_FLUSHED_KINDS = ("request", "result", "status", "demonstration", "demonstrated_steps")


def write_bag(directory: Path, header: dict[str, Any], entries: Iterable[tuple[str, float, Any]]) -> None:
    """Write the entries as they come. A killed writer loses at most `_FLUSH_PERIOD`, and no `_FLUSHED_KINDS`."""
    directory = directory.resolve()
    if directory.is_mount() or directory == Path.cwd():  # neither may be removed
        directory /= "recording"
    elif directory.is_dir():
        directory.rmdir()  # it is empty, and rosbags requires a path that does not exist
    connections: dict[str, Any] = {}
    flush_time = -math.inf
    with Writer(directory, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        for kind, time, value in entries:
            for name, message in _create_messages(header, kind, time, value):
                type_name = _TRAJECTORY_TYPE if isinstance(message, bytes) else message.__msgtype__
                if name not in connections:
                    connections[name] = bag.add_connection(_PREFIX + name, type_name, typestore=_TYPESTORE)
                data = message if isinstance(message, bytes) else _TYPESTORE.serialize_cdr(message, type_name)
                bag.write(connections[name], round(time * 1e9), data)
            if kind in _FLUSHED_KINDS or abs(time - flush_time) >= _FLUSH_PERIOD:
                flush_time = time
                _flush_storage(bag.storage)


def _flush_storage(storage: Any) -> None:
    """rosbags has no flush, and holds up to 1 MB of messages in memory."""
    if storage.chunk.msgs:
        storage.close_chunk()
    storage.bio.flush()


def read_bag(directory: Path) -> Series:
    """Return the topics that a report uses. They may be empty only if the recording is unfinished."""
    series = read_topics(directory, _REPORT_TOPICS)
    if not any(series.values()) and is_finished(directory):
        raise Temd3Error(f"{directory} is a bag, but not one that the policy node recorded")
    return series


def is_finished(directory: Path) -> bool:
    return not any(map(is_unfinished, directory.glob("*.mcap")))


def read_topics(directory: Path, names: Collection[str]) -> Series:
    """Of an unfinished recording, return the messages that are complete, and print a note."""
    series: Series = defaultdict(list)
    try:
        for topic, type_name, time, data in _read_messages(directory, {_PREFIX + name for name in names}):
            value = _READERS[type_name.rpartition("/")[2]](_TYPESTORE.deserialize_cdr(data, type_name))
            series[topic.removeprefix(_PREFIX)].append((time / 1e9, value))
    except Exception as error:  # the library's own, or whatever a damaged file makes it raise
        raise Temd3Error(f"the recording {directory} is damaged: {error}") from None
    return series


def _read_messages(directory: Path, topics: Collection[str]) -> Iterator[tuple[str, str, int, bytes]]:
    # metadata.yaml is written last, so only a bag that was converted to another storage format relies on it.
    for path in sorted(directory.glob("*.mcap"), key=lambda path: (len(path.name), path.name)) or [directory]:
        if path.is_file() and is_unfinished(path):
            print(f"note: {path} was not closed, so only its complete messages are read", file=sys.stderr)
            yield from (message for message in read_complete_messages(path) if message[0] in topics)
            continue
        with Reader(path) as bag:
            connections = [connection for connection in bag.connections if connection.topic in topics]
            for connection, time, data in bag.messages(connections) if connections else ():
                yield connection.topic, connection.msgtype, time, data


_READERS: dict[str, Any] = {
    "Float64": lambda message: message.data,
    "Float64MultiArray": lambda message: message.data,
    "String": lambda message: json.loads(message.data),
    "PoseStamped": lambda message: (message.pose.position.x, message.pose.position.y, message.pose.position.z),
}


def _create_messages(header: dict[str, Any], kind: str, time: float, value: Any) -> Iterator[tuple[str, Any]]:
    if kind in _TEXT_KINDS:
        yield kind, _create_message("std_msgs/String", value)
    elif kind == "joint_trajectory":
        yield kind, value
    elif kind == "table_force":
        yield kind, _create_message("std_msgs/Float64", value)
    elif kind in ("action", "demonstrated_steps"):
        layout = _create_message("std_msgs/MultiArrayLayout", [], 0)
        yield kind, _create_message("std_msgs/Float64MultiArray", layout, np.array(value))
    elif kind == "cycle":
        yield from _create_cycle_messages(header, time, *value)


def _create_cycle_messages(header: dict[str, Any], time: float, *values: Any) -> Iterator[tuple[str, Any]]:
    measured, commanded, tool, part, goal, opening, force = values
    stamp = _create_message("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))
    stamped = _create_message("std_msgs/Header", stamp, header["frame"])
    empty = np.zeros(0)
    for name, joints in (("joint_states", measured), ("commanded_joints", commanded)):
        if joints is not None:
            yield (
                name,
                _create_message("sensor_msgs/JointState", stamped, header["joints"], np.array(joints), empty, empty),
            )
    for name, xyz_yaw in (("tool_pose", tool), ("object_pose", part), ("goal_pose", goal)):
        if xyz_yaw is not None:
            orientation = _create_message(
                "geometry_msgs/Quaternion", *Pose.upright(empty, xyz_yaw[3]).quaternion.tolist()
            )
            pose = _create_message(
                "geometry_msgs/Pose", _create_message("geometry_msgs/Point", *xyz_yaw[:3]), orientation
            )
            yield name, _create_message("geometry_msgs/PoseStamped", stamped, pose)
    numbers = {
        "fingers": opening,
        "force": force,
        "goal_distance": goal and math.dist(goal[:3], (part or tool)[:3]),
        "tracking_error": commanded and max(abs(a - b) for a, b in zip(measured, commanded, strict=True)),
    }
    yield from (
        (name, _create_message("std_msgs/Float64", number)) for name, number in numbers.items() if number is not None
    )


def _create_message(type_name: str, *fields: Any) -> Any:
    return _TYPESTORE.types[type_name.replace("/", "/msg/")](*fields)
