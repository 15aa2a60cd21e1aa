"""Checks of a profile against a running driver, with the thresholds of the node's guards."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import median

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.clock import ControllerClock
from temd3_ros.control.guards.controller import Controller
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.force import Force
from temd3_ros.control.guards.joint_states import GuardError, Heard
from temd3_ros.core.errors import Temd3Error
from temd3_ros.fitting.joint_sources import MOCK_TOPIC, get_mirrored_mock_error, is_command_topic, uses_mock_hardware
from temd3_ros.fitting.result import CheckResult, Severity
from temd3_ros.fitting.snapshot import DriverSnapshot, JointSample
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.urdf import Urdf

_MAX_TIMEOUT_FRACTION = 0.75  # of a timeout, that a normal message interval may use
_MAX_WRENCH_NOISE = 0.6  # N
_MIN_WRENCH_RATE = 100  # Hz
_TCP_TOLERANCE = 0.002  # m


def check_driver(envelope: Envelope, snapshot: DriverSnapshot) -> Iterator[CheckResult]:
    arm, profile = envelope.arm, envelope.arm.profile
    topics = [snapshot.absolute(topic) for topic in profile.joint_state_topics]
    samples = sorted(
        (sample for topic in topics for sample in snapshot.joint_states.get(topic, ())), key=lambda s: s[0]
    )
    latest = {name: position for sample in samples for name, position in sample.positions.items()}
    yield _check_description(arm, snapshot)
    if snapshot.simulated_clock and snapshot.end_time <= snapshot.start_time:
        yield CheckResult("clock", Severity.FIX, "/clock does not advance; unpause the simulator")
        return
    yield _check_controller(profile, snapshot)
    yield _check_joint_states(arm, snapshot, topics, latest)
    if all(math.isfinite(latest.get(name, math.nan)) for name in profile.joints):
        yield _check_rate(profile, snapshot, samples)
        yield _check_clock(profile, snapshot, samples)
        yield _check_home_path(envelope, latest)
    if profile.gripper is not None:
        yield _check_gripper(profile, snapshot, latest)
    yield _check_wrench(arm, snapshot)
    yield _check_frames(profile, snapshot)
    yield _check_camera(profile, snapshot)


def _check_description(arm: Arm, snapshot: DriverSnapshot) -> CheckResult:
    topic = snapshot.absolute("robot_description")
    if snapshot.description is None:
        return CheckResult(
            "driver's URDF", Severity.NOTE, f"none came on {topic}, so the node will use {arm.urdf.source}"
        )
    try:
        driver_arm = Arm(arm.profile, Urdf(snapshot.description, topic))
    except Temd3Error as error:
        return CheckResult("driver's URDF", Severity.FIX, str(error))
    if (distance := math.dist(driver_arm.tool(arm.home), arm.tool(arm.home))) > _TCP_TOLERANCE:
        text = (
            f"it puts the tool {1000 * distance:.0f} mm from where {arm.urdf.source} does. Remove the profile's `urdf`"
        )
        return CheckResult("driver's URDF", Severity.FIX, text)
    return CheckResult("driver's URDF", Severity.OK, f"{topic} fits the profile")


def _check_controller(profile: Profile, snapshot: DriverSnapshot) -> CheckResult:
    topic = snapshot.absolute(profile.trajectory_topic)
    if topic not in snapshot.command_topics:
        text = f"nothing listens on {topic}. {_suggest_topics('trajectory_topic', snapshot, snapshot.command_topics)}"
        return CheckResult("controller", Severity.FIX, text)
    if snapshot.controllers is None or topic not in snapshot.controllers:
        reason = "control_msgs is not installed here" if snapshot.controllers is None else "it has no controller_state"
        return CheckResult("controller", Severity.NOTE, f"it listens on {topic}, but may be inactive: {reason}")
    if not (states := snapshot.controllers[topic]):
        name = topic.split("/")[-2]
        return CheckResult(
            "controller", Severity.FIX, f"{name} is not active: ros2 control set_controller_state {name} active"
        )
    if set(states[-1].joints) != set(profile.joints):
        return CheckResult(
            "controller", Severity.FIX, f"it drives {', '.join(states[-1].joints)}, and not the profile's `joints`"
        )
    guard = Controller(profile.limits)
    guard.slider = min([states[-1].scaling, *snapshot.sliders[-1:]])
    try:
        guard.check_available(snapshot.end_time)
    except GuardError as error:
        return CheckResult("controller", Severity.FIX, str(error))
    return CheckResult("controller", Severity.OK, f"active at full speed, and listening on {topic}")


def _check_joint_states(arm: Arm, snapshot: DriverSnapshot, topics: list[str], latest: dict[str, float]) -> CheckResult:
    needed = (*arm.profile.joints, *arm.carrying_joints, *arm.neighbour_joints)
    if missing := [name for name in needed if name not in latest]:
        others = [topic for topic, rows in snapshot.joint_states.items() if any(missing[0] in row[2] for row in rows)]
        advice = _suggest_topics("joint_state_topics", snapshot, others)
        text = f"nothing on {' or '.join(topics)} names {missing[0]}. {advice}"
        return CheckResult("joint states", Severity.FIX, text)
    if non_finite := [name for name in needed if not math.isfinite(latest[name])]:
        return CheckResult("joint states", Severity.FIX, f"the position of {non_finite[0]} is {latest[non_finite[0]]}")
    text = f"all {len(needed)} joints are on {' and '.join(topics)}"
    if (mock_topic := snapshot.absolute(MOCK_TOPIC)) in topics and _is_mock(arm, snapshot):
        if error := get_mirrored_mock_error(arm.profile.joints, mock_topic, snapshot.get_joints_by_topic()):
            return CheckResult("joint states", Severity.FIX, error)
        return CheckResult("joint states", Severity.NOTE, f"{text}, from mock hardware, which only echoes commands")
    if commands := list(filter(is_command_topic, topics)):
        return CheckResult("joint states", Severity.NOTE, f"{text}; by its name, {commands[0]} holds commands")
    return CheckResult("joint states", Severity.OK, text)


def _is_mock(arm: Arm, snapshot: DriverSnapshot) -> bool:
    urdf = arm.urdf
    with suppress(Temd3Error):  # the driver's URDF has a row of its own
        urdf = Urdf(snapshot.description or "", "robot_description")
    return uses_mock_hardware(urdf, arm.profile.joints)


def _check_rate(profile: Profile, snapshot: DriverSnapshot, samples: list[JointSample]) -> CheckResult:
    timeout, intervals = profile.limits.state_timeout, {}
    for name in profile.joints:
        # A repeated stamp is a repeated measurement.
        fresh = {row.stamp or row.arrival: row.arrival for row in reversed(samples) if name in row.positions}
        intervals[name] = np.diff([snapshot.start_time, *sorted(fresh.values()), snapshot.end_time])
    slowest = max(intervals, key=lambda name: intervals[name].max())
    rate, longest = (len(intervals[slowest]) - 1) / (snapshot.end_time - snapshot.start_time), intervals[slowest].max()
    text = f"{rate:.0f} Hz, with at most {longest:.3f} s between two"
    if longest > timeout or rate * timeout * _MAX_TIMEOUT_FRACTION < 1:
        advice = f"the node stops after {timeout:g} s without one. Raise the driver's rate"
        return CheckResult("rate", Severity.FIX, f"{slowest} comes at {text}; {advice}")
    return CheckResult("rate", Severity.OK, text)


def _check_clock(profile: Profile, snapshot: DriverSnapshot, samples: list[JointSample]) -> CheckResult:
    stamped = [row for row in samples if row.stamp and profile.joints[0] in row.positions]
    if not stamped:
        return CheckResult("clock", Severity.NOTE, "the joint states have no stamps, so late ones cannot be noticed")
    if snapshot.simulated_clock:
        return CheckResult("clock", Severity.NOTE, "the driver follows /clock, so give the node use_sim_time=true")
    clock = ControllerClock(profile.limits.state_timeout)
    for state in (snapshot.controllers or {}).get(snapshot.absolute(profile.trajectory_topic), ()):
        clock.hear_controller(state.stamp, state.arrival)
    median_sample = sorted(stamped, key=lambda row: row.arrival - row.stamp)[len(stamped) // 2]
    try:
        clock.check_joints(Heard(0.0, median_sample.arrival, median_sample.stamp), median_sample.arrival)
    except GuardError as error:
        return CheckResult("clock", Severity.FIX, str(error))
    return CheckResult(
        "clock",
        Severity.OK,
        f"joint states arrive {median_sample.arrival - median_sample.stamp:+.3f} s from their stamps",
    )


def _check_home_path(envelope: Envelope, latest: dict[str, float]) -> CheckResult:
    arm = envelope.arm
    others = (name for name in arm.urdf.moving if name not in arm.profile.joints)
    arm.place_other_joints({name: latest[name] for name in others if math.isfinite(latest.get(name, math.nan))})
    joints = np.array([latest[name] for name in arm.profile.joints])
    displacement = arm.difference(arm.home, joints)
    if fault := envelope.path_fault(joints, joints + displacement):
        return CheckResult("way home", Severity.FIX, f"{fault}. Jog the arm nearer with its own controls")
    furthest = np.abs(displacement).argmax()
    text = f"clear; {arm.profile.joints[furthest]} turns furthest, by {abs(math.degrees(displacement[furthest])):.0f}°"
    return CheckResult("way home", Severity.OK, text)


def _check_gripper(profile: Profile, snapshot: DriverSnapshot, latest: dict[str, float]) -> CheckResult:
    gripper, subject = profile.gripper, "gripper's driver"
    assert gripper is not None
    name = snapshot.absolute(gripper.topic or gripper.action or "")
    key, available = ("topic", snapshot.command_topics) if gripper.topic else ("action", snapshot.gripper_actions)
    if name not in available:
        others = [other for other in available if other != snapshot.absolute(profile.trajectory_topic)]
        return CheckResult(
            subject,
            Severity.FIX,
            f"nothing serves the {key} {name}. {_suggest_topics(f'gripper.{key}', snapshot, others)}",
        )
    if gripper.action and snapshot.controllers is None:
        return CheckResult(
            subject, Severity.FIX, "its action needs control_msgs: sudo apt install ros-$ROS_DISTRO-control-msgs"
        )
    if (snapshot.controllers or {}).get(name) == [] or not snapshot.active.get(name.rpartition("/")[0], True):
        return CheckResult(subject, Severity.FIX, f"the controller of {name} is not active")
    if (finger := gripper.joints[0]) not in latest:
        if others := [topic for topic, names in snapshot.get_joints_by_topic().items() if finger in names]:
            return CheckResult(subject, Severity.FIX, f"{finger} is on {others[0]}; add that to `joint_state_topics`")
        text = f"no joint state names {finger}. That works only if its driver reports the fingers while they move"
        return CheckResult(subject, Severity.NOTE, f"{name} is served, but {text}")
    return CheckResult(
        subject, Severity.OK, f"{name} is served, and {gripper.joints[0]} is at {latest[gripper.joints[0]]:.3f}"
    )


def _check_wrench(arm: Arm, snapshot: DriverSnapshot) -> CheckResult:
    available = [topic for topic, samples in snapshot.wrenches.items() if samples]
    if (sensor := arm.profile.wrench) is None:
        advice = f". {_suggest_topics('wrench.topic', snapshot, available)}" if available else ""
        return CheckResult("wrench", Severity.NOTE, f"the profile has none, so no guard senses force{advice}")
    if (topic := snapshot.absolute(sensor.topic)) not in available:
        return CheckResult(
            "wrench", Severity.FIX, f"nothing came on {topic}. {_suggest_topics('wrench.topic', snapshot, available)}"
        )
    guard, samples = Force(arm), snapshot.wrenches[topic]
    try:
        for sample in samples:
            guard.hear(*sample)
            guard.measure(sample.arrival, arm.home)
    except GuardError as error:
        return CheckResult("wrench", Severity.FIX, str(error))
    rate, noise = (
        len(samples) / (snapshot.end_time - snapshot.start_time),
        np.std([s.values[:3] for s in samples], axis=0).max(),
    )
    if noise == 0:
        return CheckResult("wrench", Severity.FIX, f"{topic} repeats one value, so it measures nothing")
    text = f"{rate:.0f} Hz from {topic}, with {noise:.2f} N of noise"
    if noise > _MAX_WRENCH_NOISE or rate < _MIN_WRENCH_RATE:
        return CheckResult(
            "wrench", Severity.NOTE, f"{text}; `insert` needs {_MIN_WRENCH_RATE} Hz, and under {_MAX_WRENCH_NOISE} N"
        )
    return CheckResult("wrench", Severity.OK, text)


def _check_frames(profile: Profile, snapshot: DriverSnapshot) -> CheckResult:
    base = profile.base_frame
    if snapshot.has_tf and base in snapshot.frames:
        return CheckResult("frames", Severity.OK, f"tf2 knows {base}")
    reason = f"tf2 does not know {base}" if snapshot.has_tf else "tf2_ros is not installed here"
    return CheckResult("frames", Severity.NOTE, f"{reason}, so goals and poses must be in {base}")


def _check_camera(profile: Profile, snapshot: DriverSnapshot) -> CheckResult:
    ages, timeout = snapshot.camera_ages, profile.limits.object_timeout
    if snapshot.camera_faults and len(snapshot.camera_faults) >= len(ages):  # the first may come before their frames
        return CheckResult(
            "camera", Severity.FIX, f"a pose from {snapshot.camera} is refused: {snapshot.camera_faults[-1]}"
        )
    if not ages:
        return CheckResult("camera", Severity.NOTE, f"no pose came from {snapshot.camera}; only Reach can do without")
    rate, age = len(ages) / (snapshot.end_time - snapshot.start_time), median(ages)
    text = f"{rate:.0f} Hz from {snapshot.camera}, {age:.2f} s old"
    if age + 1 / rate > timeout:
        return CheckResult("camera", Severity.FIX, f"{text}; the node stops when the latest is {timeout:g} s old")
    return CheckResult("camera", Severity.OK, text)


def _suggest_topics(key: str, snapshot: DriverSnapshot, topics: Iterable[str]) -> str:
    names = " or ".join(snapshot.relative(topic) for topic in topics)
    return f"For `{key}`, the driver has {names}" if names else "Is its driver running, with this ROS_DOMAIN_ID?"
