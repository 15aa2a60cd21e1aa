"""`push` on an arm. Coming down beside the part and leaving it are planned; all between is the policy's."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from temd3_ros.control.attempt import Script
from temd3_ros.control.planned import Planned
from temd3_ros.control.violation import Violation
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import World, about_z
from temd3_ros.tasks.skills.skill import Step

_BESIDE = 0.012  # m between the tip and the part as it comes down
_PROGRESS, _PATIENCE = 0.1, 24  # tolerances that it must gain in so many decisions
_ASTRAY = 0.08  # m by which the part may get further from its goal
_EDGE = 0.04  # m
_RETREAT = 0.006  # m from the part before it rises, which would otherwise drag it


class Pushing(Planned):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._down = False
        self._best = math.inf, 0  # the least error since it came down, and the decision at which that was

    def _planned_move(self, world: World) -> Script:
        if self._down and self._decider.holds_at_goal and self._is_over(world):
            return (yield from self._leave(world))
        if (
            self._down
            or self.decisions >= self._budget
            or (self._decider.holds_at_goal and self._is_there(world, True))
        ):
            return False
        return (yield from self._come_down(world))

    def _is_over(self, world: World) -> bool:
        """The part has arrived, or the tool had better begin again from behind it."""
        error = float(self._skill.errors(world.achieved, world.desired(self.goal)))
        if error < self._best[0] - _PROGRESS:
            self._best = error, self.decisions
        stuck = self.decisions - self._best[1] > _PATIENCE or error > self._best[0] + _ASTRAY / self._skill.distance
        return self._arrival.reached(world, self.goal, self.decisions) or stuck

    def _take(self, world: World, step: Step) -> Iterator[None]:
        """No step pushes the part towards an edge that it is near."""
        assert world.part is not None
        move, centre = step.end - world.tool, world.part.position
        beyond = centre + move * _EDGE / max(math.hypot(*move), 1e-9)
        if self._pressing.meets(world, step.end) and move @ (centre - world.tool) > 0 and not self._bench.bears(beyond):
            self._best = -math.inf, 0
            step = step._replace(end=world.tool - self._error)
        yield from super()._take(world, step)

    def _may_flow(self, world: World, end: Array) -> bool:
        return not self._pressing.meets(world, end)

    def _come_down(self, world: World) -> Script:
        """Behind the part if there is room, or else as near to that as there is."""
        assert world.part is not None
        if self._is_down(world):
            return (yield from self._rise(world))
        self._hand.fingers.close(self._now)
        self._best = math.inf, self.decisions
        profile, centre, hover = self._arm.profile, world.part.position, self._hover(world)
        behind = math.atan2(*(centre - self.goal.position)[1::-1])
        distance = self._part.radius + max(*profile.tooling.finger_size, profile.tooling.tip_radius) + _BESIDE
        height, fault = self._bench.support(centre) + profile.pushing_height(self._part.largest[2]), ""
        for aside in (0, 1, -1, 2, -2, 3):
            spot = np.append((centre + distance * about_z(behind + aside)[:, 0])[:2], height)
            if not isinstance(there := self._envelope.reach(spot, -world.yaw, self._steps.stream.ahead), Violation):
                yield from self._fly(world, np.append(spot[:2], hover), -world.yaw, hover)
                yield from self._await_fingers(self._hand)
                self._down = not self._stopped and (yield from self._steps.go(spot, 0.0, flow=False))
                return True
            fault = fault or there.message
            yield
        self._fail(f"there is no room to come down beside the part: {fault}", Code.UNREACHABLE)
        return True

    def _leave(self, world: World) -> Script:
        state = self._skill.state(world, world, self.goal)
        away = self._skill.step(world, state, np.array([-_RETREAT / self._skill.stride, 0])).end - self._error
        yield from self._steps.go(away, world.yaw, flow=True)
        self._down = False
        return (yield from self._rise(world.with_tool_at(away)))
