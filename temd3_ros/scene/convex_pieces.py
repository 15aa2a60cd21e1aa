"""Cutting a part into convex pieces for the simulator and the guards. Lengths are in metres.

Fingers come down vertically to one level, and close or push horizontally. What they can touch is therefore the part's
silhouette above that level, and the pieces are cut to reproduce it and the whole silhouette. Bores, cavities and
undercuts are filled. Every vertex of a piece lies on the part's surface, so the pieces have the part's exact size.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import ConvexHull

from temd3_ros.core.spaces import Array
from temd3_ros.scene.shape import BASE_TOLERANCE, MAX_PIECES
from temd3_ros.scene.silhouette import clip_triangles

_MAX_CONCAVITY = 0.001  # depth of a recess in the silhouette that a piece may fill
_HULL_TOLERANCE = 0.0002  # by which a piece's simplified hull may fall short of its surface
_KERF = 6e-5  # on each side of a cut; keeps a face that lies in the cutting plane out of the piece in front of it
_MIN_THICKNESS = 0.0002
_HALF_PLANE = 2.0  # side of the square that stands for a half plane
_SEED_DIRECTIONS = np.array([direction for direction in product((-1, 0, 1), repeat=3) if any(direction)])


class _Cell(NamedTuple):
    """A region of the silhouette, the triangles above it, and the deepest point of its deepest recess."""

    region: shapely.Geometry
    triangles: Array
    concavity: float
    deepest_point: Array


def decompose_surface(
    triangles: Array, outline: shapely.Geometry, section: shapely.Geometry, level: float
) -> list[Array]:
    """Return each piece's (n, 3) vertices. `outline` is the whole silhouette, and `section` that above `level`."""
    triangles = triangles.copy()
    heights = triangles[..., 2]
    heights[heights < heights.min() + BASE_TOLERANCE] = heights.min()  # a scan would rock on its noise
    pieces = _decompose_layer(triangles, outline)
    reachable = shapely.union_all([compute_section(piece, level) for piece in pieces])
    if section.buffer(1.5 * _MAX_CONCAVITY).contains(reachable):
        return pieces
    upper = clip_triangles(triangles, (0, 0, 1), level)
    lower = clip_triangles(triangles, (0, 0, -1), -level + _KERF)
    return _decompose_layer(upper, section) + _decompose_layer(lower, outline)


def compute_section(vertices: Array, level: float) -> shapely.Geometry:
    """Return the silhouette of the part of a convex piece above z = `level`."""
    triangles = clip_triangles(vertices[ConvexHull(vertices).simplices], (0, 0, 1), level)
    return shapely.multipoints(triangles.reshape(-1, 3)[:, :2]).convex_hull


def _decompose_layer(triangles: Array, silhouette: shapely.Geometry) -> list[Array]:
    cells = [_make_cell(silhouette, triangles)]
    for _ in range(MAX_PIECES // 2 - 1):
        cells.sort(key=lambda cell: cell.concavity)
        if cells[-1].concavity < _MAX_CONCAVITY:
            break
        cells += _split_cell(cells.pop())
    point_sets = [cell.triangles.reshape(-1, 3) for cell in cells]
    return [_simplify_hull(points) for points in point_sets if _has_volume(points)]


def _make_cell(region: shapely.Geometry, triangles: Array) -> _Cell:
    boundary = shapely.get_coordinates(shapely.segmentize(region, 5 * _MAX_CONCAVITY))
    depths = shapely.distance(shapely.points(boundary), region.convex_hull.boundary)
    return _Cell(region, triangles, float(depths.max()), boundary[depths.argmax()])


def _split_cell(cell: _Cell) -> list[_Cell]:
    """Cut along the line, through or beside the deepest point, that leaves the least area in the two convex hulls."""
    corners = shapely.get_coordinates(cell.region)
    edges = np.diff(corners, axis=0)
    edge_distances = shapely.distance(
        shapely.linestrings(np.stack([corners[:-1], corners[1:]], 1)), shapely.Point(cell.deepest_point)
    )
    cuts = [
        (corners[index], np.arctan2(*edges[index][::-1])) for index in np.argsort(edge_distances, kind="stable")[:3]
    ]
    cuts += [(cell.deepest_point, angle) for angle in np.arange(12) * np.pi / 12]
    candidates = []
    for point, angle in cuts:
        normal = np.array([-np.sin(angle), np.cos(angle)])
        sides = [(sign * normal, sign * normal @ point + _KERF) for sign in (1, -1)]
        regions = [_clip_region(cell.region, *side) for side in sides]
        if not any(region.is_empty for region in regions):
            candidates.append((sum(region.convex_hull.area for region in regions), regions, sides))
    _, regions, sides = min(candidates, key=lambda candidate: candidate[0])
    return [
        _make_cell(region, clip_triangles(cell.triangles, (*normal, 0), offset))
        for region, (normal, offset) in zip(regions, sides, strict=True)
    ]


def _clip_region(region: shapely.Geometry, normal: Array, offset: float) -> shapely.Geometry:
    square = np.array([(0, -0.5), (0, 0.5), (1, 0.5), (1, -0.5)]) * _HALF_PLANE + [offset, 0]
    return (region & shapely.Polygon(square @ [normal, (-normal[1], normal[0])])).buffer(0)


def _has_volume(points: Array) -> bool:
    if len(points) < 4:
        return False
    thinnest_axis = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    return bool(np.ptp(points @ thinnest_axis) > _MIN_THICKNESS)


def _simplify_hull(points: Array) -> Array:
    """Return a subset of `points` whose convex hull is within _HULL_TOLERANCE of that of all of them."""
    points = points[ConvexHull(points).vertices]
    principal_axes = np.linalg.eigh(np.cov(points.T))[1].T
    kept = np.unique((points @ np.concatenate([_SEED_DIRECTIONS, principal_axes, -principal_axes]).T).argmax(axis=0))
    outside = np.arange(len(points))
    while len(outside):
        planes = ConvexHull(points[kept], qhull_options="QJ").equations.astype(np.float32)
        distances = points[outside].astype(np.float32) @ planes[:, :3].T + planes[:, 3]
        kept = np.union1d(kept, outside[distances.argmax(axis=0)[distances.max(axis=0) > _HULL_TOLERANCE]])
        outside = outside[distances.max(axis=1) > _HULL_TOLERANCE]
    return points[kept]
