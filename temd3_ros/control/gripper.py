"""The fingers: fully open or closed with limited force, and watched until they get there."""

import math
from dataclasses import replace

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.core.trajectory import Grip
from temd3_ros.scene.joint_limits import required_limit

_ARRIVED = 0.04  # share of the stroke
_STALL_SECONDS = 0.2
_QUICKEST = 0.25  # seconds for a stroke; some URDFs give fingers a metre a second
# Each finger meets a part at this speed, in m/s, from this many metres away. A faster one knocks it against the table.
_MEETING_SPEED, _MEETING_DISTANCE = 0.04, 0.008
_START_SECONDS = 1.5  # Franka's hand may take a second to begin
# A hand that grasps by width keeps pressing only if it stops within 5 mm of the width that it was sent.
_WIDTH_TOLERANCE, _SQUEEZE = 0.005, 0.003
_SHORT_OF_OPEN = 0.002  # m; it also refuses a width above the one that it measured when it homed
_GRIP_DURATION = 1e8  # seconds; once a trajectory has ended, its controller's `goal_time` can release the grip
_COASTING_SECONDS = 0.6  # after a stop command, for which the fingers may still move
_MAX_REPORT_PERIOD = 0.5  # seconds between the states of moving fingers


def is_ajar(opening: float) -> bool:
    """Return whether fingers at this fraction of their stroke are neither open nor shut, as around an object."""
    return _ARRIVED < opening < 1 - _ARRIVED


