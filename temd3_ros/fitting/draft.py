"""Generating a profile's values from a URDF and a table's position."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pinocchio as pin

from temd3_ros.control.arm import Arm, base_placement, build_model
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.validation import validate
from temd3_ros.fitting.chain import Chain, find_chain
from temd3_ros.fitting.posture import Posture, find_postures, solve_upright_ik
from temd3_ros.fitting.tool import Tool, describe_tool
from temd3_ros.fitting.workspace import create_grid, get_reach_error, grow_workspace
from temd3_ros.scene.joint_limits import position_range, stated_limit
from temd3_ros.scene.profile import Limits, Profile, Table
from temd3_ros.scene.solids import absent_mesh
from temd3_ros.scene.urdf import Urdf

_HOVER_HEIGHT = 0.06  # m above the table, like the next two
_HOME_HEIGHT = 0.15
_WORKSPACE_HEIGHT = 0.4
_IK_SEED_COUNT = 24
_CANDIDATE_COUNT = 4  # postures
_MAX_EXTRA_MISSES = 3  # of 50 grid points, that a lower-cost posture may miss beyond the best posture
_REFERENCE_SPAN = 0.8  # m from shoulder to wrist, for which the default singularity limits are right
_FALLBACK_VELOCITY = {False: 1.0, True: 0.05}  # rad/s for a revolute joint, and m/s for a prismatic one
_MIN_WORKSPACE_SIZE = 0.08  # m across a workspace


@dataclass
class ProfileDraft:
    """A generated profile's YAML values."""

    values: dict[str, Any]
    remarks: list[str] = field(default_factory=list)  # guesses that the user must verify


def generate_profile(
    urdf: Urdf, table: dict[str, Any], tool_link: str | None = None, base_link: str | None = None
) -> ProfileDraft:
    top = validate(Table, table, "--table")
    if absent := absent_mesh(urdf):
        raise Temd3Error(f"the arm cannot be measured: {absent}. Install its package, and source that workspace")
    model, chain = build_model(urdf), find_chain(urdf, tool_link)
    tool = describe_tool(urdf, model, chain)
    draft = ProfileDraft(
        {"base_frame": _select_base_frame(urdf, model, chain, base_link), "joints": chain.joints} | tool.values
    )
    draft.remarks += [tool.remark] if tool.remark else []
    _add_missing_velocity_limits(draft, urdf, [*chain.joints, *tool.values.get("gripper", {}).get("joints", ())])
    _scale_singularity_limits(draft, model, chain)
    centre, reach = np.array(top.centre), np.array([*top.size, 0]) / 2
    draft.values |= {
        "home": [_compute_midpoint(*position_range(urdf, joint, {})) for joint in chain.joints],
        "table": {"centre": top.centre, "size": top.size},
        "workspace": {"low": centre - reach, "high": centre + reach + [0, 0, _WORKSPACE_HEIGHT]},
    }
    envelope = _select_posture(draft, urdf, tool)
    low, high = grow_workspace(envelope)
    if (high - low)[:2].min() < _MIN_WORKSPACE_SIZE:
        raise _create_reach_error(draft, urdf, tool, "there is hardly any room around it")
    height = min(centre[2] + _HOME_HEIGHT, high[2] - 0.005)
    home = solve_upright_ik(envelope.arm, np.append(centre[:2], height), envelope.arm.home)
    draft.values |= {"home": envelope.arm.home if home is None else home, "workspace": {"low": low, "high": high}}
    draft.values = _convert_to_yaml_types(draft.values)
    Envelope(Arm(validate(Profile, draft.values), urdf))
    return draft


def _select_base_frame(urdf: Urdf, model: pin.Model, chain: Chain, given: str | None) -> str:
    if given is not None:
        if given not in urdf.links:
            raise unknown("link for --base", given, urdf.links)
        return given
    for link in chain.bases:
        try:
            base_placement(model, urdf, link)
        except Temd3Error:
            continue  # its z axis is not up
        return link
    return urdf.root_link


def _add_missing_velocity_limits(draft: ProfileDraft, urdf: Urdf, joints: list[str]) -> None:
    stated = {joint: stated_limit(urdf, joint, "velocity", {}) for joint in joints}
    for joint in (joint for joint, speed in stated.items() if speed is None):
        same_type = [speed for other, speed in stated.items() if speed and urdf.slides(other) == urdf.slides(joint)]
        draft.values.setdefault("joint_limits", {})[joint] = {
            "velocity": min([_FALLBACK_VELOCITY[urdf.slides(joint)], *same_type])
        }
    if supplied := draft.values.get("joint_limits"):
        draft.remarks.append(
            f"The URDF gives {', '.join(supplied)} no speed limit. `joint_limits` has a guess; check the data sheet."
        )


