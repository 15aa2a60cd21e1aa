"""The part that a skill moves: its shape, how much that varies, and what follows for a camera and for fingers."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from temd3_ros.core.spaces import Array
from temd3_ros.core.validation import Declared, Real
from temd3_ros.scene.shape import QUARTER_TURNS, Shape, Vector, compute_axial_rotations, compute_levelling_rotation
from temd3_ros.scene.stored import StoredModel
from temd3_ros.scene.world import Pose, about_z, wrapped

_ALIGNS = 0.6  # rad within which closing fingers turn a part to face them
_AXIS_WEIGHTS = (1, 1, 3)


class Span(Declared):
    """A positive number, or a range of them."""

    low: Real = Field(gt=0)
    high: Real = Field(gt=0)

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Span) else {"low": value, "high": value}

    @model_validator(mode="after")
    def _check_order(self) -> "Span":
        if self.low > self.high:
            raise ValueError("`low` should not be above `high`")
        return self

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def spread(self) -> float:
        """How far it goes each way, as a share of the middle."""
        return self.high / self.middle - 1


class Specimen(NamedTuple):
    """One part, of all that there may be."""

    scale: Array  # along each axis
    mass: float
    friction: float  # on the table
    mass_offset: tuple[float, float] = (0.0, 0.0)  # m from the part's nominal centre of mass, along its x and y


class Part(StoredModel):
    """A shape with its physical properties, in kilograms and metres."""

    optional_fields = ("centre_of_mass",)

    shape: Shape
    spread: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of its size along each axis
    mass: Span
    friction: Span
    centre_of_mass: Vector = (0.0, 0.0, 0.0)  # in the part frame

    def __eq__(self, other: object) -> bool:
        """By its fields alone, whatever has been worked out from them."""
        return isinstance(other, Part) and all(getattr(self, key) == getattr(other, key) for key in Part.model_fields)

    @property
    def height(self) -> float:
        return self.shape.size[2]

    @cached_property
    def largest(self) -> Array:
        """Its size at most."""
        return np.multiply(self.shape.size, np.add(1, self.spread))

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.shape.outline, axis=1).max()) * (1 + max(self.spread))

    @property
    def grasp_symmetry(self) -> int:
        """How many turns of the hand grasp it alike; 0 if all do."""
        shape = self.shape
        return shape.symmetry if shape.symmetry % 2 == 0 and not any(shape.grasp) else 2

    @cached_property
    def origin(self) -> Pose:
        """Its own frame, in that of the user's model, which is the one that a camera reports."""
        return Pose(np.zeros(3), compute_levelling_rotation(self.shape.up).T) * self.levelled_origin

    @cached_property
    def levelled_origin(self) -> Pose:
        """The part frame in the levelled model frame, whose z is `shape.up`. A goal with an angle is for that frame."""
        return Pose.upright(np.array(self.shape.origin[:3]), self.shape.origin[3])

    def draw(self, rng: np.random.Generator, size_spread: float = 0.0, other_spread: float = 0.0) -> Specimen:
        """From its ranges, each widened to at least the given spread."""
        shares = rng.uniform(-1, 1, 5)
        axes = {"box": [0, int(self.shape.symmetry == 2), 2], "cylinder": [0, 0, 2], "lying_cylinder": [0, 1, 1]}
        shares[:3] = shares[axes.get(self.shape.kind, [0] * 3)]
        mass, friction = (
            span.middle * (1 + share * max(span.spread, other_spread))
            for span, share in zip((self.mass, self.friction), shares[3:], strict=True)
        )
        return Specimen(1 + shares[:3] * np.maximum(self.spread, size_spread), mass, friction)

    def nearest(self, rotation: Array, reference: Array) -> Array:
        """Of the orientations that a camera cannot tell from `rotation`, the nearest to `reference`.

        The z axes weigh most, so that an upright orientation wins over a tilted one whatever their yaws.
        """
        closeness = (self._symmetries * (rotation.T @ (reference * _AXIS_WEIGHTS))).sum(axis=(1, 2))
        return rotation @ self._symmetries[closeness.argmax()]

    def gripped(self, seen: Pose) -> Pose:
        """Where a part lies in the tool's frame once the fingers have closed on it, from where it was `seen` there."""
        twist = wrapped(seen.yaw, self.grasp_symmetry)
        turn = about_z(seen.yaw - twist * (abs(twist) < _ALIGNS))
        grasp = np.array([*self.shape.grasp, 0])
        return Pose((seen.position + seen.rotation @ grasp) * [1, 0, 1] - turn @ grasp, turn)

    @cached_property
    def _symmetries(self) -> Array:
        shape = self.shape
        if shape.kind == "box":
            return QUARTER_TURNS[np.isclose(np.abs(QUARTER_TURNS) @ shape.size, shape.size).all(axis=1)]
        tilts = [np.diag([1, -1, -1])] if shape.kind == "cylinder" else shape.tilt_symmetries
        rotations = compute_axial_rotations(shape.symmetry)
        return np.concatenate([rotations, *(np.array(tilt) @ rotations for tilt in tilts)])