class Fingers:
    """Openings are shares of the stroke; 1 is open."""

    def __init__(self, arm: Arm) -> None:
        assert arm.profile.gripper is not None
        self.profile = gripper = arm.profile.gripper
        direction = arm.slide_direction(gripper.joints[0])
        if direction is not None and abs(direction[1]) < 0.97:
            raise Temd3Error("at `home` the fingers should open along the base frame's y axis, as they do in the task")
        speeds = [required_limit(arm.urdf, name, "velocity", arm.profile.joint_limits) for name in gripper.joints]
        speed = arm.profile.limits.speed_share * min(speeds)
        self._stroke_time = max(abs(gripper.open - gripper.closed) / speed, _QUICKEST)
        self._signs = tuple(gripper.signed.values())
        self.by_width = gripper.grasps_by_width(slides=direction is not None)
        self._wanted: float | None = None  # None until this node has told them anything
        self._unsent: Grip | None = None
        self._asked = self._last_moved = 0.0
        self._began = self._mark = self.opening = 0.0
        self.closed = False  # told to close, whether or not something is between them
        self.moving = False
        self.is_measured = False
        self._measure_time = self._coasting_end = -math.inf

    @property
    def ajar(self) -> bool:
        return is_ajar(self.opening)

    @property
    def pinching(self) -> bool:
        """At rest, and kept from closing by something."""
        short = self._wanted is not None and self.opening > self._wanted + _ARRIVED / 2
        return self.closed and not self.moving and self.ajar and short

    @property
    def slipping(self) -> bool:
        """They have stopped too far from the width that they were sent for the hand to keep pressing."""
        error = abs(self.opening - (self._wanted or 0.0)) * self.profile.gap
        return self.by_width and self.pinching and error > _WIDTH_TOLERANCE

    @property
    def commanded(self) -> bool:
        """They are where this node sent them, or on their way."""
        return self._wanted is not None

    @property
    def unexplained(self) -> bool:
        """Ajar, and not by this node's doing."""
        return self.ajar and not self.commanded

    def measure(self, now: float, position: float | None, report_period: float = 0.0) -> None:
        """`position` is the first joint's, or None until it is reported. `report_period` is in seconds."""
        self.is_measured, self._measure_time = position is not None, now
        if position is not None:
            self.opening = self.profile.compute_opening(position)
        if self._wanted is None:
            return
        if not self.moving and not self.closed and now < self._coasting_end:
            self._mark = self.opening
            return
        if not self.moving:
            # Closed fingers go on closing if the object turns or is lost. Any other change is someone else's.
            change = self.opening - self._mark
            if change > 2 * _ARRIVED or (change < -2 * _ARRIVED and not self.closed):
                self._wanted, self.closed = None, False
            self._mark = min(self._mark, self.opening) if self.closed else self._mark
            return
        if abs(self.opening - self._mark) > _ARRIVED / 2:
            self._mark, self._last_moved = self.opening, now
        paused = now - self._last_moved > max(_STALL_SECONDS, 1.5 * min(report_period, _MAX_REPORT_PERIOD))
        # Between a grasp's width and the object's there are only millimetres, so it is over when they stop.
        arrived = abs(self.opening - self._wanted) < _ARRIVED and not (self.closed and self._wanted > 0)
        stalled = self.closed and paused and self._began - self.opening > _ARRIVED
        if arrived or stalled:
            self.moving, self._mark = False, self.opening
        elif now - self._asked > 2 * self._stroke_time + _START_SECONDS:
            self.moving, self._wanted, self.closed = False, None, False
            moved = abs(self.opening - self._began) > _ARRIVED
            raise GuardError(
                f"the gripper is not following: its fingers {'stuck' if moved else 'did not move'}", Code.GUARD_GRIPPER
            )

    def open(self, now: float) -> None:
        target = 1 - self.by_width * _SHORT_OF_OPEN / self.profile.gap
        if self.by_width and self.opening > target - _ARRIVED / 4:  # such a hand grasps at any narrower goal
            self.halt()
            self._wanted, self._mark, self.closed = self.opening, self.opening, False
        elif self.closed or self._wanted is None or (not self.moving and self.opening < 1 - _ARRIVED):
            self._send(now, target, closed=False)

    def close(self, now: float, width: float = 0.0) -> None:
        """`width` is that of the object between them, in metres."""
        if not self.closed:
            self._send(now, self.by_width * max(width - _SQUEEZE, 0.0) / self.profile.gap, closed=True)
            near = (width + 2 * _MEETING_DISTANCE) / self.profile.gap
            if width and self._unsent is not None:
                near, slowly = min(near, self.opening), self.profile.gap / 2 / _MEETING_SPEED
                first = max((self.opening - near) * self._stroke_time, CYCLE)
                seconds = first + near * max(self._stroke_time, slowly)
                self._unsent = replace(self._unsent, seconds=seconds, by_way_of=(first, self._position(near)))

    def adopt(self) -> None:
        """Take over a grip that they already have, without sending anything that could loosen it."""
        self._wanted, self._mark, self.closed = self.opening - _ARRIVED, self.opening, True

    def halt(self) -> None:
        """Stop fingers that are on their way. A finished grasp keeps its grip."""
        if self.moving:
            self._unsent = Grip(self._position(self.opening), self._stroke_time / 2, stop=True, signs=self._signs)
            may_still_grip = not self.closed and is_ajar(self._began) and self.opening < self._began + _ARRIVED
            self._wanted = None if may_still_grip else self.opening
            self._mark, self.moving, self.closed = self.opening, False, False
            self._coasting_end = self._measure_time + _COASTING_SECONDS

    def command(self) -> Grip | None:
        grip, self._unsent = self._unsent, None
        return grip

    def _send(self, now: float, opening: float, closed: bool) -> None:
        self._wanted, self.closed, self.moving = opening, closed, True
        self._asked = self._last_moved = now
        self._began = self._mark = self.opening
        # Always the whole stroke's time: around an object, the controller's command is already at `closed`.
        hold_seconds = _GRIP_DURATION * closed
        self._unsent = Grip(self._position(opening), self._stroke_time, signs=self._signs, hold_seconds=hold_seconds)

    def _position(self, opening: float) -> float:
        return float(np.interp(opening, [0, 1], [self.profile.closed, self.profile.open]))


class BareTool(Fingers):
    """The fingers of an arm that has none, which are shut for ever."""

    def __init__(self) -> None:
        self.opening, self.closed, self.moving, self._wanted, self._unsent = 0.0, True, False, 0.0, None
        self.is_measured = True

    @property
    def slipping(self) -> bool:
        return False

    def open(self, now: float) -> None:
        raise Temd3Error("the arm's profile has no gripper")
