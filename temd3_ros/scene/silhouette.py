"""Triangles seen from above, as Shapely geometry. Lengths are in metres."""

import numpy as np
import shapely
import trimesh
from manifold3d import CrossSection
from shapely.geometry.polygon import orient

from temd3_ros.core.spaces import Array

_RESOLUTION = 5e-5
_CLIPPER_SCALE = 1000  # Clipper rounds coordinates, so it works in millimetres


def clip_triangles(triangles: Array, normal: Array | tuple[float, ...], offset: float) -> Array:
    """Return the parts of (n, 3, 3) `triangles` at which `point @ normal >= offset`, for a unit `normal`."""
    direction = np.array(normal, float)
    distances = triangles @ direction - offset
    is_inside = distances.min(axis=1) >= 0
    crossing = triangles[~is_inside & (distances.max(axis=1) > 0)]
    vertices, faces, _ = trimesh.intersections.slice_faces_plane(
        crossing.reshape(-1, 3), np.arange(3 * len(crossing)).reshape(-1, 3), direction, direction * offset
    )
    return np.concatenate([triangles[is_inside], vertices[faces]])


def compute_silhouette(triangles: Array) -> shapely.Geometry:
    """Return the union of the triangles' projections onto the xy plane, with its holes filled."""
    signed_areas = trimesh.triangles.cross(triangles)[:, 2]
    flat = triangles[..., :2] * _CLIPPER_SCALE
    anticlockwise = np.concatenate([flat[signed_areas > 1e-14], flat[signed_areas < -1e-14, ::-1]])
    rings = CrossSection(list(anticlockwise)).to_polygons()
    polygons = shapely.make_valid([shapely.Polygon(ring / _CLIPPER_SCALE) for ring in rings])
    return shapely.union_all(shapely.buffer(polygons, 0)).simplify(_RESOLUTION)


def simplify_ring(geometry: shapely.Geometry, tolerance: float, max_vertex_count: int) -> Array:
    """Return the anticlockwise (n, 2) exterior of a polygon, or of the convex hull of several."""
    polygon = geometry if geometry.geom_type == "Polygon" else geometry.convex_hull
    while len(ring := orient(polygon.simplify(tolerance)).exterior.coords[:-1]) > max_vertex_count:
        tolerance *= 1.5
    return np.array(ring)
