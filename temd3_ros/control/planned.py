"""What placing and pushing share: the moves that are planned, and not left to the policy."""

import math
from typing import Any

import numpy as np

from temd3_ros.control.attempt import Attempt, Script
from temd3_ros.control.flight import fly
from temd3_ros.control.hand import Hand
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import World
from temd3_ros.tasks.skills.skill import Arrival

HOVER = 0.015  # m between the tip and the part's top, before and after the work
_RETRIES = 2  # a move that swung too near an obstacle may fit from rest
_ELBOW_ROOM = 0.04  # m


class Planned(Attempt):
    _hand: Hand

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._arrival = Arrival(self._skill)
        self._stopped, self._stops = False, 0  # whether a guard stopped the last planned move, and how many
        self._bench, self._part = self._hand.bench, self._hand.part

    def _arrives(self, world: World) -> bool:
        there = super()._arrives(world)
        self.finished = self.at_goal and not world.held
        return there

    def _is_there(self, world: World, content: bool) -> bool:
        return not world.held and not self._is_down(world) and super()._is_there(world, True)

    def _hover(self, world: World) -> float:
        """The tool point's height when it is clear above the part."""
        assert world.part is not None
        return self._pressing.on_top(world).top + HOVER

    def _is_down(self, world: World) -> bool:
        """The tip is beside the part, or around it."""
        assert world.part is not None
        near = math.dist(world.tool[:2], world.part.position[:2]) < self._part.radius + self._envelope.hand_radius
        return near and world.tool[2] < self._hover(world) - HOVER / 2

    def _rise(self, world: World) -> Script:
        yield from self._steps.go(np.append(world.tool[:2], self._hover(world) + HOVER / 2), world.yaw, flow=True)
        return self._went()

    def _fly(self, world: World, end: Array, turn: float, lowest: float) -> Script:
        """`lowest` is the tool point's height, below which it does not cross."""
        load = (self._part.radius, self._hand.hang) if world.held else (0.0, self._arm.profile.tip_length)
        yield from fly(self._steps, self._envelope.clamp(end), turn, lowest, *load)
        return self._went()

    def _is_tight(self, place: Array) -> bool:
        """The hand has an obstacle beside it there."""
        radius = self._envelope.hand_radius + _ELBOW_ROOM
        return self._bench.highest(place, place, radius, self._envelope.hand_height + _ELBOW_ROOM) > place[2] - HOVER

    def _went(self) -> bool:
        """A planned move counts as a decision, so that no loop of them goes on for ever."""
        self.decisions += 1
        stream = self._steps.stream
        self._stopped = stream.settled and stream.limited_by is not None
        self._stops += self._stopped
        if self._stops > _RETRIES:
            self._fail(f"the way is stopped by {stream.limited_by}", Code.BLOCKED)
        return True
