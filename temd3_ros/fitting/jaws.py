"""Measuring a two-fingered gripper from its collision shapes."""

from typing import Any, NamedTuple

import numpy as np
import pinocchio as pin

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.fitting.end_effector import EndEffectorGeometry, FingerPositions
from temd3_ros.scene.joint_limits import position_range, stated_limit
from temd3_ros.scene.profile import Gripper
from temd3_ros.scene.shape import GRASP_DEPTH

TIP_LENGTH = 0.01  # m from the TCP to the fingertips
_PAD_LENGTH = 0.02  # m behind the tip over which the gap is measured
_CLOSED_TOLERANCE = 0.002  # m of interpenetration that still counts as closed
_MAX_PAD_ROTATION = 0.5  # rad; a pad that rotates further approaches a part from above, not from the side
_WIDENING_THRESHOLD = 0.005  # m
_DEFAULT_FORCE = Gripper.model_fields["force"].default
_MIN_GAP = 0.015  # m


class UnsupportedGripperError(Temd3Error):
    """The end effector's moving links are not a usable two-fingered gripper."""


class GripperMeasurement(NamedTuple):
    """Vectors and lengths are in metres, in the tool frame."""

    gripper: dict[str, Any]  # a profile's keys
    opening_axis: Array  # unit vector
    tip: Array  # between the fingertips, at their furthest
    tip_radius: float
    min_gap: float


