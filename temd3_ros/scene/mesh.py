"""From a model file to a part's shape: its resting face, symmetry, grasp, outline and convex pieces."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.core.validation import read_bytes
from temd3_ros.scene.convex_pieces import compute_section, decompose_surface
from temd3_ros.scene.grasp_search import PAD_HEIGHT, Grasp, find_grasp
from temd3_ros.scene.mesh_file import MAX_MESH_BYTES, MESH_FORMATS, read_triangles
from temd3_ros.scene.mesh_repair import check_connected, repair_surface
from temd3_ros.scene.resting import find_resting_up
from temd3_ros.scene.shape import (
    MAX_CORNERS,
    MAX_LENGTH,
    TIP_HEIGHT,
    FingerLimits,
    Shape,
    Vector,
    compute_levelling_rotation,
    describe_size,
)
from temd3_ros.scene.silhouette import clip_triangles, compute_silhouette, simplify_ring
from temd3_ros.scene.symmetry import SurfaceSymmetry
from temd3_ros.scene.world import about_z

_MIN_THICKNESS = 0.005  # m
_UNITS = {"millimetres": 0.001, "inches": 0.0254, "centimetres": 0.01, "metres": 1}
_OUTLINE_TOLERANCE = 0.0002  # m
_SECTION_TOLERANCE = 0.0005  # m; the guards test each section's edges in every control cycle
_CENTRED_DISTANCE = 0.001  # m; a grasp this near to an axis is on it


class MeshOptions(NamedTuple):
    """The skill file's keys of these names. `up` and `centre_of_mass` (m) are in the mesh's frame."""

    scale: float
    up: Vector | None
    centre_of_mass: Vector | None
    symmetric: bool


def load_mesh_shape(path: Path, options: MeshOptions, limits: FingerLimits) -> tuple[Shape, Vector]:
    """Return the shape, and its centre of mass in the part frame."""
    suffix = path.suffix.lower()
    if suffix not in MESH_FORMATS:
        raise Temd3Error(f"the mesh {path} should be an STL, OBJ, PLY, STEP, 3MF or GLB file")
    content = read_bytes(path, MAX_MESH_BYTES)
    try:
        return _analyse_file(content, suffix, options, limits)
    except ValueError as error:
        raise Temd3Error(f"the mesh {path} {error}") from None


@lru_cache(maxsize=4)
def _analyse_file(content: bytes, suffix: str, options: MeshOptions, limits: FingerLimits) -> tuple[Shape, Vector]:
    mesh_format = MESH_FORMATS[suffix]
    triangles = read_triangles(content, suffix)
    _check_size(np.ptp(triangles.reshape(-1, 3), axis=0), options.scale, mesh_format.states_units)
    mesh = repair_surface(triangles * options.scale)
    mass_centre = np.array(options.centre_of_mass or mesh.center_mass)
    resting_up = find_resting_up(np.array(mesh.vertices), mass_centre, np.array(options.up or mesh_format.up)).round(6)
    levelling = compute_levelling_rotation(resting_up)
    vertices = mesh.vertices @ levelling.T
    origin = np.append((levelling @ mesh.center_mass)[:2], (vertices[:, 2].min() + vertices[:, 2].max()) / 2)
    mass_centre = levelling @ mass_centre - origin
    levelled_mesh = trimesh.Trimesh(vertices - origin, mesh.faces, process=False)
    shape = _analyse_surface(levelled_mesh, mass_centre, options.symmetric, limits)
    yaw = shape.origin[3]
    placement = {"origin": (*_round_lengths(origin), yaw), "up": tuple((resting_up + 0.0).tolist())}
    return shape.model_copy(update=placement), tuple(_round_lengths(mass_centre @ about_z(yaw)))


def _check_size(extents: Array, scale: float, states_units: bool) -> None:
    """`extents` are before `scale` is applied."""

    def is_plausible(factor: float) -> bool:
        return bool(factor * extents.min() >= _MIN_THICKNESS and factor * extents.max() <= MAX_LENGTH)

    if is_plausible(scale):
        return
    if scale * extents.max() > MAX_LENGTH:
        cause = f"is {scale * extents.max():.4g} m long, and the limit is {MAX_LENGTH:g} m"
    else:
        cause = f"is only {1000 * scale * extents.min():.2g} mm thick, and the limit is {1000 * _MIN_THICKNESS:g} mm"
    if states_units and is_plausible(1):
        raise ValueError(f"{cause}. The file states its own units, so remove `scale`")
    advice = [
        f"If it is in {unit}, add `scale: {factor}` ({describe_size(factor * extents)})"
        for unit, factor in _UNITS.items()
        if is_plausible(factor)
    ]
    raise ValueError(". ".join([cause, *advice]))


def _analyse_surface(mesh: trimesh.Trimesh, centre_of_mass: Array, symmetric: bool, limits: FingerLimits) -> Shape:
    """`mesh` is level, with its origin above its centroid at half its height."""
    top = mesh.bounds[1, 2]
    level = max(top - limits.depth, min(TIP_HEIGHT - top, 0))
    triangles = np.array(mesh.triangles)
    outline = compute_silhouette(triangles)
    check_connected(outline)
    section = compute_silhouette(clip_triangles(triangles, (0, 0, 1), level))
    symmetry = SurfaceSymmetry(mesh)
    order = symmetry.find_order(np.eye(3)) if symmetric else 1
    if order == 0:
        grasp = Grasp(0.0, np.zeros(2), section.bounds[3] - section.bounds[1])
    else:
        pad_section = compute_silhouette(
            clip_triangles(triangles, (0, 0, 1), min(level + PAD_HEIGHT, (level + top) / 2))
        )
        # A camera cannot tell which side of a symmetric part is the heavy one.
        grasp = find_grasp(section, pad_section, centre_of_mass[:2] * (order == 1), limits)
    rotation = about_z(grasp.yaw)
    pieces = decompose_surface(triangles, outline, section, level)
    piece_sections = [compute_section(piece, level) for piece in pieces]
    return Shape(
        kind="mesh",
        size=_round_lengths(2 * np.abs(mesh.vertices @ rotation).max(axis=0)),
        volume=mesh.volume,
        symmetry=order,
        outline=_round_lengths(simplify_ring(outline, _OUTLINE_TOLERANCE, 4 * MAX_CORNERS) @ rotation[:2, :2]),
        sections=tuple(
            _round_lengths(simplify_ring(polygon, _SECTION_TOLERANCE, MAX_CORNERS) @ rotation[:2, :2])
            for polygon in piece_sections
            if polygon.area > _SECTION_TOLERANCE**2
        ),
        grasp=_round_lengths(grasp.point * (np.abs(grasp.point) > _CENTRED_DISTANCE)),
        width=round(grasp.width, 5),
        mirrored=symmetry.is_invariant(rotation @ np.diag([1, -1, 1]) @ rotation.T),
        pieces=tuple(_round_lengths(piece @ rotation) for piece in pieces),
        origin=(0, 0, 0, grasp.yaw),
        tilt_symmetries=symmetry.find_tilts(grasp.yaw, order).round(6).tolist() if symmetric else (),
    )


def _round_lengths(values: Array) -> Any:
    """Return nested lists, rounded to 0.01 mm."""
    return (np.round(values, 5) + 0.0).tolist()
