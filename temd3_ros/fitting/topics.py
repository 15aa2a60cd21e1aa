"""A generated profile's topics: those of a running driver, or else the vendor's defaults."""

import re
from typing import Any

from temd3_ros.fitting.draft import ProfileDraft
from temd3_ros.fitting.joint_sources import MOCK_TOPIC, get_mirrored_mock_error, is_command_topic, uses_mock_hardware
from temd3_ros.fitting.snapshot import DriverSnapshot
from temd3_ros.scene.urdf import Urdf

# By a joint's name, from the drivers' sources.
_CONTROLLERS = {
    r"(.*)shoulder_pan_joint": "scaled_joint_trajectory_controller",
    r"(fr3|fer|panda)_joint1": r"\1_arm_controller",
    r"joint_a1": "iiwa_arm_controller",
}
_GRIPPERS = {
    r".*robotiq_85_left_knuckle_joint": "robotiq_gripper_controller/gripper_cmd",
    r"(fr3|fer)_finger_joint1": "franka_gripper/gripper_action",
    r"panda_finger_joint1": "panda_gripper/gripper_action",
    r"drive_joint": "xarm_gripper/gripper_action",
}
# Where `joint_states` is merged from these, and repeats old values under fresh stamps.
_STATES = {r"(fr3|fer)_joint1": "franka/joint_states franka_gripper/joint_states"}


def add_topics(draft: ProfileDraft, urdf: Urdf, snapshot: DriverSnapshot | None) -> None:
    values, gripper = draft.values, draft.values.get("gripper")
    joints, fingers = values["joints"], gripper["joints"] if gripper else []
    is_mock = uses_mock_hardware(urdf, joints)
    discovered = {} if snapshot is None else _find_driver_topics(snapshot, joints, fingers, is_mock)
    defaults: dict[str, Any] = {
        "trajectory_topic": _get_vendor_default(_CONTROLLERS, joints[0], "joint_trajectory_controller")
        + "/joint_trajectory",
        "joint_state_topics": _get_vendor_default(_STATES, joints[0], "joint_states").split(),
    }
    if urdf.root.get("name") == "piper":  # its joints' names are generic
        defaults["trajectory_topic"] = "arm_controller/joint_trajectory"
        defaults["joint_state_topics"] = ["joint_states_feedback"]
    if len(fingers) > 1:  # an action moves one joint
        defaults["gripper"] = {"topic": "gripper_controller/joint_trajectory"}
    elif fingers:
        defaults["gripper"] = {"action": _get_vendor_default(_GRIPPERS, fingers[0], "gripper_controller/gripper_cmd")}
    for key, value in (defaults | discovered).items():
        values[key] = values[key] | value if key == "gripper" else value
    if MOCK_TOPIC in values["joint_state_topics"] and is_mock:
        draft.remarks.append(
            f"The URDF names mock hardware, so `{MOCK_TOPIC}` holds commands. A real arm needs its measurements there."
        )
    if guessed := [key for key in defaults if key not in discovered]:
        names = ", ".join("the gripper's route" if key == "gripper" else f"`{key}`" for key in guessed)
        draft.remarks.append(f"Guessed: {names}. With the driver running, `temd3 check --live` says what it has.")


def _get_vendor_default(table: dict[str, str], joint: str, fallback: str) -> str:
    return next((match.expand(name) for key, name in table.items() if (match := re.fullmatch(key, joint))), fallback)


def _find_driver_topics(
    snapshot: DriverSnapshot, joints: list[str], fingers: list[str], is_mock: bool
) -> dict[str, Any]:
    discovered: dict[str, Any] = {}
    active = {
        frozenset(samples[-1].joints): topic for topic, samples in (snapshot.controllers or {}).items() if samples
    }
    only = snapshot.command_topics[0] if len(snapshot.command_topics) == 1 else None
    if topic := active.get(frozenset(joints), only):
        discovered["trajectory_topic"] = snapshot.relative(topic)
    if topic := active.get(frozenset(fingers)):
        discovered["gripper"] = {"topic": snapshot.relative(topic)}
    elif fingers and len(snapshot.gripper_actions) == 1:
        discovered["gripper"] = {"action": snapshot.relative(snapshot.gripper_actions[0])}
    sources = [_select_state_topic(snapshot, joint) for joint in (*joints, *fingers[:1])]
    mock_topic = snapshot.absolute(MOCK_TOPIC)
    if is_mock and get_mirrored_mock_error(joints, mock_topic, snapshot.get_joints_by_topic()):
        sources = [topic for topic in sources if topic != mock_topic]  # even if nothing else reports the fingers
    if topics := [snapshot.relative(topic) for topic in dict.fromkeys(sources) if topic]:
        discovered["joint_state_topics"] = topics
    return discovered


def _select_state_topic(snapshot: DriverSnapshot, joint: str) -> str | None:
    """Prefer a driver's own measurements to `joint_states`, which may be merged from them or come from a mock."""
    topics = [
        topic
        for topic, names in snapshot.get_joints_by_topic().items()
        if joint in names and not is_command_topic(topic)
    ]
    merged = snapshot.absolute("joint_states")
    return max(
        topics,
        key=lambda topic: (topic != merged, "feedback" in topic, len(snapshot.joint_states[topic])),
        default=None,
    )
