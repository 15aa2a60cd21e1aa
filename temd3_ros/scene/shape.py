"""A part's geometry in its own frame: z up, the origin above its centroid at half its height, grasped along y."""

import math
from itertools import permutations, product
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from temd3_ros.core.spaces import Array
from temd3_ros.scene.stored import StoredModel
from temd3_ros.scene.world import about_z, from_rpy

GRASP_DEPTH = 0.03  # m that fingertips reach below a part's top
TIP_HEIGHT = 0.008  # m above the table, below which a tip need not go
MAX_LENGTH = 0.5  # m
BASE_TOLERANCE = 0.0003  # m above the lowest point, within which a vertex counts as touching the table
MAX_PIECES, MAX_CORNERS = 24, 48
Flat = tuple[float, float]
Polygon = tuple[Flat, ...]  # anticlockwise
Vector = tuple[float, float, float]
Solid = tuple[Vector, ...]  # the corners of a convex hull
UP = (0.0, 0.0, 1.0)
AXES: dict[str, Vector] = {
    **{"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": UP},
    **{"-x": (-1.0, 0.0, 0.0), "-y": (0.0, -1.0, 0.0), "-z": (0.0, 0.0, -1.0)},
}
_SIDES = 24  # of the polygon that stands for a circle
_SIGNED = [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]
QUARTER_TURNS = np.array([turn for turn in _SIGNED if np.linalg.det(turn) > 0])


class FingerLimits(NamedTuple):
    """What a gripper can grasp, in metres."""

    depth: float  # of the fingertips below the part's top
    min_width: float
    max_width: float
    finger_width: float


class Shape(StoredModel):
    """Lengths are in metres, in the part frame. A `lying_cylinder` has its axis along x."""

    optional_fields = ("up", "tilt_symmetries")

    kind: Literal["box", "cylinder", "lying_cylinder", "mesh"]
    size: tuple[float, float, float]  # of the smallest box about the origin that holds it
    volume: float = Field(gt=0)
    symmetry: int = Field(ge=0, le=12)  # about z; 0 is round
    outline: Polygon = Field(min_length=3, max_length=4 * MAX_CORNERS)  # seen from above
    sections: tuple[Polygon, ...] = Field(min_length=1, max_length=MAX_PIECES)  # convex; what fingers can meet
    grasp: Flat = (0.0, 0.0)
    width: float  # between the fingers there
    mirrored: bool = True  # it looks the same with y reversed
    pieces: tuple[Solid, ...] = Field((), max_length=MAX_PIECES)  # of a mesh
    # x, y, z and yaw of the part frame in the levelled frame: the model's frame, rotated so that `up` is z.
    origin: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    up: Vector = UP  # the unit vector of the model's frame that points up when the part rests
    # Rotation matrices that map the part onto itself and move its z axis. Those of a box or cylinder are implied.
    tilt_symmetries: tuple[tuple[Vector, Vector, Vector], ...] = Field((), max_length=256)


def describe_direction(direction: Array | Vector) -> str:
    """Return a unit vector as a skill file's `up` gives it."""
    names = (name for name, axis in AXES.items() if np.allclose(axis, direction, atol=1e-6))
    return next(names, str((np.round(direction, 3) + 0.0).tolist()))


def describe_size(size: Array | Vector) -> str:
    return " x ".join(f"{1000 * length:.1f}".removesuffix(".0") for length in size) + " mm"


def compute_levelling_rotation(up: Array | Vector) -> Array:
    """Return the smallest rotation that takes the unit vector `up` to z. For -z, it is a half turn about x."""
    x, y, z = up
    heading = about_z(math.atan2(y, x) if x or y else math.pi / 2)
    return heading @ from_rpy(np.array([0, -math.atan2(math.hypot(x, y), z), 0])) @ heading.T


def compute_axial_rotations(order: int, axis: int = 2) -> Array:
    """Return the (order, 3, 3) rotations of an n-fold symmetry about a coordinate axis; order 0 is sampled every 5°."""
    count = order or 72
    rotations = np.array([about_z(2 * math.pi * index / count) for index in range(count)])
    return np.roll(rotations, axis + 1, (1, 2))


def get_support_vertices(shape: Shape) -> Array:
    """Return the (n, 2) points on which the part rests. It stands while its centre of mass is above their hull."""
    if not shape.pieces:
        return np.multiply(shape.outline, [1, shape.kind != "lying_cylinder"])
    vertices = np.concatenate(shape.pieces)
    return vertices[vertices[:, 2] < vertices[:, 2].min() + BASE_TOLERANCE, :2]


def box_shape(size: Array) -> Shape:
    """It is grasped across its narrower side."""
    turned = size[1] > size[0]
    x, y, z = size[[1, 0, 2]] if turned else size
    outline = _make_rectangle(x, y)
    return Shape(
        kind="box",
        size=(x, y, z),
        volume=x * y * z,
        symmetry=4 if x == y else 2,
        outline=outline,
        sections=(outline,),
        width=y,
        origin=(0, 0, 0, turned * math.pi / 2),
    )


def cylinder_shape(diameter: float, height: float) -> Shape:
    angles = np.arange(_SIDES) * 2 * math.pi / _SIDES
    outline = (diameter / 2 * np.stack([np.cos(angles), np.sin(angles)], axis=1)).tolist()
    return Shape(
        kind="cylinder",
        size=(diameter, diameter, height),
        volume=math.pi * diameter**2 / 4 * height,
        symmetry=0,
        outline=outline,
        sections=(outline,),
        width=diameter,
    )


def make_lying_cylinder_shape(diameter: float, length: float, yaw: float) -> Shape:
    """`yaw` is the heading of its axis in the levelled frame. It is grasped across its diameter."""
    outline = _make_rectangle(length, diameter)
    return Shape(
        kind="lying_cylinder",
        size=(length, diameter, diameter),
        volume=math.pi * diameter**2 / 4 * length,
        symmetry=2,
        outline=outline,
        sections=(outline,),
        width=diameter,
        origin=(0, 0, 0, yaw),
        tilt_symmetries=compute_axial_rotations(0, axis=0)[1:].round(6).tolist(),
    )


def _make_rectangle(length: float, width: float) -> Polygon:
    return tuple((x * length / 2, y * width / 2) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1)))
