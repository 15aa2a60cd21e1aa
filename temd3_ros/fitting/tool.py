"""Deriving the tool frame, its approach axis, the TCP and the gripper from the end effector's geometry."""

from typing import Any, NamedTuple

import numpy as np
import pinocchio as pin

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.fitting.chain import Chain
from temd3_ros.fitting.end_effector import EndEffectorGeometry
from temd3_ros.fitting.jaws import TIP_LENGTH, Jaws, UnsupportedGripperError
from temd3_ros.scene.agreement import check_mimics
from temd3_ros.scene.joint_limits import position_range
from temd3_ros.scene.profile import FLANGE_RADIUS
from temd3_ros.scene.shape import GRASP_DEPTH
from temd3_ros.scene.urdf import Urdf

_MIN_AXIS_COSINE = 0.999  # cosine
_LATERAL_MOUNT_COSINE = 0.6  # cosine between the wrist's axis and the fingers, below which they are mounted across it
_GAP_TOLERANCE = 0.005  # m
_OFFSET_TOLERANCE = 0.001  # m


class Tool(NamedTuple):
    """The end effector's part of a generated profile."""

    values: dict[str, Any]  # a profile's keys
    rotations: list[Array]  # equivalent rotations of the tool frame at home
    remark: str | None = None


def describe_tool(urdf: Urdf, model: pin.Model, chain: Chain) -> Tool:
    check_mimics(urdf, chain.joints[-1])
    shape, approach_axis = _find_frame_and_axis(urdf, model, chain)
    index = int(np.abs(approach_axis).argmax())
    values: dict[str, Any] = {
        "tool_frame": shape.frame,
        "tool_axis": "-" * int(approach_axis[index] < 0) + "xyz"[index],
    }
    remark = None
    if chain.fingers:
        try:
            gripper, opening_axis, tip, radius, min_gap = Jaws(shape, chain.fingers, approach_axis).measure()
        except UnsupportedGripperError as error:
            remark = f"The gripper is left out, as {error}. The tool is a bare one of its length."
        else:
            _check_fingers_protrude(shape, approach_axis, float(tip @ approach_axis))
            values |= _describe_tcp(tip - TIP_LENGTH * approach_axis, approach_axis) | {
                "tip_length": TIP_LENGTH,
                "tip_radius": radius,
            }
            if min_gap > _GAP_TOLERANCE:
                remark = f"The closed fingers are {1000 * min_gap:.0f} mm apart, and can hold nothing narrower."
            return Tool(
                values | {"gripper": gripper},
                [_compute_upright_rotation(approach_axis, side * opening_axis) for side in (1, -1)],
                remark,
            )
    tip, radius = _measure_bare_tip(shape, approach_axis, chain.fingers)
    opening_axis = np.roll(np.abs(approach_axis), 1)
    directions = [
        side * direction for direction in (opening_axis, np.cross(approach_axis, opening_axis)) for side in (1, -1)
    ]
    return Tool(
        values | _describe_tcp(tip, approach_axis) | {"tip_radius": radius},
        [_compute_upright_rotation(approach_axis, direction) for direction in directions],
        remark,
    )


def _check_fingers_protrude(shape: EndEffectorGeometry, approach_axis: Array, tip: float) -> None:
    for solid in shape.solids:
        if (
            solid not in shape.moving
            and (beyond := (shape.corners([solid], {}) @ approach_axis).max() - tip) > _GAP_TOLERANCE
        ):
            raise Temd3Error(
                f"a collision shape of {solid.link} reaches {1000 * beyond:.0f} mm beyond the fingertips, so they "
                "could not come near the table. Give a description without it"
            )


def _find_frame_and_axis(urdf: Urdf, model: pin.Model, chain: Chain) -> tuple[EndEffectorGeometry, Array]:
    for frame in chain.frames:
        shape = EndEffectorGeometry(urdf, model, chain.joints[-1], frame)
        outwards = _compute_approach_axis(shape, chain)
        if np.abs(outwards).max() > _MIN_AXIS_COSINE:
            return shape, np.rint(outwards) + 0.0
    raise Temd3Error(
        f"the tool points along no axis of {' or '.join(chain.frames[:3])}. Add a link whose z points out of it, and "
        "name that with --tool"
    )


def _compute_approach_axis(shape: EndEffectorGeometry, chain: Chain) -> Array:
    """Return the last joint's axis, pointing outwards, unless the fingers are mounted across it."""
    axis, urdf = shape.axis(shape.wrist), shape.urdf
    wrist, elbow = (
        shape.compute_link_pose(urdf.child(joint), {}).translation for joint in (shape.wrist, chain.joints[-2])
    )
    corners = shape.corners(shape.moving or shape.solids, {})
    # For the sign, in order: the hand's centre, the tool frame's origin, the last link's direction.
    hints = [(corners.min(axis=0) + corners.max(axis=0)) / 2 - wrist] if len(corners) else []
    if shape.moving and abs(hints[0] @ axis) < _LATERAL_MOUNT_COSINE * np.linalg.norm(hints[0]):
        furthest = np.abs(hints[0]).argmax()
        return np.eye(3)[furthest] * np.sign(hints[0][furthest])
    hints = [*hints[: bool(shape.moving)], -wrist, wrist - elbow, *hints, axis]
    return axis * next(np.sign(hint @ axis) for hint in hints if abs(hint @ axis) > _OFFSET_TOLERANCE)


def _measure_bare_tip(shape: EndEffectorGeometry, approach_axis: Array, fingers: list[str]) -> tuple[Array, float]:
    """Return the tip and its radius. The tip is the frame's origin, unless geometry protrudes beyond that."""
    if not shape.solids:
        return np.zeros(3), FLANGE_RADIUS
    strokes = {name: np.linspace(*position_range(shape.urdf, name, {}), 9) for name in fingers}
    poses = [{name: float(stroke[index]) for name, stroke in strokes.items()} for index in range(9)]
    longest = max(poses, key=lambda pose: (shape.corners(shape.solids, pose) @ approach_axis).max())
    length = float((shape.corners(shape.solids, longest) @ approach_axis).max())
    points = shape.compute_section(shape.solids, longest, approach_axis, length - GRASP_DEPTH)
    radius = float(np.linalg.norm(points - np.outer(points @ approach_axis, approach_axis), axis=1).max())
    return approach_axis * max(length, 0.0), min(radius, 0.06)


def _describe_tcp(point: Array, approach_axis: Array) -> dict[str, Any]:
    shift = point - approach_axis * (point @ approach_axis)
    return {"tool_offset": float(point @ approach_axis)} | (
        {"tool_shift": shift} if np.abs(shift).max() > _OFFSET_TOLERANCE else {}
    )


def _compute_upright_rotation(approach_axis: Array, opening_axis: Array) -> Array:
    """Return the rotation that takes `approach_axis` to -z, and `opening_axis` to y."""
    return np.array([np.cross(approach_axis, opening_axis), opening_axis, -approach_axis])
