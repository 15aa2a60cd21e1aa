"""The rotations that map a part's surface onto itself, which a pose estimator cannot tell apart."""

import math
from itertools import product

import numpy as np
import trimesh
from scipy.spatial import KDTree

from temd3_ros.core.spaces import Array
from temd3_ros.scene.shape import compute_axial_rotations
from temd3_ros.scene.world import about_z, from_rpy

_SAMPLE_COUNT = 100_000
_PROBE_COUNT = 4000
_TOLERANCE_FRACTION = 0.04  # of the part's middle dimension
_TOLERANCE_RANGE = (0.0005, 0.003)  # m
_OUTLIER_FRACTION = 0.03  # of the surface that may lie beyond the tolerance, such as a can's tab or a scan's dents
_ROUND_TURNS = (1 / 2, 1 / 3, 1 / 4, 1 / 7, 1 / 11)  # fractions of a turn that only a round part has in common
_SPHERE_STEP = math.radians(20)


class SurfaceSymmetry:
    """Tests transformations about the origin of a mesh in metres, with z up. An order of 0 stands for round."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self._points = np.array(trimesh.sample.sample_surface(mesh, _SAMPLE_COUNT, seed=0)[0])
        self._tree = KDTree(self._points, balanced_tree=False)
        axes = np.linalg.eigh(np.cov(self._points.T))[1]
        dimensions = np.ptp(self._points @ axes, axis=0)
        tolerance = np.clip(_TOLERANCE_FRACTION * np.median(dimensions), *_TOLERANCE_RANGE)
        self._max_distance = math.hypot(tolerance, 1.5 * math.sqrt(mesh.area / _SAMPLE_COUNT))

    def is_invariant(self, matrix: Array, outlier_fraction: float = _OUTLIER_FRACTION) -> bool:
        distances, _ = self._tree.query(self._points[:_PROBE_COUNT] @ matrix.T, distance_upper_bound=self._max_distance)
        return bool(np.isinf(distances).mean() <= outlier_fraction)

    def find_order(self, frame: Array) -> int:
        """Return the order of the symmetry about the z axis of the rotation matrix `frame`."""
        for order in (0, *range(12, 1, -1)):
            turns = [index / order for index in range(1, order // 2 + 1)] if order else _ROUND_TURNS
            if all(self.is_invariant(frame @ about_z(2 * math.pi * turn) @ frame.T) for turn in turns):
                # A dented can may narrowly fail as round and pass as 12-fold. True lobes fit much worse in between.
                half_step = frame @ about_z(math.pi / max(order, 1)) @ frame.T
                return 0 if order > 2 and self.is_invariant(half_step, 2 * _OUTLIER_FRACTION) else order
        return 1

    def find_tilts(self, yaw: float, vertical_order: int) -> Array:
        """Return (n, 3, 3) symmetries about horizontal axes, in the frame that is rotated by `yaw` about z.

        The axes tried are that frame's x and y, and the surface's principal axes as seen from above.
        """
        principal_x, principal_y = np.linalg.eigh(np.cov(self._points[:, :2].T))[1][:, 1]
        frames = {
            heading: from_rpy(np.array([0, math.pi / 2, heading]))
            for heading in np.add.outer([yaw, math.atan2(principal_y, principal_x)], [0, math.pi / 2]).flat
        }
        tilts: list[Array] = []
        for frame in frames.values():
            order = self.find_order(frame)
            if order == 0 and vertical_order == 0:
                headings = np.arange(0, 2 * math.pi, _SPHERE_STEP)
                angles = product(headings[1 : len(headings) // 2 + 1], headings)
                return np.array([from_rpy(np.array([roll, 0, heading])) for roll, heading in angles])
            local_frame = about_z(-yaw) @ frame
            for tilt in local_frame @ compute_axial_rotations(order)[1:] @ local_frame.T:
                # Two that put the same face up differ by a rotation about z, which `vertical_order` covers.
                if all(tilt[:, 2] @ other[:, 2] < math.cos(math.radians(4)) for other in tilts):
                    tilts.append(tilt)
        return np.array(tilts)
