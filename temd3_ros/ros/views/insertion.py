"""Markers for the peg and the hole of `insert`."""

import numpy as np
from visualization_msgs.msg import Marker

from temd3_ros.core.spaces import Array
from temd3_ros.ros.transport.conversions import to_point
from temd3_ros.ros.views import markers
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.skills.insert import FLOOR, Insert

_WALL_THICKNESS = 0.02  # m
_FIXTURE_COLOUR = (0.8, 0.82, 0.9, 0.45)


def draw_peg(skill: Insert, tool: Pose) -> Marker:
    """`tool` is the upright pose of the TCP."""
    centre = Pose.upright(np.array([0, 0, skill.peg.height / 2 - skill.reach]))
    return markers.draw_part(skill.peg, tool * centre, "peg")


def draw_fixture(skill: Insert, mouth: Pose) -> Marker:
    """A simulated block around the true hole. It is translucent, so that the peg shows inside it."""
    inner = _compute_rim(skill, skill.hole.clearance)
    outer = _compute_rim(skill, skill.hole.clearance + _WALL_THICKNESS)
    down = np.array([0, 0, -1.0])
    strips = [
        (inner, outer),
        (outer, outer + (skill.hole.depth + FLOOR) * down),
        (inner + skill.hole.depth * down, inner),
    ]
    triangles = []
    for first, second in strips:
        next_first = np.roll(first, -1, axis=0)
        next_second = np.roll(second, -1, axis=0)
        triangles.append(np.hstack([first, second, next_second, first, next_second, next_first]))
    marker = markers.create_marker("fixture", Marker.TRIANGLE_LIST, (1, 1, 1), _FIXTURE_COLOUR, mouth)
    marker.points, marker.colors = markers.shade_triangles(np.reshape(triangles, (-1, 3, 3)), _FIXTURE_COLOUR)
    return marker


def draw_hole(skill: Insert, seated: Goal, is_met: bool) -> Marker:
    """The edges of the hole that a goal describes. `seated` is the TCP's pose with the peg fully inserted."""
    mouth = Pose.upright(seated.position - skill.seated(np.zeros(3)), seated.yaw or 0.0)
    top = _compute_rim(skill, skill.hole.clearance)
    bottom = top - [0, 0, skill.hole.depth]
    edges = np.hstack([top, np.roll(top, 1, axis=0), bottom, np.roll(bottom, 1, axis=0), top, bottom])
    colour = markers.GREEN if is_met else markers.RED
    marker = markers.create_marker("goal", Marker.LINE_LIST, (0.002, 0, 0), colour, mouth)
    marker.points = [to_point(corner) for corner in edges.reshape(-1, 3)]
    return marker


def _compute_rim(skill: Insert, offset: float) -> Array:
    """The peg's outline, `offset` m larger on each side, as rows of x, y and z=0."""
    return np.insert(np.multiply(skill.peg.shape.outline, 1 + offset / skill.half_size), 2, 0, axis=1)