def _scale_singularity_limits(draft: ProfileDraft, model: pin.Model, chain: Chain) -> None:
    """A condition number mixes metres and radians, so a short arm's is higher at the same posture."""
    span = sum(np.linalg.norm(model.jointPlacements[model.getJointId(name)].translation) for name in chain.joints[2:])
    if (scale := _REFERENCE_SPAN / max(float(span), _REFERENCE_SPAN / 4)) > 1.1:
        defaults = Limits()
        slow, stop = round(scale * defaults.singularity_slow), round(scale * defaults.singularity_stop)
        draft.values["limits"] = {"singularity_slow": slow, "singularity_stop": stop}


def _select_posture(draft: ProfileDraft, urdf: Urdf, tool: Tool) -> Envelope:
    """Among the lowest-cost postures, select one from which most of the table is reachable."""
    profile = validate(Profile, _convert_to_yaml_types(draft.values))
    point = np.add(profile.table.centre, [0, 0, _HOVER_HEIGHT])
    usable, errors = _filter_valid_postures(
        profile, urdf, find_postures(profile, urdf, tool.rotations, point, _IK_SEED_COUNT), _CANDIDATE_COUNT
    )
    if not usable:
        raise _create_reach_error(draft, urdf, tool, errors[0] if errors else "no joint positions do that")
    points = create_grid(
        np.array(profile.workspace.low), np.add(profile.workspace.high, [0, 0, -_WORKSPACE_HEIGHT / 2]), (5, 5, 2)
    )
    misses = [sum(get_reach_error(envelope, position) is not None for position in points) for _, envelope in usable]
    posture, envelope = next(
        pair for pair, missed in zip(usable, misses, strict=True) if missed <= min(misses) + _MAX_EXTRA_MISSES
    )
    if posture.is_flipped and "fixed_finger" in draft.values.get("gripper", ()):
        draft.values["gripper"]["fixed_finger"] = "-y"
    return envelope


def _filter_valid_postures(
    profile: Profile, urdf: Urdf, postures: Sequence[Posture], max_count: int
) -> tuple[list[tuple[Posture, Envelope]], list[str]]:
    usable, errors = [], []
    for posture in postures:
        try:
            home = {"home": tuple(posture.joints.tolist())}
            usable.append((posture, Envelope(Arm(profile.model_copy(update=home), urdf))))
        except Temd3Error as error:
            errors.append(str(error).removeprefix("the profile's `home` is no place to start from: "))
        if len(usable) == max_count:
            break
    return usable, errors


def _create_reach_error(draft: ProfileDraft, urdf: Urdf, tool: Tool, cause: str) -> Temd3Error:
    profile = validate(Profile, _convert_to_yaml_types(draft.values))
    x, y, z = profile.table.centre
    direction = np.array([x, y]) / math.hypot(x, y) if x or y else np.array([1.0, 0.0])
    positions = [np.append(direction * distance, z + _HOVER_HEIGHT) for distance in np.arange(0.1, 1.3, 0.1)]
    reachable = [
        position
        for position in positions
        if find_postures(profile, urdf, tool.rotations, position, _IK_SEED_COUNT // 4)
    ]
    advice = "Nor can it anywhere else at that height"
    if reachable:
        advice = "The middle of its reach is near --table {:.2f} {:.2f} {:g}".format(
            *np.mean(reachable, axis=0)[:2] + 0.0, z
        )
    return Temd3Error(
        f"the tool cannot work pointing down above the table's middle, {[x, y, z]} in {profile.base_frame}: "
        f"{cause.rstrip('.')}. {advice}"
    )


def _compute_midpoint(low: float, high: float) -> float:
    return (low + high) / 2 if math.isfinite(low + high) else 0.0


def _convert_to_yaml_types(value: Any) -> Any:
    """Convert to built-in types, with floats rounded to 4 decimals."""
    if isinstance(value, dict):
        return {key: _convert_to_yaml_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_convert_to_yaml_types(item) for item in value]
    return round(float(value), 4) + 0.0 if isinstance(value, float) else value
