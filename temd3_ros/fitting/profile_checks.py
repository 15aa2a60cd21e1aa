"""Checks of a profile against its URDF, without a driver."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from temd3_ros.control.gripper import Fingers
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.errors import Temd3Error
from temd3_ros.fitting.end_effector import EndEffectorGeometry
from temd3_ros.fitting.jaws import Jaws, UnsupportedGripperError
from temd3_ros.fitting.result import CheckResult, Severity
from temd3_ros.fitting.workspace import create_grid, get_reach_error
from temd3_ros.scene.profile import HEIGHT_ERROR

_GAP_TOLERANCE = 0.005  # m


def check_profile(envelope: Envelope) -> Iterator[CheckResult]:
    arm, profile = envelope.arm, envelope.arm.profile
    slowest = arm.top_speed.argmin()
    speed = f"the slowest, {profile.joints[slowest]}, may do {arm.top_speed[slowest]:.2f} rad/s"
    yield CheckResult(
        "joints", Severity.OK, f"{len(profile.joints)} from {profile.base_frame} to {profile.tool_frame}; {speed}"
    )
    height = arm.tool(arm.home)[2] - profile.tip_length - profile.table.centre[2]
    yield CheckResult("home", Severity.OK, f"the tool points down, its tip {height:.3f} m above the table")
    yield _check_workspace(envelope)
    if envelope.unchecked:
        severity = Severity.NOTE if profile.allow_unchecked_collisions else Severity.FIX
        yield CheckResult(
            "collisions", severity, f"not checked: {envelope.unchecked}. Install the arm's description here"
        )
        return
    yield CheckResult(
        "collisions", Severity.OK, f"checked against itself, the table and {len(profile.obstacles)} obstacles"
    )
    shape = EndEffectorGeometry(arm.urdf, arm.model, profile.joints[-1], profile.tool_frame)
    yield _check_tip(envelope, shape)
    yield _check_gripper(envelope, shape)


def _check_workspace(envelope: Envelope) -> CheckResult:
    points = create_grid(*envelope.box, (5, 5, 3))
    error_counts = Counter(get_reach_error(envelope, point) for point in points)
    reached = error_counts.pop(None, 0)
    text = f"the upright tool reaches {reached} of {len(points)} points across it"
    if not error_counts:
        return CheckResult("workspace", Severity.OK, text)
    severity = Severity.FIX if reached < len(points) / 4 else Severity.NOTE
    return CheckResult("workspace", severity, f"{text}; most others are stopped by {error_counts.most_common(1)[0][0]}")


def _check_tip(envelope: Envelope, shape: EndEffectorGeometry) -> CheckResult:
    """Compare `tip_length`, which alone keeps the hand off the table, with the collision geometry."""
    profile, gripper = envelope.arm.profile, envelope.arm.profile.gripper
    stroke = np.linspace(gripper.closed, gripper.open, 5) if gripper else [0.0]
    signs = gripper.signed if gripper else {}
    corners = [shape.corners(shape.solids, {name: sign * at for name, sign in signs.items()}) for at in stroke]
    length = float(((np.concatenate(corners) - profile.tool_point) @ profile.tool_direction).max(initial=0.0))
    if length > profile.tip_length + profile.limits.table_clearance:
        return CheckResult(
            "tip", Severity.FIX, f"the hand's shapes would hit the table; set `tip_length: {length:.4f}`"
        )
    severity = Severity.OK if length > profile.tip_length - HEIGHT_ERROR else Severity.NOTE
    return CheckResult(
        "tip", severity, f"`tip_length` is {profile.tip_length:g} m, and the shapes reach {length:.4f} m"
    )


def _check_gripper(envelope: Envelope, shape: EndEffectorGeometry) -> CheckResult:
    arm, gripper = envelope.arm, envelope.arm.profile.gripper
    if gripper is None:
        return CheckResult("gripper", Severity.NOTE, "none, so it can reach and push, but not place")
    if not (gripper.topic or gripper.action):
        return CheckResult("gripper", Severity.FIX, "give it a `topic` or an `action`")
    try:
        Fingers(arm)
        jaws = Jaws(
            shape, [name for name in gripper.joints if name not in arm.urdf.mimics()], arm.profile.tool_direction
        )
    except UnsupportedGripperError as error:
        return CheckResult("gripper", Severity.NOTE, f"not measured, as {error}")
    except Temd3Error as error:
        return CheckResult("gripper", Severity.FIX, str(error))
    opened, closed = jaws.gap(gripper.open), jaws.gap(gripper.closed)
    text = f"its shapes are {1000 * opened:.0f} mm apart at `open`, and {1000 * max(closed, 0):.0f} mm at `closed`"
    if opened < closed:
        return CheckResult("gripper", Severity.FIX, f"{text}; swap the two")
    if abs(opened - gripper.gap) > _GAP_TOLERANCE:
        return CheckResult("gripper", Severity.FIX, f"{text}, but `gap` is {gripper.gap:g} m")
    if abs(jaws.opening_axis @ arm.rotation[1]) < 0.97:
        return CheckResult("gripper", Severity.FIX, "at `home` the fingers should open along the base frame's y axis")
    return CheckResult("gripper", Severity.OK, text)
