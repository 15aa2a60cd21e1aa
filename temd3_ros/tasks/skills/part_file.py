"""The `object` section of a skill file, and the part that it becomes."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, model_validator

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.resources import user_path
from temd3_ros.core.spaces import Array
from temd3_ros.core.validation import Declared, Listed, Real
from temd3_ros.scene.part import Part, Span
from temd3_ros.scene.shape import (
    AXES,
    MAX_LENGTH,
    UP,
    FingerLimits,
    Shape,
    Vector,
    box_shape,
    compute_levelling_rotation,
    cylinder_shape,
    make_lying_cylinder_shape,
)
from temd3_ros.scene.world import about_z

_DENSITY = 1000.0  # kg/m³
_MESH_MODULES = ("trimesh", "manifold3d", "shapely", "scipy", "networkx")


def _parse_direction(value: Any) -> Any:
    if not isinstance(value, str) or "," in value:
        return value
    if (name := value.strip().lower().removeprefix("+")) not in AXES:
        raise ValueError(f"it should be one of {', '.join(AXES)}, or a vector such as [0, 1, 1]")
    return AXES[name]


def _normalise_direction(vector: Vector) -> Vector:
    if not (length := math.hypot(*vector)):
        raise ValueError("it should not be a zero vector")
    return vector[0] / length, vector[1] / length, vector[2] / length


Point = Annotated[tuple[Real, Real, Real], Listed]
Direction = Annotated[Point, BeforeValidator(_parse_direction), AfterValidator(_normalise_direction)]


class Cylinder(Declared):
    """A cylinder whose axis is its z axis, in metres."""

    diameter: Span
    """The cylinder's diameter."""
    height: Span
    """Its length along its axis."""


class PartFile(Declared):
    """A part as a user describes it, in metres and kilograms, in the frame that a camera reports."""

    box: Annotated[tuple[Span, Span, Span], Listed] | None = None
    """Its size along x, y and z. Give this, `cylinder` or `mesh`."""
    cylinder: Cylinder | None = None
    mesh: str | None = None
    """An STL, OBJ, PLY, STEP, 3MF or GLB file beside the skill file."""
    scale: Span | None = None
    """Metres per unit of the mesh: 0.001 for millimetres. STEP, 3MF and GLB state their units, and need none."""
    up: Direction | None = None
    """The axis that points up on the table, such as y or -x, or a mesh's up vector. With `none`: z, or y for GLB."""
    symmetric: bool = True
    """With `false`, a mesh has no symmetry, for when a label or a small feature makes its orientation matter."""
    mass: Span | None = None
    """In kilograms. With `none`: that of as much water."""
    centre_of_mass: Point | None = None
    """In metres, in the model's frame. With `none`: the centroid."""
    friction: Span = Span(low=0.5, high=0.5)
    """Between it and the table, or for a peg the rim of its hole."""

    @model_validator(mode="after")
    def _check_together(self) -> "PartFile":
        if sum(shape is not None for shape in (self.box, self.cylinder, self.mesh)) != 1:
            raise ValueError("give one of `box`, `cylinder` and `mesh`")
        if self.scale is not None and self.mesh is None:
            raise ValueError("`scale` is for a mesh; give other sizes in metres")
        if not self.symmetric and self.mesh is None:
            raise ValueError("`symmetric: false` is for a mesh")
        if self.mesh is None and self.up not in (None, *AXES.values()):
            raise ValueError(f"the `up` of a box or cylinder is one of {', '.join(AXES)}")
        if (longest := max((size.high for size in self.sizes), default=0)) > MAX_LENGTH:
            raise ValueError(f"it is {longest:g} m long. Sizes are in metres, not millimetres or centimetres")
        if self.friction.high > 2:
            raise ValueError("`friction` is a coefficient, from about 0.1 to 1.5")
        return self

    @property
    def sizes(self) -> tuple[Span, ...]:
        """Along the model's x, y and z; empty for a mesh."""
        if self.cylinder is not None:
            return self.cylinder.diameter, self.cylinder.diameter, self.cylinder.height
        return self.box or ()


def build_part(description: PartFile, skill_path: Path, limits: FingerLimits) -> Part:
    """`limits` bound the grasp that is chosen on a mesh."""
    if description.mesh is None:
        shape, spread, centre_of_mass = _build_primitive(description, skill_path)
    else:
        for module in _MESH_MODULES:
            require(module, "A mesh", " ".join(_MESH_MODULES))
        from temd3_ros.scene.mesh import MeshOptions, load_mesh_shape

        scale = description.scale or Span(low=1, high=1)
        limits = limits._replace(max_width=limits.max_width / (1 + scale.spread))
        mesh_path = resolve_beside(skill_path, description.mesh)
        options = MeshOptions(scale.middle, description.up, description.centre_of_mass, description.symmetric)
        shape, centre_of_mass = load_mesh_shape(mesh_path, options, limits)
        spread = np.full(3, scale.spread)
    return Part(
        shape=shape,
        spread=spread.tolist(),
        mass=description.mass or Span.model_validate(shape.volume * _DENSITY),
        friction=description.friction,
        centre_of_mass=centre_of_mass,
    )


def resolve_beside(skill_path: Path, name: str) -> Path:
    return user_path(skill_path.parent / Path(name).expanduser())


def _build_primitive(description: PartFile, skill_path: Path) -> tuple[Shape, Array, Vector]:
    """Return a box's or cylinder's shape, and its size spread and centre of mass in the part frame."""
    up = description.up or UP
    size = np.array([span.middle for span in description.sizes])
    levelling = compute_levelling_rotation(up).round()
    if description.box is not None:
        shape = box_shape(np.abs(levelling) @ size)
    elif up[2]:
        shape = cylinder_shape(size[0], size[2])
    else:
        shape = make_lying_cylinder_shape(size[0], size[2], yaw=math.pi / 2 * abs(up[1]))
    to_part_frame = about_z(-shape.origin[3]).round() @ levelling
    centre_of_mass = np.array(description.centre_of_mass or (0.0, 0.0, 0.0))
    _check_centre_of_mass(centre_of_mass, size, shape, skill_path)
    x, y, z = (to_part_frame @ centre_of_mass + 0.0).tolist()
    spread = np.abs(to_part_frame) @ [span.spread for span in description.sizes]
    return shape.model_copy(update={"up": up}), spread, (x, y, z)


def _check_centre_of_mass(point: Array, size: Array, shape: Shape, skill_path: Path) -> None:
    """`point` and `size` are in the model's frame."""
    radius = math.hypot(*point[:2])
    if (np.abs(point) >= size / 2).any() or (shape.kind != "box" and radius >= size[0] / 2):
        raise Temd3Error(f"{skill_path}: `centre_of_mass` is outside the part. It is in metres from the part's centre")
    if shape.kind == "lying_cylinder" and radius:
        raise Temd3Error(f"{skill_path}: a lying cylinder would roll, unless its `centre_of_mass` is on its z axis")
