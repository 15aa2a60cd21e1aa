"""The straight retraction that precedes any other motion while the tool may be inside or beside an object.

The node knows that the tool is free only at `home`, or where its own last motion left it. After a restart, a jog or a
motion by other software, a peg may be seated or the fingers may surround a part.
"""

import math
from typing import NamedTuple

import numpy as np

from temd3_ros.control.guards.envelope import MAX_TILT, Envelope
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.payload import Payload
from temd3_ros.control.planned import HOVER
from temd3_ros.control.stream import Stream
from temd3_ros.control.violation import Violation
from temd3_ros.core.requests import Code, CodedError
from temd3_ros.core.spaces import Array
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

RETRACT_SPEED = 0.02  # m/s
_WAYPOINT_SPACING = 0.002  # m; joint interpolation over longer segments bends the TCP's path
_LOOKAHEAD_COUNT = 2  # waypoints
_PATH_TOLERANCE = 0.0005  # m
_AXIS_TOLERANCE = 0.01  # m from the axis of a known hole
_MOVED_DISTANCE = 0.005  # m from the last position under this node's control
_HOME_DISTANCE = 0.02  # m
_DEFAULT_DEPTH = 0.05  # m: the assumed insertion depth of a held object, and height of an object on the table
_BARE_TOOL_HEIGHT = 0.12  # m above the support; a bare flange may carry an undeclared peg


class RetractPlan(NamedTuple):
    """Joint waypoints, shape (count, joints), from the present pose. A single row means that no retraction is due."""

    waypoints: Array
    is_in_hole: bool  # the payload may be inside a fixture, so it is exempt from collision checks


