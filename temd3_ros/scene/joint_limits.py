"""A joint's limits: the tightest of the URDF's own, its soft ones, ros2_control's and the profile's."""

import math
from typing import Literal

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import CYCLE
from temd3_ros.scene.profile import JointLimit, Profile
from temd3_ros.scene.urdf import Urdf

LimitOverrides = dict[str, JointLimit]  # a profile's `joint_limits`
LimitKind = Literal["velocity", "effort", "acceleration", "deceleration", "jerk"]


def position_range(urdf: Urdf, joint: str, overrides: LimitOverrides) -> tuple[float, float]:
    """Return the lower and upper limit (rad or m); infinite for an unlimited continuous joint."""
    element, override = urdf.joints[joint], overrides.get(joint, JointLimit())
    ranges = [_read_ros2_control_bounds(urdf, joint, "position")]
    if element.get("type") != "continuous":
        hard, soft = ({} if (e := element.find(tag)) is None else e.attrib for tag in ("limit", "safety_controller"))
        low, high = float(hard.get("lower", 0)), float(hard.get("upper", 0))
        if not low < high and (override.lower is None or override.upper is None):
            raise _create_missing_limit_error(urdf, joint, "range", "lower: …, upper: …")
        ranges += [
            (low, high),
            (float(soft.get("soft_lower_limit", "-inf")), float(soft.get("soft_upper_limit", "inf"))),
        ]
    ranges = [(low, high) for low, high in ranges if low < high]  # exporters write zeros for "none"
    low = max([-math.inf if override.lower is None else override.lower, *(low for low, _ in ranges)])
    high = min([math.inf if override.upper is None else override.upper, *(high for _, high in ranges)])
    if not low < high:
        raise Temd3Error(f"the limits of {joint} give an empty range: from {low:g} up to {high:g}")
    return low, high


def apply_acceleration_limits(profile: Profile, urdf: Urdf) -> Profile:
    """Return `profile` with `limits.acceleration` lowered to satisfy the URDF's acceleration and jerk limits.

    The commanded acceleration is linear over each control cycle, and at worst goes from -a to +a in one. So the
    jerk never exceeds 2a / CYCLE.
    """
    scales: dict[LimitKind, float] = {"acceleration": 1.0, "deceleration": 1.0, "jerk": CYCLE / 2}
    bounds = [
        scale * limit
        for joint in profile.joints
        for kind, scale in scales.items()
        if (limit := stated_limit(urdf, joint, kind, {})) is not None
    ]
    acceleration = min(bounds, default=math.inf)
    if acceleration >= profile.limits.acceleration:
        return profile
    return profile.model_copy(update={"limits": profile.limits.model_copy(update={"acceleration": acceleration})})


def stated_limit(urdf: Urdf, joint: str, kind: LimitKind, overrides: LimitOverrides) -> float | None:
    element = urdf.joints[joint].find("limit")
    values = (
        0.0 if element is None else float(element.get(kind, 0)),
        _read_ros2_control_bounds(urdf, joint, kind)[1],
        getattr(overrides.get(joint), kind, None) or 0.0,
    )
    return min((value for value in values if 0 < value < math.inf), default=None)


def required_limit(urdf: Urdf, joint: str, kind: LimitKind, overrides: LimitOverrides) -> float:
    if (value := stated_limit(urdf, joint, kind, overrides)) is None:
        raise _create_missing_limit_error(urdf, joint, f"{kind} limit", f"{kind}: …")
    return value


def _read_ros2_control_bounds(urdf: Urdf, joint: str, interface: str) -> tuple[float, float]:
    bounds = {"min": -math.inf, "max": math.inf}
    for element in urdf.root.iterfind("ros2_control/joint"):
        if element.get("name") != joint:
            continue
        for parameter in element.iterfind(f"command_interface[@name='{interface}']/param"):
            if (name := parameter.get("name", "")) in bounds:
                try:
                    bounds[name] = float(parameter.text or "")
                except ValueError:
                    continue  # as ros2_control does; vendors ship such as "{-2*pi}"
    return bounds["min"], bounds["max"]


def _create_missing_limit_error(urdf: Urdf, joint: str, what: str, keys: str) -> Temd3Error:
    return Temd3Error(
        f"{urdf.source} gives {joint} no {what}, and it cannot be driven safely without. Add to the profile: "
        f"joint_limits: {{{joint}: {{{keys}}}}}"
    )
