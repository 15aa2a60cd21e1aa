"""The collision shapes of a URDF's links, read once for the guard, the simulator and the measuring of a hand."""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import coal
import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.urdf import Urdf
from temd3_ros.scene.world import Pose, from_rpy

_CUBE = np.array(list(product((-0.5, 0.5), repeat=3)))
_THINNEST = 0.001  # m; a hull of less would have no inside
_LARGEST = 20.0  # m
_FLUSH = 0.005  # m
_SIZES = {"box": ("size",), "sphere": ("radius",), "cylinder": ("radius", "length"), "capsule": ("radius", "length")}


class Mesh:
    """Read by Assimp, as rviz and MoveIt read it."""

    def __init__(self, path: Path, scale: Array) -> None:
        with path.open("rb") as file:
            head = file.read(1 << 14)
        if head.startswith(b"version https://git-lfs"):
            raise Temd3Error(f"the mesh {path} is a Git LFS pointer; fetch it with: git lfs pull")
        # ROS heeds a Collada file's unit, and coal does not.
        unit = re.search(rb"""<unit\s[^>]*meter=["']([\d.eE+-]+)""", head) if path.suffix.lower() == ".dae" else None
        try:
            self._model = coal.MeshLoader().load(str(path), scale * (float(unit[1]) if unit else 1.0))
        except (ValueError, RuntimeError):
            raise Temd3Error(f"the mesh {path} cannot be read; it may be empty or cut short") from None
        self.vertices = np.array(self._model.vertices()).reshape(-1, 3)
        if not len(self.vertices) or not np.isfinite(self.vertices).all():
            raise Temd3Error(f"the mesh {path} has no corners, or some that are not finite")
        if (length := np.ptp(self.vertices, axis=0).max()) > _LARGEST:
            raise Temd3Error(f'the mesh {path} is {length:.0f} m long. For millimetres, add scale="0.001 0.001 0.001"')
        self.mirrored = bool(scale.prod() < 0)
        self.hull = hull(self.vertices)

    @cached_property
    def faces(self) -> Array:
        triangles = map(self._model.tri_indices, range(self._model.num_tris))
        faces = np.array([(corners[0], corners[1], corners[2]) for corners in triangles])
        return faces[:, ::-1] if self.mirrored else faces


@dataclass(frozen=True, eq=False)
class Solid:
    link: str
    origin: Pose  # in the link's frame
    kind: str  # a URDF's tag
    size: tuple[float, ...] = ()  # a box's three sides; or a radius, and a length along z
    mesh: Mesh | None = None

    @cached_property
    def corners(self) -> Array:
        """Of its hull, in the link's frame."""
        return self._placed(self._primitive_corners() if self.mesh is None else np.array(self.mesh.hull.points()))

    @cached_property
    def edges(self) -> Array:
        """(edges, 2, 3) in the link's frame. Unlike the corners, they follow a mesh's hollows."""
        if self.mesh is None:
            return self.corners[np.transpose(np.triu_indices(len(self.corners), 1))]
        return self._placed(self.mesh.vertices)[self.mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)]

    def _placed(self, points: Array) -> Array:
        return points @ self.origin.rotation.T + self.origin.position

    def _primitive_corners(self) -> Array:
        if self.kind == "box":
            return _CUBE * self.size
        radius, half = self.size[0], sum(self.size[1:]) / 2
        slopes = [0.0] if self.kind == "cylinder" else [0.0, math.pi / 4, math.pi / 2]
        turns, slopes, sides = np.array(list(product(np.arange(12) * math.pi / 6, slopes, (-1, 1)))).T
        ring = radius * np.cos(slopes)
        return np.transpose([ring * np.cos(turns), ring * np.sin(turns), sides * (half + radius * np.sin(slopes))])


def solids_of(urdf: Urdf) -> list[Solid]:
    """All but the meshes that are not on this machine."""
    solids = []
    for name, link in urdf.links.items():
        for collision in link.findall("collision"):
            shape, origin = collision.find("geometry/*"), collision.find("origin")
            pose = Pose(_numbers(origin, "xyz", "0 0 0"), from_rpy(_numbers(origin, "rpy", "0 0 0")))
            if shape is None or (shape.tag != "mesh" and shape.tag not in _SIZES):
                raise Temd3Error(f"in {urdf.source}, a collision shape of {name} is no box, cylinder, sphere or mesh")
            if shape.tag != "mesh":
                size = np.concatenate(
                    [_numbers(shape, key, "0 0 0" if key == "size" else "0") for key in _SIZES[shape.tag]]
                )
                solids.append(Solid(name, pose, shape.tag, tuple(np.maximum(size, _THINNEST / 10).tolist())))
            elif (path := Path(shape.get("filename", ""))).is_file():
                mesh = _mesh(path, path.stat().st_mtime_ns, tuple(_numbers(shape, "scale", "1 1 1")))
                solids.append(Solid(name, pose, "mesh", mesh=mesh))
    return solids


def absent_mesh(urdf: Urdf, links: list[str] | None = None) -> str | None:
    """The first that these links, or any, name for collisions."""
    meshes = (mesh for link in links or urdf.links for mesh in urdf.links[link].iterfind("collision/geometry/mesh"))
    names = (mesh.get("filename", "") for mesh in meshes)
    return next((f"{name} is not on this machine" for name in names if not Path(name).is_file()), None)


def hull(points: Array, grid: float = _THINNEST / 10) -> Any:
    """A coal shape. Flat points are given some thickness, without which Qhull takes the process down."""
    if is_flat(points):
        points = (points[:, None] + _THINNEST * _CUBE).reshape(-1, 3)
    listed = coal.StdVec_Vec3s()
    listed.extend(list(points))
    try:
        return coal.Convex.convexHull(listed, False, "Qt")
    except RuntimeError:  # coal allows a corner 255 neighbours, and a finely cut disc or cone gives it more
        if grid > _LARGEST:
            raise
        return hull(np.unique(np.rint(points / grid), axis=0) * grid, 2 * grid)


def is_flat(points: Array) -> bool:
    centred = points - points.mean(axis=0)
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    return bool(np.ptp(centred @ normal) < _THINNEST / 10)


def slab(edges: Array, direction: Array, low: float, high: float) -> Array:
    """The ends of what is left of these edges between two planes."""
    start, end = (edges @ direction).T
    kept = (np.maximum(start, end) >= low) & (np.minimum(start, end) <= high)
    edges, start, end = edges[kept], start[kept], end[kept]
    rise = np.where(start == end, 1.0, end - start)
    shares = np.array([(start.clip(low, high) - start) / rise, 1 - (end - end.clip(low, high)) / rise])
    return (edges[:, 0] + shares[..., None] * (edges[:, 1] - edges[:, 0])).reshape(-1, 3)


def is_table(heights: Array, table_height: float) -> bool:
    """A fixed shape whose corners have these heights is the bench that the profile calls its table."""
    return bool(abs(heights.max() - table_height) < _FLUSH)


@lru_cache(maxsize=256)
def _mesh(path: Path, changed: int, scale: tuple[float, ...]) -> Mesh:
    return Mesh(path, np.array(scale))


def _numbers(element: Element | None, key: str, default: str) -> Array:
    return np.array((default if element is None else element.get(key, default)).split(), float)
