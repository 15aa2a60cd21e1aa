"""Where two parallel fingers grasp a part, from its silhouette above the fingertips. Lengths are in metres."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from shapely.affinity import rotate

from temd3_ros.core.spaces import Array
from temd3_ros.scene.shape import FingerLimits
from temd3_ros.scene.world import about_z

PAD_HEIGHT = 0.005  # of a finger, above its tip, that should touch the part
_STEP = 0.002
_POSITION_ERROR = 0.005  # by which a finger may come down to one side
_CONTACT_DEPTH = 0.001  # the silhouette within this distance of a finger counts as touching it
_EDGE_COUNT = 12


class Grasp(NamedTuple):
    """The fingers close along the y axis of the frame that is rotated by `yaw`; `point` is (x, y) in that frame."""

    yaw: float
    point: Array
    width: float


def find_grasp(section: shapely.Geometry, pad_section: shapely.Geometry, target: Array, limits: FingerLimits) -> Grasp:
    """Return a grasp between two opposite faces near `target`. If none is within `limits`, return the nearest miss.

    `section` is the silhouette above the fingertips, and `pad_section` that above PAD_HEIGHT higher.
    """
    edges = np.diff(shapely.get_coordinates(section.simplify(_CONTACT_DEPTH / 2)), axis=0)
    edges = edges[np.argsort(-np.linalg.norm(edges, axis=1), kind="stable")[:_EDGE_COUNT]]
    envelope = np.diff(shapely.get_coordinates(shapely.oriented_envelope(section))[:3], axis=0)
    edges = np.concatenate([envelope, edges])
    candidates = []
    for yaw in dict.fromkeys((np.arctan2(edges[:, 1], edges[:, 0]).round(4) % round(math.pi, 4)).tolist()):
        rotated = [rotate(geometry, -yaw, (0, 0), use_radians=True) for geometry in (section, pad_section)]
        for is_opposed, cost, point, width in _scan_grasps(
            rotated[0], rotated[1], target @ about_z(yaw)[:2, :2], limits
        ):
            excess = max(width - limits.max_width, limits.min_width - width, 0)
            candidates.append(((not is_opposed, excess, round(cost, 5)), Grasp(yaw, point, width)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _scan_grasps(
    section: shapely.Geometry, pad_section: shapely.Geometry, target: Array, limits: FingerLimits
) -> Iterator[tuple[bool, float, Array, float]]:
    """For each grasp along x, yield whether its two contacts face each other, and its cost, point and width."""
    half_finger = limits.finger_width / 2
    x_min, _, x_max, _ = section.bounds
    for x in np.arange(math.floor(x_min / _STEP), math.ceil(x_max / _STEP) + 1) * _STEP:
        window = (x - half_finger - _POSITION_ERROR, -1, x + half_finger + _POSITION_ERROR, 1)
        strip = section & shapely.box(*window)
        pad_strip = pad_section & shapely.box(*window)
        if strip.is_empty or pad_strip.is_empty:
            continue
        _, low, _, high = strip.bounds
        width = high - low
        contacts = np.array(
            [(strip & shapely.box(-1, y - _CONTACT_DEPTH, 1, y + _CONTACT_DEPTH)).bounds[::2] for y in (low, high)]
        )
        opposed_length = min(*contacts[:, 1], x + half_finger) - max(*contacts[:, 0], x - half_finger)
        taper = width - (pad_strip.bounds[3] - pad_strip.bounds[1])
        point = np.array([x, (low + high) / 2])
        along, across = np.abs(point - target)
        cost = along + across / 2 + width / 10 + 3 * (limits.finger_width - opposed_length + taper)
        yield opposed_length > 0, cost, point, width
