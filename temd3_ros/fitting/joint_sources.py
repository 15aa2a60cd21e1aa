"""Telling joint states that are measured from those that only echo commands, on which no guard can trip."""

import re
from collections.abc import Collection, Mapping
from posixpath import basename, dirname

from temd3_ros.scene.urdf import Urdf

MOCK_TOPIC = "joint_states"  # where ros2_control's broadcaster publishes
_MOCK_PLUGINS = ("mock_components/GenericSystem", "fake_components/GenericSystem")
_COMMAND_WORDS = re.compile(r"(^|_)(ctrl|cmd|commands?|commanded|desired|target)(_|$)")


def uses_mock_hardware(urdf: Urdf, joints: Collection[str]) -> bool:
    """Return whether a ros2_control mock, whose state is its command, provides any of `joints`."""
    return any(
        system.findtext("hardware/plugin", "").strip() in _MOCK_PLUGINS
        and any(joint.get("name") in joints for joint in system.iterfind("joint"))
        for system in urdf.root.iterfind("ros2_control")
    )


def is_command_topic(topic: str) -> bool:
    """Judge by name, as for Piper's `joint_ctrl` and Franka's `desired_joint_states`."""
    return _COMMAND_WORDS.search(basename(topic)) is not None


def is_sibling_topic(topic: str, other: str) -> bool:
    """Another namespace may hold another arm, or a simulation, whose joints have the same names."""
    return topic != other and dirname(topic) == dirname(other)


def get_mirrored_mock_error(
    joints: Collection[str], mock_topic: str, joints_by_topic: Mapping[str, Collection[str]]
) -> str | None:
    """For a profile that reads mock hardware on `mock_topic`: return an error if a real arm follows that mock.

    piper_ros works so. It shows in a second topic that reports the same `joints`; a plain dry run has none.
    """
    topics = [
        topic
        for topic, names in joints_by_topic.items()
        if is_sibling_topic(topic, mock_topic) and not is_command_topic(topic) and set(joints) <= set(names)
    ]
    if not topics:
        return None
    measured = min(topics, key=lambda topic: ("feedback" not in topic, topic))
    return (
        f"{mock_topic} comes from ros2_control's mock hardware, so it holds commands, and no guard could see the arm "
        f"deviate. In `joint_state_topics`, replace it with {measured}"
    )
