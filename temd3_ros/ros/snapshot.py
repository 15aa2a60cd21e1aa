"""Capturing a running driver's topics. This only subscribes, so it cannot move an arm."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from posixpath import dirname, join
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, String

from temd3_ros.core.deploy_settings import PoseSource
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.fitting.snapshot import ControllerSample, DriverSnapshot, JointSample, WrenchSample
from temd3_ros.ros.nodes.base import LATCHED, MOMENT, SENSOR
from temd3_ros.ros.transport.clock import NodeClock
from temd3_ros.ros.transport.controller_topics import topics_beside
from temd3_ros.ros.transport.conversions import from_wrench, seconds
from temd3_ros.ros.transport.frames import Frames
from temd3_ros.ros.transport.grippers import ACTIONS, FEEDBACK
from temd3_ros.ros.transport.object_poses import ObjectPoses

# Seconds. DDS discovery can take 3 s, and gives no signal when it is complete.
_MIN_DISCOVERY_TIME = 3.2
_MAX_DISCOVERY_TIME = 8.0
_MATCHING_TIME = 0.6
_CAPTURE_TIME = 1.5


def capture_driver_snapshot(
    namespace: str, base_frame: str | None = None, source: PoseSource | None = None
) -> DriverSnapshot:
    """TF frames and object poses are captured only if `base_frame` is given."""
    with _create_node(namespace) as (node, executor):
        return _SnapshotRecorder(node, executor, base_frame, source or PoseSource()).run()


@contextmanager
def _create_node(namespace: str) -> Iterator[tuple[Node, SingleThreadedExecutor]]:
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        try:
            node = Node("temd3_check", namespace=namespace, context=context, start_parameter_services=False)
        except rclpy.exceptions.InvalidNamespaceException:
            raise Temd3Error(f"{namespace!r} is not a ROS namespace; use letters, digits, _ and /") from None
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        try:
            yield node, executor
        finally:
            executor.shutdown()
            node.destroy_node()
    finally:
        context.try_shutdown()


class _SnapshotRecorder:
    """Discovers the driver's topics, and records them for `_CAPTURE_TIME`."""

    def __init__(self, node: Node, executor: SingleThreadedExecutor, base: str | None, source: PoseSource) -> None:
        self._node, self._executor = node, executor
        self._snapshot = DriverSnapshot(node.get_namespace())
        self._pose_times: list[tuple[float, float]] = []  # the wall time of arrival, and the stamp
        node.create_subscription(String, "robot_description", self._on_description, LATCHED)
        self._frames = None if base is None else Frames(node, base)
        self._poses = None
        if self._frames is not None:
            self._poses = ObjectPoses(node, self._frames, NodeClock(node), self, self._on_refusal, source)

    def run(self) -> DriverSnapshot:
        snapshot, node = self._snapshot, self._node
        find_topics = self._discover_topics()
        snapshot.command_topics = [name for name in find_topics("JointTrajectory") if node.count_subscribers(name)]
        actions = [
            name for kind in ACTIONS for name in find_topics(f"{kind}_FeedbackMessage") if node.count_publishers(name)
        ]
        snapshot.gripper_actions = [name.removesuffix(FEEDBACK) for name in actions]
        clock = self._record_topic(Clock, "/clock")
        joints = {name: self._record_topic(JointState, name) for name in find_topics("JointState")}
        wrenches = {name: self._record_topic(WrenchStamped, name) for name in find_topics("WrenchStamped")}
        controller_topics = {name: topics_beside(node, name) for name in snapshot.command_topics}
        for slider in {names.slider for names in controller_topics.values()}:
            node.create_subscription(Float64, slider, self._on_slider, SENSOR)
        for name in find_topics("ControllerManagerActivity") if find_spec("controller_manager_msgs") else ():
            kind = import_module("controller_manager_msgs.msg").ControllerManagerActivity
            node.create_subscription(kind, name, partial(self._on_activity, dirname(dirname(name))), LATCHED)
        states = None
        if find_spec("control_msgs") is not None:
            from control_msgs.msg import JointTrajectoryControllerState as State

            states = {
                name: self._record_topic(State, at.state)
                for name, at in controller_topics.items()
                if node.count_publishers(at.state)
            }
        self._spin_for(_MATCHING_TIME)
        snapshot.start_time = time.time()
        self._pose_times.clear()
        self._spin_for(_CAPTURE_TIME)
        snapshot.end_time = time.time()
        joint_messages = {name: get_messages() for name, get_messages in joints.items()}
        stamps = [(at, seconds(message.header.stamp)) for rows in joint_messages.values() for at, message in rows]
        ticks = [(at, seconds(message.clock)) for at, message in clock()]
        snapshot.simulated_clock = _follows_clock([*stamps, *self._pose_times], ticks)
        wall_times, clock_times = np.reshape(ticks, (-1, 2)).T

        def convert_time(wall_time: float) -> float:
            return float(np.interp(wall_time, wall_times, clock_times)) if snapshot.simulated_clock else wall_time

        def convert_rows(create_sample: Callable[[float, Any], Any], rows: list[tuple[float, Any]]) -> list[Any]:
            return [create_sample(convert_time(arrival), message) for arrival, message in rows]

        snapshot.joint_states = {
            name: convert_rows(_create_joint_sample, rows) for name, rows in joint_messages.items()
        }
        snapshot.wrenches = {name: convert_rows(_create_wrench_sample, get()) for name, get in wrenches.items()}
        if states is not None:
            snapshot.controllers = {
                name: convert_rows(_create_controller_sample, get()) for name, get in states.items()
            }
        snapshot.camera_ages = [max(convert_time(arrival) - stamp, 0.0) for arrival, stamp in self._pose_times]
        snapshot.start_time = convert_time(snapshot.start_time)
        snapshot.end_time = convert_time(snapshot.end_time)
        if self._frames is not None and self._poses is not None:
            snapshot.has_tf, snapshot.frames, snapshot.camera = (
                self._frames.has_tf,
                self._frames.list_frames(),
                self._poses.name,
            )
        return snapshot

    def hear(self, position: Array, quaternion: Array, seen: float) -> None:
        self._pose_times.append((time.time(), seen))

    def _discover_topics(self) -> Callable[[str], list[str]]:
        """Wait until the ROS graph is stable. Return a function from a message type's name to its topics."""
        start_time = time.monotonic()
        graph: list[tuple[str, list[str]]] = []

        def find_topics(kind: str) -> list[str]:
            return [name for name, types in graph if any(each.endswith(f"/{kind}") for each in types)]

        self._spin_for(_MIN_DISCOVERY_TIME - _MATCHING_TIME)
        while time.monotonic() < start_time + _MAX_DISCOVERY_TIME:
            before = self._node.get_topic_names_and_types()
            self._spin_for(_MATCHING_TIME)
            graph = self._node.get_topic_names_and_types()
            if graph == before and find_topics("JointState") and find_topics("JointTrajectory"):
                break
        return find_topics

    def _record_topic(self, kind: Any, topic: str) -> Callable[[], list[tuple[float, Any]]]:
        """Return a getter of (arrival time, message). It deserializes, so that arrival times stay accurate."""
        rows: list[tuple[float, Any]] = []
        self._node.create_subscription(kind, topic, lambda raw: rows.append((time.time(), raw)), SENSOR, raw=True)
        return lambda: [(at, deserialize_message(raw, kind)) for at, raw in rows if at >= self._snapshot.start_time]

    def _spin_for(self, duration: float) -> None:
        end, poll_time = time.monotonic() + duration, 0.0
        while (now := time.monotonic()) < end:
            self._executor.spin_once(timeout_sec=MOMENT / 2)
            if self._poses is not None and now > poll_time + MOMENT / 2:
                poll_time = now
                self._poses.retry()

    def _on_description(self, message: String) -> None:
        self._snapshot.description = message.data

    def _on_slider(self, message: Float64) -> None:
        self._snapshot.sliders.append(message.data / 100)

    def _on_activity(self, namespace: str, message: Any) -> None:
        for controller in message.controllers:
            self._snapshot.active[join(namespace, controller.name)] = controller.state.label == "active"

    def _on_refusal(self, what: str, reason: object) -> None:
        self._snapshot.camera_faults.append(str(reason))


def _follows_clock(stamps: list[tuple[float, float]], ticks: list[tuple[float, float]]) -> bool:
    """Return whether most stamps are nearer to `/clock` than to wall time. Pairs are wall time of arrival and value."""
    if not ticks:
        return False
    votes = [abs(stamp - ticks[-1][1]) < abs(stamp - arrival) for arrival, stamp in stamps if stamp]
    return 2 * sum(votes) >= len(votes)


def _create_joint_sample(arrival: float, message: JointState) -> JointSample:
    positions = dict(zip(message.name, message.position, strict=False))
    return JointSample(arrival, seconds(message.header.stamp), positions)


def _create_wrench_sample(arrival: float, message: WrenchStamped) -> WrenchSample:
    return WrenchSample(from_wrench(message), message.header.frame_id, arrival, seconds(message.header.stamp))


def _create_controller_sample(arrival: float, message: Any) -> ControllerSample:
    scaling = getattr(message, "speed_scaling_factor", 1.0)  # Humble's message has none
    return ControllerSample(arrival, seconds(message.header.stamp), list(message.joint_names), scaling)
