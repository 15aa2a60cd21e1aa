"""Whether rectangles, such as a gripper's fingers, overlap a part when seen from above."""

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part

_TOUCHING = 0.002  # m
_ACROSS = np.array([1, -1])


class Footprint:
    """Two convex shapes overlap unless the normal of one of their edges separates them."""

    def __init__(self, part: Part) -> None:
        sections = [np.array(section) * np.add(1, part.spread[:2]) for section in part.shape.sections]
        most = max(map(len, sections))
        padded = np.array([section[np.arange(most) % len(section)] for section in sections])
        heights = np.full((*padded.shape[:2], 1), part.largest[2] / 2)
        self._corners = np.concatenate([np.dstack([padded, heights]), np.dstack([padded, -heights])], axis=1)
        edges = np.concatenate([np.roll(section, 1, axis=0) - section for section in sections])
        angles = np.unique(np.round(np.arctan2(edges[:, 1], edges[:, 0]) % np.pi, 2) % 3.14)
        self._edges = np.append(np.stack([np.cos(angles), np.sin(angles), 0 * angles]), [[0], [0], [1]], axis=1)

    def under_fingers(self, offsets: Array, rotations: Array, gaps: Array, finger_size: tuple[float, float]) -> Array:
        """For each row: the part's offset and rotation matrix in the tool's frame, and the fingers' gap."""
        aside = np.outer((gaps + finger_size[1]) / 2, [0, 1])
        centres = np.stack([aside - offsets[:, :2], -aside - offsets[:, :2]], axis=2)
        return self.under(centres, rotations, np.array(finger_size) / 2 + _TOUCHING)

    def under(self, centres: Array, rotations: Array, half_size: Array) -> Array:
        """`centres` are those of the rectangles, from the part's: (rows, 2, rectangles)."""
        flat = rotations[:, :2]
        edge_normals = (flat @ self._edges)[:, ::-1].swapaxes(1, 2) * _ACROSS
        normals = np.concatenate([np.broadcast_to(np.eye(2), (len(flat), 2, 2)), edge_normals], axis=1)
        corners = self._corners @ (normals @ flat).swapaxes(1, 2)[:, None]  # (rows, sections, corners, normals)
        reach = (np.abs(normals) @ half_size + 1e-12)[:, None]
        low, high = (corners.min(axis=2) - reach)[..., None], (corners.max(axis=2) + reach)[..., None]
        places = (normals @ centres)[:, None]
        return ((low <= places) & (places <= high)).all(axis=2).any(axis=(1, 2))