class Jaws:
    """A two-fingered gripper. `approach_axis` points out of the hand; vectors are in the frame of `shape`."""

    def __init__(self, shape: EndEffectorGeometry, joints: list[str], approach_axis: Array) -> None:
        if len(joints) > 2 or not shape.moving:
            raise UnsupportedGripperError(
                f"{len(joints)} joints move its fingers" if shape.moving else "its fingers have no shapes"
            )
        self._shape, self._joints, self._approach_axis = shape, joints, approach_axis
        ranges = [position_range(shape.urdf, joint, {}) for joint in joints]
        if not np.isfinite(ranges).all():
            raise UnsupportedGripperError(f"{joints[0]} has no range")
        self._low, self._high = ranges[0]
        self._signs = [1, *(self._compute_sign(second, ranges[1]) for second in joints[1:])]
        self._find_sides()

    def gap(self, position: float) -> float:
        """Return the distance (m) between the pads; negative if they interpenetrate."""
        plus, minus = self._compute_pad_points(position, _PAD_LENGTH)
        return float((plus @ self.opening_axis).min() - (minus @ self.opening_axis).max())

    def measure(self) -> GripperMeasurement:
        closed, opened = self._compute_stroke()
        if (gap := self.gap(opened)) < _MIN_GAP:
            raise UnsupportedGripperError(f"its fingers open only {1000 * max(gap, 0):.0f} mm")
        axes = np.array([np.cross(self.opening_axis, self._approach_axis), self.opening_axis, self._approach_axis]).T
        plus, minus = (points @ axes for points in self._compute_pad_points(opened, _PAD_LENGTH))
        tips = [self._compute_tip_distance(position, max) for position in np.linspace(closed, opened, 7)]
        both = np.concatenate([plus, minus])
        middle = [(both[:, 0].min() + both[:, 0].max()) / 2, (plus[:, 1].min() + minus[:, 1].max()) / 2, max(tips)]
        fingers = [points @ axes for points in self._compute_pad_points(opened, GRASP_DEPTH)]
        width = 2 * max(np.abs(points[:, 0] - middle[0]).max() for points in fingers)
        thickness = max(np.abs(points[:, 1] - middle[1]).max() for points in fingers) - gap / 2
        shut = np.concatenate(self._compute_pad_points(closed, TIP_LENGTH)) @ axes
        effort = stated_limit(self._shape.urdf, self._joints[0], "effort", {}) or np.inf
        gripper = {
            "joints": self._joints,
            **({"signs": self._signs} if -1 in self._signs else {}),
            "open": opened,
            "closed": closed,
            "gap": gap,
            "finger_size": [width, thickness],
            "straight_length": self._compute_straight_length(closed, max(tips), float(np.ptp(shut[:, 1]))),
            "tip_retreat": max(tips) - self._compute_tip_distance(opened, min),
            **({"fixed_finger": "y"} if self._fixed else {}),
            "force": round(min(_DEFAULT_FORCE, effort * abs(opened - closed) / gap * 2), 1),
        }
        radius = min(float(np.ptp(shut[:, :2], axis=0).max()) / 2, 0.06)
        return GripperMeasurement(gripper, self.opening_axis, axes @ middle, radius, self.gap(closed))

    def _get_finger_positions(self, position: float) -> FingerPositions:
        return {joint: sign * position for joint, sign in zip(self._joints, self._signs, strict=True)}

    def _compute_lateral_motion(self, link: str, point: Array, start: FingerPositions, end: FingerPositions) -> Array:
        """Return the displacement of a point on `link`, perpendicular to the approach axis."""
        compute_link_pose = self._shape.compute_link_pose
        motion = compute_link_pose(link, end).act(compute_link_pose(link, start).actInv(point)) - point
        return motion - self._approach_axis * (motion @ self._approach_axis)

    def _compute_sign(self, second: str, limits: tuple[float, float]) -> int:
        """Return the sign for which the joint `second` moves its finger opposite to the first."""
        urdf, shape, directions = self._shape.urdf, self._shape, []
        for joint in self._joints:
            own = [solid for solid in shape.moving if solid.link in urdf.beyond(joint)]
            if not own or self._joints[0] in urdf.path(urdf.child(second)):
                raise UnsupportedGripperError(f"{' and '.join(self._joints)} are not two fingers that face each other")
            directions.append(shape.corners(own, {joint: 0.01}).mean(axis=0) - shape.corners(own, {}).mean(axis=0))
        sign = -1 if directions[0] @ directions[1] > 0 else 1
        low, high = sorted(sign * limit for limit in limits)
        self._low, self._high = max(self._low, low), min(self._high, high)
        if not self._low < self._high:
            raise UnsupportedGripperError(f"{' and '.join(self._joints)} share no range of positions")
        return sign

    def _find_sides(self) -> None:
        shape, span = self._shape, self._high - self._low
        start, end = (
            self._get_finger_positions(self._low + 0.3 * span),
            self._get_finger_positions(self._low + 0.4 * span),
        )
        corners = [shape.corners([solid], start) for solid in shape.moving]
        tips = np.array([points[(points @ self._approach_axis).argmax()] for points in corners])
        motions = [
            self._compute_lateral_motion(solid.link, tip, start, end)
            for solid, tip in zip(shape.moving, tips, strict=True)
        ]
        direction = motions[(tips @ self._approach_axis).argmax()]
        if np.linalg.norm(direction) < 1e-4:
            raise UnsupportedGripperError("its fingers do not move across the hand")
        opening_axis = direction / np.linalg.norm(direction)
        sides = [
            [solid for solid, motion in zip(shape.moving, motions, strict=True) if side * motion @ opening_axis > 1e-6]
            for side in (-1, 1)
        ]
        self._fixed = not sides[0]
        sides[0] = sides[0] or [solid for solid in shape.solids if solid not in sides[1]]
        if not sides[0]:
            raise UnsupportedGripperError("it has only one finger")
        self._sides = sides  # the first is on the side of +y, and is the fixed one if either is
        separations = [self._compute_separation(position) @ opening_axis for position in (self._low, self._high)]
        self.opening_axis = opening_axis * np.sign(max(separations, key=abs))
        self._ends = (self._low, self._high) if abs(separations[1]) > abs(separations[0]) else (self._high, self._low)

    def _compute_separation(self, position: float) -> Array:
        plus, minus = self._compute_pad_points(position, _PAD_LENGTH)
        return (plus.min(axis=0) + plus.max(axis=0) - minus.min(axis=0) - minus.max(axis=0)) / 2

    def _compute_stroke(self) -> tuple[float, float]:
        """Return the first joint's closed and open positions."""
        positions = np.linspace(*self._ends, 21)
        gaps = np.array([self.gap(position) for position in positions])
        shut = float(positions[0])
        if gaps[0] < -_CLOSED_TOLERANCE:
            index = int((gaps > 0).argmax())
            shut = float(np.interp(0, gaps[index - 1 : index + 1], positions[index - 1 : index + 1])) if index else shut
        pad = max(
            self._sides[1],
            key=lambda solid: (
                self._shape.corners([solid], self._get_finger_positions(shut)) @ self._approach_axis
            ).max(),
        )
        before, after = (
            self._shape.compute_link_pose(pad.link, self._get_finger_positions(shut + step)).rotation
            for step in (0, 0.01)
        )
        rotation_rate = float(np.linalg.norm(pin.log3(before.T @ after))) / 0.01  # rad per unit of joint position
        max_travel = _MAX_PAD_ROTATION / max(rotation_rate, 1e-9)
        return shut, float(np.clip(positions[-1], shut - max_travel, shut + max_travel))

    def _compute_tip_distance(self, position: float, reduce: Any) -> float:
        return float(
            reduce(
                (self._shape.corners(side, self._get_finger_positions(position)) @ self._approach_axis).max()
                for side in self._sides
            )
        )

    def _compute_pad_points(self, position: float, depth: float) -> list[Array]:
        """Return each finger's surface points within `depth` (m) of its tip."""
        shape, fingers, approach_axis = self._shape, self._get_finger_positions(position), self._approach_axis
        tips = [(shape.corners(side, fingers) @ approach_axis).max() for side in self._sides]
        return [
            shape.compute_section(side, fingers, approach_axis, tip - depth)
            for side, tip in zip(self._sides, tips, strict=True)
        ]

    def _compute_straight_length(self, closed: float, tip: float, thickness: float) -> float:
        for length in np.arange(0.002, 0.05, 0.002):
            points = self._shape.compute_section(
                self._shape.solids, self._get_finger_positions(closed), self._approach_axis, tip - TIP_LENGTH - length
            )
            if np.ptp(points @ self.opening_axis) > thickness + _WIDENING_THRESHOLD:
                return float(length)
        return 0.05
