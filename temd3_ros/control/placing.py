"""`place` on an arm. The policy aligns and grasps, and brings the part to its goal; the rest is planned."""

import math
from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np

from temd3_ros.control.attempt import Script
from temd3_ros.control.guards.calibration import CalibrationMonitor
from temd3_ros.control.planned import HOVER, Planned
from temd3_ros.control.wrist import Turns, plan_turns
from temd3_ros.core.requests import Code, CodedError
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Goal, Pose, World, about_z, wrapped
from temd3_ros.tasks.skills.definition import FINGER_ROOM
from temd3_ros.tasks.skills.place import CARRY, TURN

_FAR, _FAR_TURN = 0.06, 0.8  # m and rad, beyond which the hand is flown
_LIFT = 0.02  # m at which a part is carried across
_ASIDE = 0.45  # of the tolerance
_DIRECTIONS = np.array([about_z(index * math.pi / 4)[0] for index in range(8)])
_DROP = 0.0005  # m above its support at which it is let go


class Placing(Planned):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._flown_holding: bool | None = None  # whether the last flight carried the part
        self._short_by = 0.0  # rad of its turn that the wrist has left for another grasp
        self._aside = np.zeros(3)  # of the goal, where the hand does not quite fit at it
        self._calibration = CalibrationMonitor(self._skill)

    def _planned_move(self, world: World) -> Script:
        if not self._decider.holds_at_goal:  # a learner takes every step after the first flight
            if self._flown_holding is not None:
                return False
            return (yield from (self._put_back(world) if world.held else self._approach(world)))
        if not world.held and world.part is not None:
            self._calibration.record_view(world.part)
            if not self._met(world) and (error := self._calibration.get_error()):
                self.failure = CodedError(error, Code.MISCALIBRATED)
                return False
        if not world.held and self._is_down(world) and self._met(world):
            return (yield from self._back_off(world))
        if self._is_there(world, self.at_goal) or self.decisions >= self._budget:
            return False
        if not world.held:
            return self._needs_flight(world, self._grasp_pose(world)) and (yield from self._approach(world))
        if self._rests() and self._arrival.reached(world, self._policy_goal(world), self.decisions):
            return (yield from self._set_down(world))
        return self._needs_flight(world, self._goal_pose(world)) and (yield from self._carry(world))

    def _is_there(self, world: World, content: bool) -> bool:
        if not world.held:
            return super()._is_there(world, content)
        reached = self._met(world) if content else self._arrival.reached(world, self.goal, self.decisions)
        return reached and not self._rests()

    def _policy_goal(self, world: World) -> Goal:
        yaw = world.desired(self.goal)[3] - self._short_by
        return Goal(self.goal.position + self._aside + np.array([0, 0, CARRY * self._rests()]), yaw)

    def _met(self, world: World) -> bool:
        return bool(self._skill.errors(world.achieved, world.desired(self.goal)) < self._skill.content)

    def _rests(self) -> bool:
        position = self.goal.position
        return bool(position[2] < self._bench.support(position) + self._part.height / 2 + 1e-9)

    def _needs_flight(self, world: World, wanted: Pose) -> bool:
        symmetry = self._part.shape.symmetry if world.held else self._part.grasp_symmetry
        far = (
            math.dist(world.tool[:2], wanted.position[:2]) > _FAR or abs(world.tool[2] - wanted.position[2]) > 2 * _FAR
        )
        return (
            far
            or abs(wrapped(wanted.yaw - world.yaw, symmetry)) > _FAR_TURN
            or self._flown_holding != world.held
            or self._stopped
        )

    def _grasp_pose(self, world: World) -> Pose:
        """Of the tool."""
        assert world.part is not None
        return world.part * Pose.upright(np.array([*self._part.shape.grasp, self._hand.grasp_height]))

    def _goal_pose(self, world: World) -> Pose:
        """Of the tool, with the part as it is held."""
        assert world.part is not None
        goal = self._policy_goal(world)
        turn = wrapped(world.desired(goal)[3] - world.part.yaw, self._part.shape.symmetry)
        return Pose.upright(self._tool_for(world.tool, world.part, goal.position, turn), world.yaw + turn)

    @staticmethod
    def _tool_for(tool: Array, part: Pose, position: Array, turn: float) -> Array:
        return position + about_z(turn) @ (tool - part.position)

    def _turns(self, world: World, grasp: Pose | None) -> Generator[None, None, Turns | None]:
        """Those of the wrist, to the grasp and from there to the goal. None if the arm can reach them in no way."""
        assert world.part is not None
        part, goal, tool = world.part, self.goal, world.tool if grasp is None else grasp.position
        symmetry = 0 if goal.yaw is None else self._part.shape.symmetry
        to_grasp = None if grasp is None else (grasp.position, grasp.yaw - world.yaw, self._part.grasp_symmetry)
        held_at = 0.0 if grasp is None else self._hand.fingers.profile.held_at(self._part.shape.width)
        fault = ""
        for aside in (np.zeros(3), *(_ASIDE * self._skill.distance * _DIRECTIONS)):
            self._aside = aside
            place = partial(self._tool_for, tool, part, goal.position + self._aside + np.array([0, 0, CARRY]))
            to_goal = place, world.desired(goal)[3] - part.yaw, symmetry
            turns = yield from plan_turns(self._envelope, self._steps.stream.ahead, to_grasp, to_goal, held_at)
            if isinstance(turns, Turns):
                return turns
            fault = fault or str(turns)
            if not turns.is_at_goal:
                break
        self._fail(fault, Code.UNREACHABLE)
        return None

    def _approach(self, world: World) -> Script:
        self._short_by = 0.0
        if (turns := (yield from self._turns(world, self._grasp_pose(world)))) is None:
            return True
        if self._is_down(world):
            yield from self._back_off(world)
        yield from self._await_fingers(self._hand)
        self._hand.fingers.open(self._now)
        self._flown_holding, hover = False, self._hover(world)
        end = np.append(self._grasp_pose(world).position[:2], hover)
        return (yield from self._fly(self._ahead(), end, self._flown_share(turns.to_grasp, end), hover))

    def _carry(self, world: World) -> Script:
        assert world.part is not None
        if (turns := (yield from self._turns(world, None))) is None:
            return True
        self._flown_holding, self._short_by, rests = True, turns.short_by, self._rests()
        if self._short_by and not rests:
            self._fail("the wrist cannot turn the part that far", Code.UNREACHABLE)
            return True
        goal, turn = self._policy_goal(world), self._flown_share(turns.to_goal, self.goal.position)
        end = self._tool_for(world.tool, world.part, goal.position, turn) + np.array([0, 0, HOVER / 2 * rests])
        lowest = max(self._hand.lowest(world, world.tool), self._hand.lowest(world, end)) + _LIFT / 2
        return (yield from self._fly(world, end, turn, lowest))

    def _set_down(self, world: World) -> Script:
        steps, world = self._steps, self._ahead()
        end = np.append(world.tool[:2], self._hand.lowest(world, world.tool) + _DROP - self._error[2])
        yield from steps.go(end, world.yaw, flow=False)
        if self._hand.may_open(steps.world):
            assert steps.world.part is not None
            self._calibration.record_release(steps.world.part, self._hand.grasp_yaw, steps.world.yaw)
            fingers, self._flown_holding = self._hand.fingers, None
            clear = fingers.opening + FINGER_ROOM / fingers.profile.gap
            fingers.open(self._now)
            while fingers.moving and fingers.opening < clear:
                yield
            return (yield from self._rise(self._ahead()))
        return self._went()

    def _put_back(self, world: World) -> Script:
        """The last episode has ended with the part in the hand."""
        yield from self._set_down(world)
        if self._hand.held:
            self._fail("the part cannot be set down where it is held", Code.BLOCKED)
        return True

    def _back_off(self, world: World) -> Script:
        yield from self._await_fingers(self._hand)
        if not self._hand.held:
            self._hand.fingers.open(self._now)
            yield from self._await_fingers(self._hand)
        return (yield from self._rise(self._ahead()))

    def _flown_share(self, turn: float, place: Array) -> float:
        """The last of a turn is the policy's, unless the hand might not fit between obstacles short of it."""
        return turn if self._is_tight(place) else turn - min(max(turn, -TURN / 2), TURN / 2)
