"""What the tool holds or may hold, as a box for the collision and table checks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from temd3_ros.control.gripper import is_ajar
from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import Pose
from temd3_ros.tasks.skills.insert import Insert

WIDTH_TOLERANCE = 0.006  # m between the finger gap and the width of an object that the fingers grip
_UNKNOWN_RADIUS = 0.06  # m from the TCP, assumed for an object that matches no loaded skill
_UNKNOWN_LENGTH = 0.08  # m below the fingertips, likewise


@dataclass(frozen=True)
class Payload:
    """A bounding box in the upright tool's frame: origin at the TCP, z up, lengths in metres."""

    pose: Pose  # of its centre
    size: Array  # (3,)
    includes_peg: bool = False

    @property
    def depth(self) -> float:
        """Distance from the TCP down to the bottom face."""
        return float(self.size[2] / 2 - self.pose.position[2])


def bound_grasped_part(part: Part, grasp: Pose) -> Payload:
    """Return the bounding box of `part` at the pose `grasp` in the tool's frame."""
    scale = np.add(1, part.spread[:2])
    low = np.min(part.shape.outline, axis=0) * scale
    high = np.max(part.shape.outline, axis=0) * scale
    return Payload(grasp * Pose.upright(np.append(low + high, 0) / 2), np.append(high - low, part.height))


def matches_gap(part: Part, gap: float) -> bool:
    """Return whether fingers that are `gap` metres apart can be gripping `part`."""
    return abs(gap - part.shape.width) <= WIDTH_TOLERANCE + part.shape.width * part.spread[1]


class PayloadEstimator:
    """Bounds an object that this node did not grasp, from the finger gap and the objects of the loaded skills."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._candidates: list[tuple[Part, Payload]] = []
        self._unknown = _make_box(_UNKNOWN_RADIUS, _UNKNOWN_RADIUS, profile.tip_length + _UNKNOWN_LENGTH)
        self._cache: dict[tuple[int, ...] | None, Payload] = {}

    def add_part(self, part: Part) -> None:
        """Register a loose part, which the fingers may grip at any point of its outline."""
        if self._profile.gripper is not None:
            depth = self._profile.tip_length + part.largest[2]
            self._add_candidate(part, _make_box(2 * part.radius, 2 * part.radius, depth))

    def add_peg(self, skill: Insert) -> None:
        half_x, half_y = skill.half_size
        self._add_candidate(skill.peg, _make_box(half_x, half_y, skill.reach + skill.max_slip, includes_peg=True))

    def estimate(self, finger_position: float | None) -> Payload | None:
        """`finger_position` is that of the gripper's first joint, or None if it has not been reported.

        Nothing measures what is fixed to a bare tool, so it always carries the loaded pegs.
        """
        gripper = self._profile.gripper
        matches: tuple[int, ...] = tuple(range(len(self._candidates)))
        if gripper is None:
            return self._merge(matches) if matches else None
        if finger_position is None:
            return self._merge(None)
        opening = gripper.compute_opening(finger_position)
        if not is_ajar(opening):
            return None
        matches = tuple(index for index in matches if matches_gap(self._candidates[index][0], opening * gripper.gap))
        return self._merge(matches or None)

    def _add_candidate(self, part: Part, payload: Payload) -> None:
        self._candidates.append((part, payload))
        self._cache.clear()

    def _merge(self, indices: tuple[int, ...] | None) -> Payload:
        """Bound the candidates at `indices`; with None, all of them and an unknown object."""
        if indices not in self._cache:
            boxes = [payload for _, payload in self._candidates]
            boxes = [*boxes, self._unknown] if indices is None else [boxes[index] for index in indices]
            self._cache[indices] = _bound_boxes(boxes)
        return self._cache[indices]


def _make_box(half_x: float, half_y: float, depth: float, includes_peg: bool = False) -> Payload:
    """Return a box that extends `depth` down from the TCP."""
    size = np.array([2 * half_x, 2 * half_y, depth])
    return Payload(Pose.upright(np.array([0, 0, -depth / 2])), size, includes_peg)


def _bound_boxes(boxes: Sequence[Payload]) -> Payload:
    size_x, size_y, depth = np.max([box.size for box in boxes], axis=0)
    return _make_box(size_x / 2, size_y / 2, depth, any(box.includes_peg for box in boxes))
