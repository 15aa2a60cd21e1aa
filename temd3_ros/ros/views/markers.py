"""Builders of rviz markers. Lengths are in metres, and poses are in the frame that `Markers` publishes in."""

import textwrap
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np
from geometry_msgs.msg import Point
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from temd3_ros.core.spaces import Array
from temd3_ros.jobs.viewpoint import Viewpoint
from temd3_ros.ros.transport.conversions import to_point, to_pose
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.shape import Solid
from temd3_ros.scene.world import Goal, Pose, World, from_rpy
from temd3_ros.tasks.skills.skill import Skill

if TYPE_CHECKING:  # the simulators draw markers too, and load no torch
    from temd3_ros.agent.policy import Decision

MARKER_RATE = 10  # Hz
FULL_SPEED_MARKER_RATE = 4  # Hz, while training is not paced; drawing takes time from the updates
Colour = tuple[float, float, float, float]
GREEN = (0.3, 1.0, 0.4, 1.0)
RED = (1.0, 0.35, 0.3, 1.0)
AMBER = (1.0, 0.75, 0.1, 1.0)
WHITE = (1.0, 1.0, 1.0, 1.0)
BLUE = (0.1, 0.45, 0.85, 1.0)
_GOAL_COLOURS = {True: (0.1, 0.9, 0.2, 0.6), False: (0.95, 0.1, 0.1, 0.6)}
_ACTOR_COLOURS = ((0.0, 0.8, 1.0), (1.0, 0.5, 0.0))
_AXIS_COLOURS = [ColorRGBA(r=r, g=g, b=b, a=1.0) for r, g, b in np.eye(3).repeat(2, axis=0).tolist()]
_LIGHT_DIRECTION = np.array([0.48, 0.0, 0.88])
_Z_TO_X = Pose(np.zeros(3), from_rpy(np.array([0, np.pi / 2, 0])))
_ARROW_LENGTH = 0.15  # m for a full action
_SPACE_WIDTH = 0.4  # fraction of the text height
_TEXT_COLUMNS = 36
_LINE_GAP = 0.005  # m that rviz puts between lines, whatever their height
_PARAGRAPH_GAP = 0.5  # text heights