class RetractMotion:
    """Moves the TCP back along the tool axis at constant orientation. Positions are in metres, in the base frame."""

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._arm = envelope.arm
        self._extraction_distance = 0.0  # that frees any peg of the loaded skills
        self._max_part_height = 0.0
        self.is_in_hole = False
        self._end: Array | None = None  # TCP position that must be reached before any other motion
        self._last_joints: Array | None = None  # measured while this node had the controller
        self._waypoints: Array | None = None
        self._index = 0

    @property
    def is_active(self) -> bool:
        return self._waypoints is not None

    def add_skill(self, skill: Skill) -> None:
        if isinstance(skill, Insert):
            distance = skill.hole.depth + 2 * skill.height_error + skill.max_slip + _WAYPOINT_SPACING
            self._extraction_distance = max(self._extraction_distance, distance)
        elif skill.part is not None:
            self._max_part_height = max(self._max_part_height, skill.part.largest[2])

    def record_joints(self, joints: Array) -> None:
        """Call each cycle in which this node has the controller."""
        self._last_joints = joints

    def set_hole_exit(self, position: Array | None) -> None:
        """`position` is the TCP position above the hole that a skill works in, or None."""
        self._end = position
        self.is_in_hole = position is not None

    def plan(self, measured: Array, stream: Stream | None, payload: Payload | None, is_homing: bool) -> RetractPlan:
        """Return the retraction that is due at the `measured` joints, or raise CodedError if it is not safe."""
        arm = self._arm
        joints = measured if stream is None or stream.settled else stream.stop
        start = arm.pose(joints)
        direction = -start.rotation @ arm.profile.tool_direction
        distance = self._get_distance_to_end(start.translation, direction)
        is_in_hole = self.is_in_hole and distance > 0
        is_known, is_upright = self._is_state_known(measured), arm.tilt(joints) <= MAX_TILT
        height, precaution = start.translation[2], 0.0
        if not is_known:
            precaution = self._get_extraction_distance(payload, is_upright)
            is_in_hole |= payload is not None and payload.includes_peg
        # A skill lifts the tool from beside its own part, but the way home is a straight line in joint space.
        if is_upright and (not is_known or (is_homing and payload is None and not self._is_at_home(measured))):
            precaution = max(precaution, self._get_clear_height(start.translation) - height)
        distance = max(distance, min(precaution, self._envelope.box[1][2] - _WAYPOINT_SPACING - height))
        waypoints = [joints]
        count = math.ceil(distance / _WAYPOINT_SPACING) if distance > _PATH_TOLERANCE else 0
        for offset in np.linspace(0, distance, count + 1)[1:]:
            position = start.translation + offset * direction
            waypoints.append(arm.solve_pose(position, start.rotation, waypoints[-1]))
            if math.dist(arm.tool(waypoints[-1]), position) > _PATH_TOLERANCE:
                raise _make_retract_error("the end of the arm's reach")
        is_in_hole &= count > 0
        self._envelope.attach(None if is_in_hole else payload)
        if count and (fault := self._envelope.path_fault(joints, waypoints[-1])):
            raise _make_retract_error(fault)
        return RetractPlan(np.array(waypoints), is_in_hole)

    def start(self, plan: RetractPlan) -> None:
        is_due = len(plan.waypoints) > 1
        self._waypoints = plan.waypoints if is_due else None
        self._end = self._arm.tool(plan.waypoints[-1]) if is_due else None
        self._index = 0
        self.is_in_hole = plan.is_in_hole

    def update(self, stream: Stream) -> None:
        """Set the stream's target. Call each cycle while `is_active`."""
        waypoints = self._waypoints
        assert waypoints is not None
        last_index = len(waypoints) - 1
        if self._index == last_index and stream.finished and not stream.limited_by and not stream.paused:
            self._waypoints = None
            self.set_hole_exit(None)
            return
        if self._index > 0 and stream.settled and stream.limited_by:
            raise GuardError(f"the retraction of the tool is stopped by {stream.limited_by}", Code.BLOCKED)
        nearest = int(np.abs(waypoints - stream.ahead).max(axis=1).argmin())
        self._index = min(nearest + _LOOKAHEAD_COUNT, last_index)
        joint_step = float(np.abs(waypoints[self._index] - waypoints[self._index - 1]).max())
        stream.target = waypoints[self._index]
        stream.pace = RETRACT_SPEED * joint_step / _WAYPOINT_SPACING
        stream.floor = -math.inf

    def _get_distance_to_end(self, position: Array, direction: Array) -> float:
        if self._end is None:
            return 0.0
        distance = float((self._end - position) @ direction)
        return distance if math.dist(position + distance * direction, self._end) < _AXIS_TOLERANCE else 0.0

    def _is_state_known(self, measured: Array) -> bool:
        arm = self._arm
        position = arm.tool(measured)
        if self._last_joints is not None and math.dist(position, arm.tool(self._last_joints)) < _MOVED_DISTANCE:
            return True
        return self._is_at_home(measured)

    def _is_at_home(self, joints: Array) -> bool:
        return math.dist(self._arm.tool(joints), self._arm.tool(self._arm.home)) < _HOME_DISTANCE

    def _get_extraction_distance(self, payload: Payload | None, is_upright: bool) -> float:
        """Return the distance that frees a seated payload, or open fingers from around a seated peg."""
        if payload is not None:
            return max(self._extraction_distance, _DEFAULT_DEPTH)
        return self._extraction_distance * is_upright

    def _get_clear_height(self, position: Array) -> float:
        """Return the TCP height above the objects that may stand beside `position`."""
        profile = self._arm.profile
        height = _BARE_TOOL_HEIGHT if profile.gripper is None else _DEFAULT_DEPTH + HOVER
        return self._envelope.bench.support(position) + profile.tip_length + max(height, self._max_part_height + HOVER)


def _make_retract_error(cause: Violation | str) -> CodedError:
    return CodedError(
        f"the tool may be inside or beside an object, and its straight retraction is stopped by {cause}. Call release "
        "if it holds something that can be let go of here, or jog the arm clear with its own controls",
        Code.BLOCKED,
    )
