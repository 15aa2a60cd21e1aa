"""Identifying the arm's joints, the finger joints, the base frame and the tool frame in a URDF."""

import re
from typing import NamedTuple

from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.scene.urdf import Urdf

_MIN_JOINT_COUNT = 5
_FINGER_PATTERN = re.compile("finger|grip|jaw|knuckle|claw|thumb", re.IGNORECASE)
# Vendors' names for a tool frame, in order of preference.
_TOOL_PATTERNS = (
    "tcp$",
    "tool0$",
    "grasp|grip(per)?_frame",
    "(^|_)(ee|eef|end_effector|tool)(_link|_frame)?$",
    "flange",
)


class Chain(NamedTuple):
    """The arm's joints from base to wrist, and the candidates for the rest of its profile."""

    joints: list[str]
    fingers: list[str]  # non-mimic joints distal to the wrist
    frames: list[str]  # candidate TCP links, in order of preference
    bases: list[str]  # candidate base frames, in order of preference


def find_chain(urdf: Urdf, tool: str | None = None) -> Chain:
    if tool is not None and tool not in urdf.links:
        raise unknown("link for --tool", tool, urdf.links)
    free = [name for name in urdf.moving if name not in urdf.mimics()]
    paths = {link: [name for name in urdf.path(link) if name in free] for link in urdf.links}
    chains = {tuple(_trim_to_wrist(urdf, path, paths)) for path in ([paths[tool]] if tool else paths.values())}
    longest = [chain for chain in chains if not any(other[: len(chain)] == chain != other for other in chains)]
    arms = sorted(chain for chain in longest if len(chain) >= _MIN_JOINT_COUNT)
    if not arms:
        what = f"the chain to {tool}" if tool else f"the longest chain in {urdf.source}"
        raise Temd3Error(
            f"{what} has {max(map(len, chains))} joints before any fingers, and an arm needs {_MIN_JOINT_COUNT}"
        )
    if len(arms) > 1:
        choices = " or ".join(f"--tool {_find_tool_frames(urdf, arm[-1])[0]}" for arm in arms)
        raise Temd3Error(f"{urdf.source} has {len(arms)} arms; choose one with {choices}")
    joints = list(arms[0])
    # A lift, or a waist that carries a head too, has a controller of its own.
    while len(joints) > 6 and (urdf.slides(joints[0]) or _is_branching(urdf, joints[0], paths)):
        del joints[0]
    frames, hand = _find_tool_frames(urdf, joints[-1]), urdf.beyond(joints[-1])
    if tool is not None and tool not in frames:
        raise Temd3Error(f"{tool} moves with a finger; give a link of the hand itself, such as --tool {frames[0]}")
    # A motor's horn may be in the URDF too, as a continuous joint that nothing follows.
    fingers = [name for name in free if urdf.parent(name) in hand and urdf.joints[name].get("type") != "continuous"]
    return Chain(joints, fingers, [tool] if tool else frames, _find_base_frames(urdf, arms[0][0]))


def _trim_to_wrist(urdf: Urdf, path: list[str], paths: dict[str, list[str]]) -> list[str]:
    sources = {source for source, _, _ in urdf.mimics().values()}
    for index, joint in enumerate(path):
        named = _FINGER_PATTERN.search(joint) and (index >= _MIN_JOINT_COUNT or index == len(path) - 1)
        if named or (
            index >= _MIN_JOINT_COUNT
            and (joint in sources or urdf.slides(joint) or _is_branching(urdf, path[index - 1], paths))
        ):
            return path[:index]
    return path


def _is_branching(urdf: Urdf, joint: str, paths: dict[str, list[str]]) -> bool:
    """Return whether `joint` has more than one actuated child joint."""
    return len({path[-1] for path in paths.values() if path[-2:-1] == [joint]}) > 1


def _find_tool_frames(urdf: Urdf, wrist: str) -> list[str]:
    moving = set(urdf.moving)
    rigid = [link for link in urdf.beyond(wrist) if [name for name in urdf.path(link) if name in moving][-1] == wrist]

    def get_rank(link: str) -> tuple[int, int]:
        matches = (index for index, name in enumerate(_TOOL_PATTERNS) if re.search(name, link, re.IGNORECASE))
        return next(matches, len(_TOOL_PATTERNS)), len(urdf.path(link))

    return sorted(rigid, key=get_rank)


def _find_base_frames(urdf: Urdf, first: str) -> list[str]:
    links = [urdf.parent(joint) for joint in urdf.path(urdf.child(first))][::-1]
    return sorted(links, key=lambda link: not link.endswith("base_link"))