class Throttle:
    """Lets a publisher through at most `rate` times a second, and only while it has a subscriber."""

    def __init__(self, publisher: Any, rate: float) -> None:
        self.publisher = publisher
        self.rate = rate
        self._next = 0.0
        self.watched = False

    def is_due(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + 1 / self.rate
        self.watched = self.publisher.get_subscription_count() > 0
        return self.watched


class Markers(Throttle):
    """The publisher of `markers`. No marker is built while the topic has no subscriber."""

    def __init__(self, node: Node, frame: str = "base_link") -> None:
        super().__init__(node.create_publisher(MarkerArray, "markers", 5), MARKER_RATE)
        self.frame = frame

    def show(self, draw: Callable[[], list[Marker]]) -> None:
        if self.is_due():
            markers = draw()
            for marker in markers:
                marker.header.frame_id = self.frame  # with no stamp, which rviz reads as "the latest"
            self.publisher.publish(MarkerArray(markers=markers))


class Trail:
    """The last `max_length` TCP positions, as a line."""

    def __init__(self, max_length: int) -> None:
        self._points: deque[Point] = deque(maxlen=max_length)

    def clear(self) -> None:
        self._points.clear()

    def append(self, position: Array) -> None:
        self._points.append(to_point(position))

    def draw(self) -> Marker:
        if len(self._points) < 2:
            return erase("trail")
        marker = create_marker("trail", Marker.LINE_STRIP, (0.002, 0, 0), (1.0, 1.0, 1.0, 0.8))
        marker.points = list(self._points)
        return marker


def create_marker(
    name: str, kind: int, scale: Array | Sequence[float], colour: Colour, pose: Pose | Array | None = None
) -> Marker:
    """`name` is the marker's namespace. `pose` may be a position alone."""
    marker = Marker(ns=name, type=kind)
    marker.scale.x, marker.scale.y, marker.scale.z = map(float, scale)
    marker.color.r, marker.color.g, marker.color.b, marker.color.a = colour
    if isinstance(pose, Pose):
        marker.pose = to_pose(pose)
    elif pose is not None:
        marker.pose.position = to_point(pose)
    return marker


def erase(name: str) -> Marker:
    return Marker(ns=name, action=Marker.DELETE)


def draw_table(centre: Array, size: Array) -> Marker:
    return create_marker("table", Marker.CUBE, size, (0.8, 0.75, 0.65, 1.0), centre)


def draw_workcell(profile: Profile) -> list[Marker]:
    """The table and the obstacles."""
    drawn = [draw_table(*profile.table.slab)]
    for index, obstacle in enumerate(profile.obstacles, 1):
        marker = create_marker("obstacles", Marker.CUBE, obstacle.box, (0.85, 0.5, 0.2, 1.0), np.array(obstacle.centre))
        marker.id = index
        drawn.append(marker)
    return drawn


def draw_workspace(low: Array, high: Array) -> Marker:
    """As lines: rviz's Publish Point would hit a solid, however faint."""
    marker = create_marker("workspace", Marker.LINE_LIST, (0.002, 0, 0), (0.3, 0.6, 1.0, 0.5))
    corners = np.array(list(product(*zip(low, high, strict=True))))
    marker.points = [
        to_point(end) for edge in combinations(corners, 2) if (edge[0] != edge[1]).sum() == 1 for end in edge
    ]
    return marker


def draw_part(part: Part, pose: Pose, name: str = "block", colour: Colour = BLUE, margin: float = 0.0) -> Marker:
    """`margin` enlarges the part along each axis, so that it does not z-fight with another at the same pose."""
    shape = part.shape
    size = np.add(shape.size, margin)
    if shape.kind == "lying_cylinder":
        return create_marker(name, Marker.CYLINDER, size[::-1], colour, pose * _Z_TO_X)
    if shape.kind != "mesh":
        return create_marker(name, Marker.CUBE if shape.kind == "box" else Marker.CYLINDER, size, colour, pose)
    marker = create_marker(name, Marker.TRIANGLE_LIST, size / shape.size, colour, pose)
    marker.points, marker.colors = _triangulate_pieces(shape.pieces, colour)
    return marker


def shade_triangles(triangles: Array, colour: Colour) -> tuple[list[Point], list[ColorRGBA]]:
    """A triangle list's points and face colours, from `triangles` of shape (N, 3, 3), anticlockwise from outside.

    rviz's own lighting turns the back faces of a translucent triangle list black.
    """
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    brightness = 0.7 + 0.3 * normals @ _LIGHT_DIRECTION / np.linalg.norm(normals, axis=1).clip(min=1e-15)
    colours = [ColorRGBA(r=r, g=g, b=b, a=1.0) for r, g, b in np.outer(brightness, colour[:3]).tolist()]
    return [to_point(corner) for corner in triangles.reshape(-1, 3)], colours


def draw_goal(part: Part | None, goal: Goal, is_met: bool) -> Marker:
    """A translucent copy of `part` if the goal has a yaw, and otherwise a sphere that shows around a Fetch block."""
    if part is None or goal.yaw is None:
        return create_marker("goal", Marker.SPHERE, (0.08, 0.08, 0.08), _GOAL_COLOURS[is_met], goal.position)
    return draw_part(part, Pose.upright(goal.position, goal.yaw), "goal", _GOAL_COLOURS[is_met], margin=0.012)


def draw_axes(name: str, pose: Pose, length: float = 0.08) -> Marker:
    """The x, y and z axes of `pose`, in red, green and blue."""
    marker = create_marker(name, Marker.LINE_LIST, (0.003, 0, 0), WHITE, pose)
    marker.points = _create_axis_points(length)
    marker.colors = _AXIS_COLOURS
    return marker


def draw_text(name: str, text: str, position: Array, colour: Colour, height: float) -> Marker:
    """Text that faces the camera and is centred on `position`. `height` is that of one line."""
    marker = create_marker(name, Marker.TEXT_VIEW_FACING, (_SPACE_WIDTH * height, 0, height), colour, position)
    marker.text = text
    return marker


def draw_paragraphs(
    paragraphs: Sequence[tuple[str, str, Colour]], viewpoint: Viewpoint, centre: float, top: float
) -> list[Marker]:
    """Wrap and stack texts, each given as a namespace, a text and a colour. An empty text is erased.

    `centre` and `top` are in text heights, to the right of and above the centre of the screen at `viewpoint`.
    """
    drawn = []
    for name, text, colour in paragraphs:
        lines = [line for part in text.splitlines() for line in textwrap.wrap(part, _TEXT_COLUMNS)]
        if not lines:
            drawn.append(erase(name))
            continue
        height = len(lines) * (1 + _LINE_GAP / viewpoint.text_height)
        position = viewpoint.compute_position(centre, top - height / 2)
        drawn.append(draw_text(name, "\n".join(lines), position, colour, viewpoint.text_height))
        top -= height + _PARAGRAPH_GAP
    return drawn


def draw_proposals(tool: Array, moves: Array, first_won: bool) -> list[Marker]:
    """An arrow from `tool` for each row of `moves`, in full actions. The chosen actor's is thick and opaque."""
    arrows = []
    for index, move in enumerate(moves):
        is_chosen = first_won == (index == 0)
        width = 0.008 if is_chosen else 0.004
        colour = (*_ACTOR_COLOURS[index], 1.0 if is_chosen else 0.5)
        arrow = create_marker(f"actor{index + 1}", Marker.ARROW, (width, 2 * width, 0), colour)
        arrow.points = [to_point(tool), to_point(tool + _ARROW_LENGTH * move[:3])]
        arrows.append(arrow)
    return arrows


def draw_skill_proposals(skill: Skill, world: World, state: Array, decision: "Decision") -> list[Marker]:
    """The TCP motion that each actor proposes in the first row of `decision`, which was taken on `state`."""
    moves = [skill.step(world, state, action).end - world.tool for action in decision.proposals[:, 0]]
    return draw_proposals(world.tool, np.array(moves) / skill.stride, decision.first_won[0])


def erase_proposals() -> list[Marker]:
    return [erase("actor1"), erase("actor2")]


@cache
def _create_axis_points(length: float) -> list[Point]:
    return [to_point(end) for axis in np.eye(3) for end in (0 * axis, length * axis)]


@cache
def _triangulate_pieces(pieces: tuple[Solid, ...], colour: Colour) -> tuple[list[Point], list[ColorRGBA]]:
    import coal  # only a mesh needs it, and it is slow to import

    faces = []
    for piece in pieces:
        corners = coal.StdVec_Vec3s()
        corners.extend(list(np.array(piece)))
        hull = coal.Convex.convexHull(corners, True, "Qt")
        vertices = hull.points()
        for index in range(hull.num_polygons):
            face = vertices[[hull.polygons(index)[corner] for corner in range(3)]]
            is_outward = np.linalg.det(face - vertices.mean(axis=0)) > 0
            faces.append(face if is_outward else face[::-1])
    return shade_triangles(np.array(faces), colour)
