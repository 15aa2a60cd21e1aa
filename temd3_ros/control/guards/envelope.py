"""Where the arm may go: joint limits, the workspace, the table, singularities and collisions.

An arm that is already past a bound may still move, as long as that takes it no further past.
"""

import math
from collections.abc import Collection

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.collision import Collisions, missing_geometry
from temd3_ros.control.guards.joint_states import LostTrackError
from temd3_ros.control.payload import Payload
from temd3_ros.control.violation import Violation, ViolationCode
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.scene.bench import Bench

# Targets lie this far inside the box, as a straight line in joint space bows a little.
_INSET = 0.001
MAX_TILT = 0.15  # rad
_SLOWEST = 0.2  # share of the speed that is left at a singularity's stop
_PATH_STEP = 0.02  # rad between the poses that are checked on the way home
_SLACK = 1e-9
_HAND_RADIUS = _HAND_HEIGHT = 0.12  # m, where the URDF does not tell
_WRIST_ROOM = 0.2  # rad that a plan leaves for the policy's own turns
_REACHED = 0.002  # m
_SOLUTIONS = 6
WORKSPACE_EDGE = Violation(ViolationCode.WORKSPACE, "the edge of the workspace")
_PAYLOAD_FAULT = Violation(ViolationCode.COLLISION, "a collision between the table and what the tool may hold")


