"""Formatting a generated profile as YAML, in declaration order and with comments."""

from typing import Any

import yaml

from temd3_ros.fitting.draft import ProfileDraft
from temd3_ros.scene.profile import Gripper, Profile

_COMMENTS = {
    "base_frame": "of the table, the workspace and goals",
    "home": "the tool points down, above the table's middle",
    "tool_offset": "to the tool point, along the axis",
    "tool_shift": "and off it",
    "tip_length": "from there to the tip; check it with a ruler",
    "gap": "between the open fingers",
    "finger_size": "a fingertip's width and thickness",
    "tip_retreat": "the open fingers are this much shorter",
    "fixed_finger": "this one does not move",
    "force": "newtons at each fingertip",
    "table": "the middle of its top",
    "workspace": "where the upright tool reaches",
    "limits": "higher than usual, as the arm is short",
}
_COMMENT_COLUMN = 48


def profile_text(draft: ProfileDraft) -> str:
    lines = ["# Written by `temd3 arm`, in metres and radians. `temd3 settings` explains every key."]
    lines += [f"# {remark}" for remark in draft.remarks]
    for key in (key for key in Profile.model_fields if key in draft.values):
        if key == "gripper":
            gripper = draft.values[key]
            lines += [
                "gripper:",
                *(_format_line(name, gripper[name], "  ") for name in Gripper.model_fields if name in gripper),
            ]
        else:
            lines.append(_format_line(key, draft.values[key]))
    return "\n".join(lines) + "\n"


def _format_line(key: str, value: Any, indent: str = "") -> str:
    flow = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10**6, allow_unicode=True)
    line = f"{indent}{key}: {flow.strip()[1:-1]}"
    return f"{line:<{_COMMENT_COLUMN}}  # {_COMMENTS[key]}" if key in _COMMENTS else line
