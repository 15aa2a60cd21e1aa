"""The part, between the camera and the fingers, and the guard against dropping it."""

import math

import numpy as np

from temd3_ros.control.gripper import Fingers
from temd3_ros.control.guards.camera import Camera, ObjectLostError
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.guards.slip import SlipMonitor
from temd3_ros.control.payload import Payload, bound_grasped_part, matches_gap
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import HEIGHT_ERROR
from temd3_ros.scene.shape import GRASP_DEPTH
from temd3_ros.scene.world import Pose, World

_SET_DOWN = 0.003  # m, beyond the clearance, within which a held part counts as resting
_MAX_HEIGHT_ERROR = 3 * HEIGHT_ERROR  # m between a free part's reported and resting height
_WORKSPACE_SLACK = 0.02  # m
_SLIP_FRACTION, _MAX_SLIP_THRESHOLD = 0.4, 0.004  # of the goal tolerance; m


class Hand:
    """Tracks one part's pose in the base frame: by the camera while it is free, and by the tool while it is held."""

    def __init__(self, envelope: Envelope, part: Part, upright: bool, fingers: Fingers) -> None:
        """An `upright` part is of no use to its skill once it has toppled."""
        self._profile = profile = envelope.arm.profile
        self._envelope, self._tooling = envelope, profile.tooling
        self.part, self.bench = part, envelope.bench
        self.fingers = fingers
        self.camera = Camera(profile.limits, part, upright)
        self._grasp: Pose | None = None  # of the held part, in the tool's frame
        self._slip_monitor: SlipMonitor | None = None
        self._slip = np.zeros(3)  # that `_grasp` includes
        self._checked_position: Array | None = None  # the last that was found inside the workspace
        self.payload: Payload | None = None
        self.tolerance = math.inf  # m: the tightest of its skills
        self.grasp_yaw = 0.0  # of the tool, when the camera last located the part in it
        # Of the tool point above the part's centre.
        self.grasp_height = max(part.height - GRASP_DEPTH + profile.tip_length, profile.lowest_tool) - part.height / 2

    @property
    def held(self) -> bool:
        return self._grasp is not None

    @property
    def hang(self) -> float:
        """Metres from the TCP down to the held part's bottom."""
        return 0.0 if self.payload is None else self.payload.depth

    def is_grasp_confirmed(self, now: float) -> bool:
        """Return False while the camera may be showing a slip that the held part's pose does not include yet."""
        return self._slip_monitor is None or self._slip_monitor.is_confirmed(now)

    def resting(self, position: Array) -> Array:
        """Return the position of a free part that is seen at `position`: it rests on its support."""
        return np.append(position[:2], self.bench.support(position) + self.part.height / 2)

    def get_part_pose(self, now: float, min_view_count: int) -> Pose:
        """Raise ObjectLostError if the pose is stale or outside the workspace, or `min_view_count` views float."""
        pose = self.camera.pose(now)
        if self.held:
            return pose
        positions = self.camera.moving_through() or [pose.position]
        if positions[-1] is not self._checked_position:
            low, high = self._envelope.box
            if all(np.maximum(low - position, position - high).max() > _WORKSPACE_SLACK for position in positions):
                raise ObjectLostError(f"the object, at {positions[-1].round(3).tolist()}, is outside the workspace")
            if self.camera.view_count >= min_view_count:
                self._check_support(pose.position)
            self._checked_position = positions[-1]
        return pose

    def lowest(self, world: World, tool: Array) -> float:
        """The tool point's height when the held part rests, with the tool above this place."""
        if world.part is None or not world.held:
            return -math.inf
        centre = tool + world.part.position - world.tool
        return self.bench.support(np.append(centre[:2], max(centre[2], world.part.position[2]))) + self.hang

    def follow(self, now: float, position: Array, yaw: float) -> None:
        """Each cycle, whatever the node's mode."""
        fingers, seen = self.fingers, self.camera.last_pose
        if not (fingers.moving or fingers.closed or self.held):
            return
        tool = Pose.upright(position, yaw)
        if not fingers.pinching:
            self._set_grasp(None)
            if fingers.moving and seen is not None and self._between(tool):  # they may hide it, and may move it
                self.camera.hide(now, seen)
            return
        if self._grasp is None:
            guess = tool * Pose.upright(-np.array([*self.part.shape.grasp, self.grasp_height]))
            pose = seen if seen is not None and self._between(tool) else guess
            self._begin_grasp(tool, pose, self.resting(pose.position)[2])
        assert self._grasp is not None and self._slip_monitor is not None
        if self._slip_monitor.update(now, tool, self.camera.take_positions()):
            shift, self._slip = self._slip_monitor.slip - self._slip, self._slip_monitor.slip
            self.grasp_yaw = yaw if shift[0] else self.grasp_yaw
            self._set_grasp(Pose(self._grasp.position + shift, self._grasp.rotation))
        self.camera.hide(now, tool * self._grasp)

    def close(self, now: float, world: World) -> None:
        self.fingers.close(now, self.part.shape.width if self._between(world.tool_pose) else 0.0)

    def may_open(self, world: World, going_to: Array | None = None) -> bool:
        """Only what rests on something may be let go of unasked."""
        if world.part is None or not self.held:
            return True
        slack = self._profile.limits.table_clearance + _SET_DOWN
        return all(
            self.bench.bears(tool + world.part.position - world.tool) and tool[2] < self.lowest(world, tool) + slack
            for tool in (world.tool, world.tool if going_to is None else going_to)
        )

    def account_for_fingers(self, now: float, tool: Pose) -> None:
        """Before a goal, explain fingers that are ajar without a command from this node, or raise GuardError.

        They stay unexplained only around a part that rests on its support, where it is safe to open them.
        """
        fingers, seen = self.fingers, self.camera.last_pose
        if seen is not None and now - self.camera.seen < self._profile.limits.object_timeout and self._between(tool):
            resting_height = self.resting(seen.position)[2]
            # The lower of the camera's height and the usual grasp's, so that setting it down never presses.
            heights = seen.position[2], tool.position[2] - self.grasp_height
            if max(heights) < resting_height + HEIGHT_ERROR:
                return
            if matches_gap(self.part, fingers.opening * fingers.profile.gap):
                fingers.adopt()
                self._begin_grasp(tool, seen, max(min(heights), resting_height))
                return
        raise GuardError(
            "the fingers are partly closed, and may hold something; call release to open them", Code.GUARD_GRIPPER
        )

    def _check_support(self, position: Array) -> None:
        error = position[2] - self.resting(position)[2]
        if abs(error) > _MAX_HEIGHT_ERROR + (self.part.largest[2] - self.part.height) / 2:
            where = "in the air" if error > 0 else "inside its support"
            raise ObjectLostError(
                f"the part is reported {1000 * abs(error):.0f} mm {where}. Check `object_offset` against the axes of "
                "the reported frame, and the profile's `table`; list what the part rests on under `obstacles`"
            )

    def _begin_grasp(self, tool: Pose, seen: Pose, height: float) -> None:
        """The fingers grip a part that the camera reports at `seen`, and whose centre is at `height`."""
        pose = Pose(np.append(seen.position[:2], height), seen.rotation)
        centring = Pose.upright(np.array([0, self.fingers.profile.held_at(self.part.shape.width), 0]))
        grasp = centring * self.part.gripped(tool.inverse() * pose)
        grasp_point = grasp.position + grasp.rotation[:, :2] @ self.part.shape.grasp
        reach = self._get_finger_reach()
        self._slip_monitor = SlipMonitor(
            expected=grasp.position + seen.position - pose.position,
            origin=seen.position,
            bounds=(-reach - grasp_point, reach - grasp_point),
            threshold=min(_SLIP_FRACTION * self.tolerance, _MAX_SLIP_THRESHOLD),
        )
        self._slip, self.grasp_yaw = np.zeros(3), tool.yaw
        self._set_grasp(grasp)

    def _set_grasp(self, grasp: Pose | None) -> None:
        self._grasp = grasp
        self.payload = None if grasp is None else bound_grasped_part(self.part, grasp)

    def _between(self, tool: Pose) -> bool:
        """The part was last seen between the fingers."""
        if (seen := self.camera.last_pose) is None:
            return False
        offset = (seen.position + seen.rotation[:, :2] @ self.part.shape.grasp - tool.position) @ tool.rotation
        return bool((np.abs(offset) < self._get_finger_reach()).all())

    def _get_finger_reach(self) -> Array:
        """Return the largest offset of the part's grasp point from the TCP at which the fingers can grip it."""
        tooling, size = self._tooling, self.part.largest
        depth = size[2] / 2 + tooling.tip_length + HEIGHT_ERROR
        return np.array([(size[0] + tooling.finger_size[0]) / 2, tooling.gap / 2, depth])
