"""Steps of the tool point. Each is a generator that yields once a control cycle, until the next may begin."""

import math
from collections.abc import Generator

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.pressing import Band, Pressing
from temd3_ros.control.stream import Stream
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import World, wrapped

LEVER = 0.1  # m that a radian of the wrist counts as
# The next step is taken while this share of the last is still to go, so that the arm flows on.
_OVERLAP = 0.3
_ARRIVED = 0.001  # m
_FEELER = 0.0025  # m that the command may be below the tool where it may touch down, which bounds the force


def aim(arm: Arm, stream: Stream, tool: Array, yaw: float, speed: float) -> None:
    """The stream checks the way there. `speed` is the tool point's, in m/s."""
    joints, start = stream.ahead, arm.place(stream.ahead)
    guess = arm.turned(joints, wrapped(yaw - start[1]) if yaw else 0.0)
    stream.target = arm.solve(tool, guess.clip(np.minimum(arm.lower, joints), np.maximum(arm.upper, joints)), yaw)
    turn = float(np.abs(stream.target - joints).max())
    stream.floor = min(tool[2], arm.place(stream.stop)[0][2]) - _ARRIVED
    stream.pace = speed * max(turn, _ARRIVED) / max(math.dist(tool, start[0]), _ARRIVED)


class Steps:
    def __init__(self, envelope: Envelope, pressing: Pressing, stream: Stream, world: World) -> None:
        self._arm = envelope.arm
        self.envelope = envelope
        self.feeling = False  # its way down, through a band where it may touch
        self._pressing = pressing
        self.stream, self.world = stream, world  # kept up to date by the owner; the world is as measured

    @property
    def ahead(self) -> World:
        """As it will be by the time that a new step can begin."""
        return self.world.with_tool_at(*self._arm.place(self.stream.ahead))

    def remaining(self, places: Array) -> Array:
        """Metres from there to rows of a position and LEVER times a yaw."""
        tool, yaw = self._arm.place(self.stream.ahead)
        turns = LEVER * wrapped(places[..., 3] / LEVER - yaw)
        return np.sqrt(np.square(places[..., :3] - tool).sum(axis=-1) + turns**2)

    def go(self, end: Array, yaw: float, flow: bool) -> Generator[None, None, bool]:
        """Without `flow` it is over only when the tool has arrived. False if it touched down instead."""
        start, end = self.ahead, self.envelope.clamp(end)
        place = np.append(end, LEVER * yaw)
        allowance = max(_OVERLAP * float(self.remaining(place)), _ARRIVED)
        band = self._pressing.touchdown(start, end)
        if band is not None:
            try:
                if not (yield from self._feel(end, yaw, band, min(band.top, start.tool[2]))):
                    return False
            finally:
                self.feeling = False
        self.aim(end, yaw, self._pressing.top_speed(start, end))
        yield
        while not self.stream.settled:
            if self.remaining(place) <= allowance if flow else self._arrived(end):
                break
            yield
        return True

    def aim(self, tool: Array, yaw: float, speed: float = math.inf) -> None:
        aim(self._arm, self.stream, tool, yaw, speed)

    def _feel(self, end: Array, yaw: float, band: Band, height: float) -> Generator[None, None, bool]:
        """Come down through a band no faster than the tool follows. False if something stopped it."""
        above, bottom = np.append(end[:2], height), max(end[2], band.bottom)
        self.aim(above, yaw)
        yield
        while not (self.stream.settled or self._arrived(above)):
            yield
        error = self.world.tool[2] - height  # of the servos, in free air
        profile, free, self.feeling = self._arm.profile, self._lift(), True
        speed = math.inf if profile.wrench is None else profile.touch_speed
        while height > bottom or (profile.wrench is not None and not self.stream.finished):
            allowed = max(self.world.tool[2] - error - _FEELER, bottom)
            touches = self._lift() > free + profile.limits.touch_force / 2
            if not touches and (allowed < height - _FEELER / 10 or allowed == bottom):
                self.aim(np.append(end[:2], height := allowed), yaw, speed)
            elif touches or self.stream.settled:
                self._pressing.felt(band, self.world.tool[2])
                self.aim(above, yaw)
                yield
                while not self.stream.finished:
                    yield
                return False
            yield
        return True

    def _lift(self) -> float:
        return 0.0 if self.world.wrench is None else float(self.world.wrench[2])

    def _arrived(self, end: Array) -> bool:
        return self.stream.finished and math.dist(end, self.world.tool) <= _ARRIVED
