"""Turning a file's triangles into one closed surface with outward normals. Lengths are in metres.

A ValueError from this module continues the sentence "the mesh FILE ...".
"""

from collections import Counter
from itertools import pairwise

import numpy as np
import shapely
import trimesh
from scipy.spatial import KDTree

from temd3_ros.core.spaces import Array

_WELD_DIGITS = 6  # vertices are merged on a grid of 1 µm
_JUNCTION_TOLERANCE = 2e-5  # between a T-junction's vertex and the edge that it lies on
_MAX_HOLE_FRACTION = 0.15  # of the surface area, not counting one planar hole such as the underside of a scan
_PLANAR_FRACTION = 0.95  # a hole is planar if its projected area is this fraction of its cap's area
_MAX_BOUNDARY_EDGES = 100_000
_DEBRIS_FRACTION = 0.01  # of the surface area; a detached body with less is dropped
_TOUCHING_DISTANCE = 0.001
_MIN_WALL_THICKNESS = 5e-5


def repair_surface(triangles: Array) -> trimesh.Trimesh:
    """Weld (n, 3, 3) `triangles`, drop scan debris, cap holes and orient the faces. T-junctions remain."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    mesh.merge_vertices(digits_vertex=_WELD_DIGITS)
    mesh.update_faces(mesh.unique_faces() & (mesh.faces != np.roll(mesh.faces, 1, axis=1)).all(axis=1))
    mesh.update_faces(_select_main_body(mesh))
    mesh.remove_unreferenced_vertices()
    trimesh.repair.fix_winding(mesh)
    mesh = _cap_holes(mesh)
    _orient_shells(mesh)
    if mesh.volume < _MIN_WALL_THICKNESS * mesh.area / 2:
        raise ValueError("encloses no volume; export it as a solid")
    return mesh


def check_connected(outline: shapely.Geometry) -> None:
    """Refuse a silhouette of several parts that are nested on a print plate, so that their bounding boxes overlap."""
    _check_body_areas(shapely.area(shapely.get_parts(outline.buffer(_TOUCHING_DISTANCE / 2))))


def _check_body_areas(areas: Array) -> None:
    if (body_count := (areas > _DEBRIS_FRACTION * areas.sum()).sum()) > 1:
        raise ValueError(f"holds {body_count} separate bodies; export one part by itself")


def _find_shells(mesh: trimesh.Trimesh) -> tuple[Array, Array, Array]:
    """Return each face's connected shell index, and the (shell count, 3) lower and upper bounds of the shells."""
    labels = trimesh.graph.connected_component_labels(mesh.edges, len(mesh.vertices))[mesh.faces[:, 0]]
    shell_of_face = np.unique(labels, return_inverse=True)[1]
    low = np.full((shell_of_face.max() + 1, 3), np.inf)
    high = -low
    np.minimum.at(low, shell_of_face, mesh.triangles.min(axis=1))
    np.maximum.at(high, shell_of_face, mesh.triangles.max(axis=1))
    return shell_of_face, low, high


def _orient_shells(mesh: trimesh.Trimesh) -> None:
    """Make each shell's volume positive, except a cavity: one inside the largest shell, and oriented against it."""
    shell_of_face, low, high = _find_shells(mesh)
    volumes = np.bincount(shell_of_face, np.linalg.det(mesh.triangles - low[shell_of_face, None]))
    largest = np.abs(volumes).argmax()
    is_cavity = ((low > low[largest]) & (high < high[largest])).all(axis=1) & (volumes * volumes[largest] < 0)
    is_inverted = (volumes < 0) != is_cavity
    mesh.faces = np.where(is_inverted[shell_of_face, None], mesh.faces[:, ::-1], mesh.faces)


def _select_main_body(mesh: trimesh.Trimesh) -> Array:
    """Return a mask of the faces of the one group of shells whose bounding boxes touch."""
    shell_of_face, low, high = _find_shells(mesh)
    low -= _TOUCHING_DISTANCE
    boxes = shapely.box(low[:, 0], low[:, 1], high[:, 0], high[:, 1])
    first, second = shapely.STRtree(boxes).query(boxes)
    touching = np.column_stack([first, second])[(low[first, 2] <= high[second, 2]) & (low[second, 2] <= high[first, 2])]
    body_of_face = trimesh.graph.connected_component_labels(touching, len(low))[shell_of_face]
    areas = np.bincount(body_of_face, mesh.area_faces)
    _check_body_areas(areas)
    return body_of_face == areas.argmax()


def _cap_holes(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """Close each hole with a fan of triangles about its centre."""
    edges = _find_hole_edges(mesh)
    if not len(edges):
        return mesh
    labels = trimesh.graph.connected_component_labels(edges, len(mesh.vertices))[edges[:, 0]]
    hole_of_edge = np.unique(labels, return_inverse=True)[1]

    def sum_by_hole(values: Array) -> Array:
        return np.column_stack([np.bincount(hole_of_edge, column) for column in values.T])

    centres = sum_by_hole(mesh.vertices[edges[:, 0]]) / np.bincount(hole_of_edge)[:, None]
    vertices = np.concatenate([mesh.vertices, centres])
    caps = np.column_stack([edges[:, ::-1], len(mesh.vertices) + hole_of_edge])
    area_vectors = trimesh.triangles.cross(vertices[caps]) / 2
    areas = np.bincount(hole_of_edge, np.linalg.norm(area_vectors, axis=1))
    is_planar = np.linalg.norm(sum_by_hole(area_vectors), axis=1) > _PLANAR_FRACTION * areas
    total_area = mesh.area + areas.sum()
    if areas.sum() - areas[is_planar].max(initial=0) > _MAX_HOLE_FRACTION * total_area:
        raise ValueError(
            f"is not closed: holes make up {areas.sum() / total_area:.0%} of its surface. "
            "Repair it, or export it as a solid"
        )
    return trimesh.Trimesh(vertices, np.concatenate([mesh.faces, caps]), process=False)


def _find_hole_edges(mesh: trimesh.Trimesh) -> Array:
    """Return the directed (n, 2) boundary edges that remain once those along T-junctions have cancelled in pairs."""
    edges = mesh.edges[trimesh.grouping.group_rows(mesh.edges_sorted, require_count=1)].reshape(-1, 2)
    if len(edges) > _MAX_BOUNDARY_EDGES:
        raise ValueError(f"is not closed: {len(edges):,} of its edges border a hole. Merge its vertices")
    indices = np.unique(edges)
    points = np.array(mesh.vertices[indices])
    tree = KDTree(points)
    segments: Counter[tuple[int, int]] = Counter()
    for start, end in np.array(mesh.vertices[edges]):
        length = np.linalg.norm(end - start)
        nearby = np.array(tree.query_ball_point((start + end) / 2, length / 2 + 1e-9))
        offsets = points[nearby] - start
        positions = offsets @ (end - start) / length
        is_on_edge = np.square(offsets).sum(axis=1) - positions**2 < _JUNCTION_TOLERANCE**2
        segments.update(pairwise(indices[nearby[is_on_edge][positions[is_on_edge].argsort()]].tolist()))
    return np.array([edge for edge, count in segments.items() if count > segments[edge[1], edge[0]]], int)
