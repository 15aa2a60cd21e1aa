"""On which face of its convex hull a part rests."""

import math

import numpy as np
from scipy.spatial import ConvexHull

from temd3_ros.core.spaces import Array
from temd3_ros.scene.shape import AXES, describe_direction

_MAX_LEVELLING = math.radians(15)
_NEGLIGIBLE_TILT = math.radians(0.005)
_TOLERANCE = 1e-6  # m


def find_resting_up(vertices: Array, centre_of_mass: Array, up: Array) -> Array:
    """Return the unit vector nearest to `up` that points up when the part rests stably.

    Raises a ValueError that continues "the mesh FILE ..." if none is within _MAX_LEVELLING.
    """
    planes = ConvexHull(vertices - centre_of_mass).equations
    normals = planes[:, :3]
    heights = -planes[:, 3]
    if heights.min() <= 0:
        raise ValueError("does not contain its `centre_of_mass`, which is in metres, in the mesh's frame")

    def is_stable(index: int) -> bool:
        """The centre of mass projects into this facet, or one that is coplanar with it."""
        return bool((normals @ normals[index] * heights[index] <= heights + _TOLERANCE).all())

    tilts = np.arccos(np.clip(-normals @ up, -1, 1))
    for index in np.argsort(tilts, kind="stable")[: (tilts < _MAX_LEVELLING).sum()]:
        if is_stable(index):
            return up if tilts[index] < _NEGLIGIBLE_TILT else -normals[index]
    lowest_up = -normals[heights.argmin()]  # the facet nearest to the centre of mass is always stable
    axis = max(AXES.values(), key=lambda axis: lowest_up @ axis)
    advice = axis if lowest_up @ axis > math.cos(_MAX_LEVELLING) else lowest_up
    raise ValueError(
        f"would topple with {describe_direction(up)} up. Give the direction that points up when it lies on the "
        f"table: it lies lowest with `up: {describe_direction(advice)}`"
    )
