"""Commanding the arm from rviz: buttons, and a goal handle. Only a button submits a request."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import PoseStamped, Quaternion
from rclpy.node import Node
from visualization_msgs.msg import InteractiveMarker, InteractiveMarkerFeedback, Marker
from visualization_msgs.msg import InteractiveMarkerControl as Control

from temd3_ros.core.requests import Request
from temd3_ros.jobs.viewpoint import compute_arm_viewpoint
from temd3_ros.ros.nodes.base import LATCHED
from temd3_ros.ros.transport.conversions import from_point, from_quaternion, to_point, to_pose
from temd3_ros.ros.views import markers
from temd3_ros.ros.views.marker_server import MarkerServer
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import Goal, Pose
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

HANDLE_TOPIC = "controls/goal_handle"
PANEL_CENTRE = 22  # text heights to the right of the screen's centre
_BUTTON_SIZE = (0.1, 8.0, 2.2)  # text heights: thickness, width and height
_BUTTON_GAP = 0.4  # text heights
_TOP_ROW = 19  # text heights above the screen's centre
_BUTTON_COLOURS = {"enable": (0.1, 0.6, 0.2, 1.0), "disable": (0.9, 0.1, 0.1, 1.0), "run": (0.1, 0.4, 0.9, 1.0)}
_GREY = (0.5, 0.5, 0.55, 1.0)
_HANDLE_COLOUR = (1.0, 0.3, 0.9, 0.55)
_SUBMITTED_HANDLE_COLOUR = (1.0, 1.0, 1.0, 0.12)  # so that the goal's own marker shows through it
_MIN_HANDLE_SCALE = 0.15  # m
_X_AXIS_UP = Quaternion(y=-math.sqrt(0.5), w=math.sqrt(0.5))  # a control acts along, or about, its own x axis


class Controls:
    """The interactive markers under `controls/`, in the base frame.

    The handle's pose is that of the part's own frame, of a hole's mouth, or of the TCP.
    """

    def __init__(
        self, node: Node, profile: Profile, skills: Mapping[str, Skill], submit: Callable[[Request, bool], object]
    ) -> None:
        """`submit` takes a request, and whether it is unattended. It returns None if the request has begun."""
        self._skills = skills
        self._submit = submit
        self._frame = profile.base_frame
        self._viewpoint = compute_arm_viewpoint(profile, skills.values())
        self._server = MarkerServer(node, "controls", self._frame, self._on_feedback)
        self._skill = max(skills.values(), key=lambda skill: skill.planned)  # whose part the handle shows
        part = self._skill.part
        rows = [["enable", "disable"], ["home", "release"], *([f"run {name}"] for name in skills)]
        for row_index, names in enumerate(rows):
            for name in names:
                self._add_button(name, row_index, names.index(name) - (len(names) - 1) / 2, 2 / len(names))
        self._move_handle(Goal(np.add(profile.table.centre, [0, 0, 0.1 if part is None else part.height / 2]), 0.0))
        for qos in (LATCHED, 1):  # a transient-local subscription matches no volatile publisher
            node.create_subscription(PoseStamped, HANDLE_TOPIC, self._on_handle_pose, qos)

    def _move_handle(self, goal: Goal, colour: markers.Colour = _HANDLE_COLOUR) -> None:
        skill = self._skill
        self._goal = goal
        part = skill.peg if isinstance(skill, Insert) else skill.part
        if part is None:
            body = markers.create_marker("", Marker.SPHERE, (0.045, 0.045, 0.045), colour)
        else:
            height = part.height / 2 if isinstance(skill, Insert) else 0.0  # a peg stands on the mouth
            body = markers.draw_part(part, Pose.upright(np.array([0, 0, height])), "", colour, margin=0.009)
        scale = max(_MIN_HANDLE_SCALE, 0.0 if part is None else 3 * part.radius)
        modes = {"slide": Control.MOVE_PLANE, "lift": Control.MOVE_AXIS}
        if skill.planned:
            modes["turn"] = Control.ROTATE_AXIS
        # rviz draws arrows and a ring for the controls that have no markers.
        controls = [Control(name=name, interaction_mode=mode, orientation=_X_AXIS_UP) for name, mode in modes.items()]
        controls[0].markers = [body]
        controls[0].always_visible = True
        pose = to_pose(Pose.upright(goal.position, goal.yaw or 0.0))
        self._server.set_marker(InteractiveMarker(name="goal", pose=pose, scale=scale, controls=controls))

    def _add_button(self, name: str, row: int, column: float, column_span: float) -> None:
        """`column` is counted from the panel's centre."""
        unit = self._viewpoint.text_height
        thickness, width, height = _BUTTON_SIZE
        size = unit * np.array([thickness, column_span * (width + _BUTTON_GAP) - _BUTTON_GAP, height])
        colour = _BUTTON_COLOURS.get(name.split()[0], _GREY)
        plate = markers.create_marker("", Marker.CUBE, size, colour)
        label = markers.draw_text(
            "", name[0].upper() + name[1:], unit * np.array([-0.2, 0, -0.25]), markers.WHITE, unit
        )
        control = Control(
            name=name,
            interaction_mode=Control.BUTTON,
            orientation_mode=Control.VIEW_FACING,
            always_visible=True,
            markers=[plate, label],
        )
        right = PANEL_CENTRE + column * (width + _BUTTON_GAP)
        position = self._viewpoint.compute_position(right, _TOP_ROW - row * (height + _BUTTON_GAP))
        pose = PoseMessage(position=to_point(position))
        self._server.set_marker(InteractiveMarker(name=name, pose=pose, scale=unit, controls=[control]))

    def _on_feedback(self, feedback: InteractiveMarkerFeedback) -> None:
        if feedback.marker_name != "goal":
            if feedback.event_type == feedback.BUTTON_CLICK:
                self._on_click(feedback.marker_name)
        elif (goal := _read_goal(feedback.pose)) is not None:
            if feedback.event_type == feedback.POSE_UPDATE:
                self._goal = goal
            elif feedback.event_type == feedback.MOUSE_UP:
                self._move_handle(goal)

    def _on_handle_pose(self, message: PoseStamped) -> None:
        if message.header.frame_id in ("", self._frame) and (goal := _read_goal(message.pose)) is not None:
            self._move_handle(goal)

    def _on_click(self, button: str) -> None:
        command, _, name = button.partition(" ")
        if command != "run":
            self._submit(Request.model_validate({"command": command}), True)
            return
        skill = self._skills[name]
        position, yaw = self._goal
        if skill.part is not None and self._skill.part is not None:  # the handle may show a part of another height
            position = np.add(position, [0, 0, (skill.part.height - self._skill.part.height) / 2])
        position, yaw = skill.as_given(Goal(position, yaw if skill.planned else None))
        degrees = None if yaw is None else math.degrees(yaw)
        # Attended, so that the goal ends with its result and the arm never returns to it by itself.
        if self._submit(Request(skill=name, position=tuple(position.tolist()), degrees=degrees), False) is None:
            self._move_handle(self._goal, _SUBMITTED_HANDLE_COLOUR)


def compute_panel_bottom(skill_count: int) -> float:
    """Where text may begin under the buttons, in text heights above the screen's centre."""
    return _TOP_ROW - (2 + skill_count) * (_BUTTON_SIZE[2] + _BUTTON_GAP)


def _read_goal(pose: PoseMessage) -> Goal | None:
    """The position and yaw of `pose`, or None if they are not finite."""
    x, y, z, w = from_quaternion(pose.orientation).tolist()
    yaw = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    position = from_point(pose.position)
    return Goal(position, yaw) if np.isfinite([*position, yaw]).all() else None