class Envelope:
    def __init__(self, arm: Arm) -> None:
        self.arm = arm
        self.bench = Bench(arm.profile)
        profile = arm.profile
        self._limits = profile.limits
        self.floor = profile.table.centre[2] + profile.tip_length + profile.limits.table_clearance
        self.box = np.array(profile.workspace.low), np.array(profile.workspace.high)
        self._low, self._high = np.maximum(self.box[0], [-np.inf, -np.inf, self.floor]), self.box[1]
        self.unchecked = missing_geometry(arm)
        self._collisions = None if self.unchecked else Collisions(arm)
        self.hand_radius = _HAND_RADIUS if self._collisions is None else self._collisions.hand_radius
        self.hand_height = _HAND_HEIGHT if self._collisions is None else self._collisions.hand_height
        self._payload: Payload | None = None
        self._payload_floor = -math.inf  # TCP height at which the payload touches the table
        self._may_set_down = False
        if self._collisions is not None and (link := self._collisions.in_table):
            raise Temd3Error(
                f"at `home`, {link} is inside the table. Check the `table`, and that link's collision shape"
            )
        if fault := self.start_fault(arm.home):
            raise Temd3Error(f"the profile's `home` is no place to start from: {fault}")

    def check_neighbours(self, known: Collection[str]) -> None:
        """Collisions are foreseen from where joints stand, so a guess at one is no guard."""
        if unheard := [name for name in self.arm.neighbour_joints if name not in known and not self.unchecked]:
            raise LostTrackError(
                f"no joint state has named {unheard[0]}, which moves something that the arm could hit. Add its topic "
                "to the profile's `joint_state_topics`, or say where it stands in `other_joints`"
            )

    def check_goal(self, goal: Array) -> None:
        if not np.isfinite(goal).all():
            raise Temd3Error(f"the goal {goal.tolist()} is not finite")
        if (goal < self.box[0]).any() or (goal > self.box[1]).any():
            low, high = (corner.tolist() for corner in self.box)
            raise Temd3Error(f"the goal {goal.round(3).tolist()} is outside the workspace, {low} to {high}")

    def clamp(self, position: Array) -> Array:
        """The nearest tool position inside the workspace and above the table."""
        return position.clip(self._low + _INSET, self._high - _INSET)

    def start_fault(self, joints: Array, any_yaw: bool = False) -> Violation | None:
        """Why a policy cannot take over from this pose."""
        tool, yaw = self.arm.place(joints)
        if self._outside(tool) > self._limits.blocked_distance:
            message = f"the tool, at {tool.round(3).tolist()}, is outside the workspace or below the table"
            return Violation(ViolationCode.WORKSPACE, message)
        if self.arm.tilt(joints) > MAX_TILT:
            return Violation(ViolationCode.ORIENTATION, "the tool is not upright")
        if abs(yaw) > MAX_TILT and not any_yaw:
            return Violation(ViolationCode.ORIENTATION, "the wrist is turned, and this policy cannot turn it")
        if self.arm.condition(joints) > 1.1 * self._limits.singularity_stop:
            return Violation(ViolationCode.SINGULARITY, "the arm is at a singularity")
        return self._collision(joints[None])

    def reach(self, position: Array, turn: float, joints: Array) -> Array | Violation:
        """Solve IK for a TCP at `position` (m, base frame), rotated by `turn` (rad) from its yaw at `joints`."""
        arm = self.arm
        if self._outside(position) > _REACHED:
            return WORKSPACE_EDGE
        yaw, joints = arm.place(joints)[1] + turn, arm.turned(joints, turn)
        for _ in range(_SOLUTIONS):
            joints = arm.solve(position, joints, yaw)
            if not arm.lower[-1] + _WRIST_ROOM < joints[-1] < arm.upper[-1] - _WRIST_ROOM:
                return Violation(ViolationCode.JOINT_LIMIT, f"the limit of {arm.profile.joints[-1]}")
            if math.dist(arm.tool(joints), position) < _REACHED:
                return self._pose_fault(arm.home, joints) or self._collision(joints[None]) or joints
        return Violation(ViolationCode.REACH, "the end of the arm's reach")

    def attach(self, payload: Payload | None, may_set_down: bool = False) -> None:
        """Keep `payload` clear of the obstacles, and above the table unless a skill `may_set_down` what it handles."""
        self._may_set_down = may_set_down
        if payload is self._payload:
            return
        self._payload = payload
        self._payload_floor = -math.inf if payload is None else self.bench.table_height + payload.depth
        if self._collisions is not None:
            self._collisions.attach(payload)

    def motion_fault(self, start: Array, points: Array, in_workspace: bool) -> Violation | None:
        """Why a motion through these control points, to a stop at the last, is not safe.

        The way home is checked beforehand.
        """
        if fault := self._joint_fault(start, points.min(axis=0), points.max(axis=0)):
            return fault
        if not in_workspace:
            return None
        tools = np.array([self.arm.tool(joints) for joints in points])
        if (outside := self._outside(tools)) > 0 and outside > self._outside(self.arm.tool(start)) + _SLACK:
            return Violation(ViolationCode.WORKSPACE, "the edge of the workspace, or the table")
        lowest = math.inf if self._may_set_down else tools[:, 2].min()
        if lowest < self._payload_floor and lowest < self.arm.tool(start)[2] - _SLACK:
            return _PAYLOAD_FAULT
        return self._pose_fault(start, points[-1]) or self._collision(points)

    def path_fault(self, start: Array, end: Array) -> Violation | None:
        """Why the straight joint path home is not safe. It may begin outside the workspace."""
        tool = self.arm.tool(start)
        lowest, outside = min(self.floor, tool[2]), self._outside(tool)
        lowest_with_payload = min(self._payload_floor, tool[2])
        path = np.linspace(start, end, int(np.abs(end - start).max() / _PATH_STEP) + 2)
        for joints in path[1:]:
            tool = self.arm.tool(joints)
            if tool[2] < lowest - _INSET:
                return Violation(ViolationCode.WORKSPACE, "the tool would go below the table")
            if tool[2] < lowest_with_payload - _INSET:
                return _PAYLOAD_FAULT
            if outside == 0 and self._outside(tool) > _INSET:
                return Violation(ViolationCode.WORKSPACE, "the tool would leave the workspace")
        return self._collision(path[1:])

    def speed_share(self, joints: Array) -> float:
        """1 away from singularities, and less towards one."""
        slow, stop = self._limits.singularity_slow, self._limits.singularity_stop
        return 1 - (1 - _SLOWEST) * min(max((self.arm.condition(joints) - slow) / (stop - slow), 0), 1)

    def _outside(self, tool: Array) -> float:
        return float(np.maximum(self._low - tool, tool - self._high).max(initial=0.0))

    def _joint_fault(self, start: Array, lowest: Array, highest: Array) -> Violation | None:
        arm = self.arm
        inside = (lowest >= np.minimum(arm.lower, start) - _SLACK) & (highest <= np.maximum(arm.upper, start) + _SLACK)
        if inside.all():
            return None
        return Violation(ViolationCode.JOINT_LIMIT, f"the limit of {arm.profile.joints[inside.argmin()]}")

    def _pose_fault(self, start: Array, end: Array) -> Violation | None:
        arm = self.arm
        condition = arm.condition(end)
        if condition > self._limits.singularity_stop and condition > arm.condition(start):
            return Violation(ViolationCode.SINGULARITY, "a singularity")
        if (tilt := arm.tilt(end)) > MAX_TILT and tilt > arm.tilt(start):
            return Violation(ViolationCode.REACH, "the end of the upright tool's reach")
        return None

    def _collision(self, path: Array) -> Violation | None:
        pair = self._collisions and self._collisions.along(path)
        return Violation(ViolationCode.COLLISION, f"a collision between {pair}") if pair else None
