"""`insert` on an arm. The policy finds the hole; the flight there, each tap, and sliding home are planned.

A trajectory controller cannot yield, so whatever may be touched is met at the profile's `touch_speed`, and a tap
goes only as far into the surface as keeps the force low.
"""

import math
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from temd3_ros.control.attempt import Attempt, Script
from temd3_ros.control.flight import fly
from temd3_ros.control.retract import RETRACT_SPEED
from temd3_ros.control.wrist import TurnFailure, plan_turns
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Goal, World, about_z
from temd3_ros.tasks.skills.insert import TAPS, Insert
from temd3_ros.tasks.skills.skill import Step
from temd3_ros.tasks.skills.touches import Touches

_TOUCHING, _PRESSING = 2.5, 10.0  # N: of a touch, and of a tap
_ENTERED = 0.0008  # m below the surface, at least, at which the peg is in the hole
_HOP = 0.0003  # m, beyond a tap's depth, at which the peg crosses to the next
_MARGIN = 0.0008  # m, beyond all stated doubt, from which a surface is neared slowly
_PROBE = 0.001  # m that it may have to be pushed into a wall for that to be felt
_CROSSING = 0.02  # m above the hole's mouth at which the peg's end is flown
_LISTENING = 2  # cycles at rest before the wrench is read
_YIELDING = 0.12  # share of a wall's push that is given way to in each cycle; at more, the delay would make it swing
_RUBBING = 0.7  # the most friction on the hole's walls
_JAMS = 2
_LOOKAHEAD = 0.004  # m; on the way to a point further off, the joints would take the tool along a bow
_APPROACH_SPEEDUP = 1.5  # times `touch_speed`: the peg turns back at a lower force than the force guard does


class Inserting(Attempt):
    _skill: Insert
    _tool: Array  # where the tool point is commanded, from the approach on
    _yaw: float

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        profile = self._arm.profile
        assert profile.wrench is not None
        self._stiffness, self._speed = 1000 * profile.wrench.stiffness, profile.touch_speed
        self._approach_speed = profile.limits.insertion_speed or _APPROACH_SPEEDUP * self._speed
        self._tap_depth = _PRESSING / self._stiffness
        self._entered = max(_ENTERED, 2 * self._tap_depth)  # or a soft arm's give would pass for it
        self._zero = np.zeros(6)
        self._felt: World | None = None  # while the policy searches: what it is to see
        self._jams = self._searched_from = 0
        # Heights are the tool point's, when the peg's end is there.
        self._surface, self._doubt = self.goal.position[2] + self._skill.hole.depth, self._skill.height_error
        self._hover = self.slow_from = self._surface + self._doubt + _MARGIN
        self._approach_height = self._hover + self._skill.max_slip  # at which a peg that has slipped is still clear

    def _look(self) -> World:
        return self._felt or self._steps.world

    def _policy_goal(self, world: World) -> Goal:
        return Goal(np.append(self.goal.position[:2], self._tool[2]))

    def _arrives(self, world: World) -> bool:
        return self._felt is None

    def _planned_move(self, world: World) -> Script:
        if self.finished or self.spent:
            return False
        if self._felt is not None:
            inside = world.inside
            self.found = self._mouth() if inside else self.found
            tapped_out = self.decisions >= min(self._searched_from + TAPS, self._budget)
            if self._decider.holds_at_goal and (inside or tapped_out):
                self._felt = None
                return (yield from (self._slide_home() if inside else self._rise()))
            return False
        if (jams := self._jams == _JAMS) or self.decisions >= self._budget:
            reason = "the peg jams in its hole" if jams else f"no hole is found in {self.decisions} decisions"
            self._fail(reason, Code.BLOCKED if jams else Code.TIMED_OUT)
            return True
        self._searched_from = self.decisions
        return (yield from self._come_down())

    def _come_down(self) -> Script:
        is_first = self.way_out is None  # later searches begin from the hover height, which is known to be clear
        height = self._approach_height if is_first else self._hover
        if not (yield from self._fly_to(np.append(self.goal.position[:2], height))):
            return True
        yield from self._rest()
        self._zero, self.expects_contact = self._wrench(), True
        self.way_out = np.append(self._tool[:2], self._approach_height)
        if height > self._hover and not (yield from self._approach_mouth()):
            return True
        deepest = self._surface - self._doubt - self._entered
        if (touched := (yield from self._descend(deepest, self._speed))) is None:
            if self.failure is not None or not (yield from self._finds_wall()):
                return True
            self.found, self.spent = self._mouth(), not self._decider.holds_at_goal
            return self.spent or (yield from self._slide_home())
        self._surface, self._doubt = touched, 0.0
        self._touches, self._before = Touches(self._skill.peg.shape, self._skill.hole), None
        yield from self._tap()
        return True

    def _approach_mouth(self) -> Script:
        """Descend to the hover height. A touch on the way means that the peg or the hole is not where it should be."""
        touched = yield from self._descend(self._hover, self._approach_speed)
        if touched is not None:
            yield from self._rise(self._approach_height)
            self._fail(
                f"the peg touched {1000 * (touched - self._surface):.0f} mm above the hole's mouth: it has slipped in "
                "the fingers, or the goal is too low",
                Code.BLOCKED,
            )
        return self.failure is None

    def _finds_wall(self) -> Script:
        """A peg that has touched nothing has gone straight in, or else there is nothing there."""
        stream, clearance, across = self._steps.stream, self._skill.hole.clearance, about_z(self._yaw)[:, 0]
        self._steps.aim(self._tool, self._yaw, self._speed)
        yield from self._rest()
        self._steps.aim(self._tool + (2 * clearance + _PROBE) * across, self._yaw, self._speed)
        while math.hypot(*(self._wrench() - self._zero)[:2]) < _TOUCHING:
            yield
            if stream.settled:
                yield from self._rise()
                self._fail(
                    "the peg has met nothing: the hole's mouth is lower than its goal, or elsewhere", Code.OBJECT_LOST
                )
                return False
        self._tool = self._tool + ((self._arm.place(stream.commanded)[0] - self._tool) @ across - clearance) * across
        self._steps.aim(self._tool, self._yaw, self._speed)
        yield from self._rest()
        return True

    def _fly_to(self, end: Array) -> Script:
        skill, steps, start = self._skill, self._steps, self._steps.ahead
        wanted = 0.0 if self.goal.yaw is None else self.goal.yaw - start.yaw
        to_goal = (lambda _: end), wanted, skill.peg.shape.symmetry
        turns = yield from plan_turns(self._envelope, steps.stream.ahead, None, to_goal)
        if isinstance(turns, TurnFailure) or turns.short_by:
            reason = str(turns) if isinstance(turns, TurnFailure) else "the wrist cannot turn the peg that far"
            self._fail(reason, Code.UNREACHABLE)
            return False
        self._tool, self._yaw = end, start.yaw + turns.to_goal
        far = math.dist(start.tool[:2], end[:2]) > _CROSSING
        height, depth = end[2] + _CROSSING * far, skill.reach + skill.max_slip
        arrived = yield from fly(steps, end, turns.to_goal, height, skill.peg.radius, depth)
        if not arrived:
            self._fail(f"the way is stopped by {steps.stream.limited_by}", Code.BLOCKED)
        return arrived

    def _descend(self, height: float, speed: float) -> Generator[None, None, float | None]:
        """Give way to walls on the way. Returns the height at which something was touched, if anything was."""
        stream = self._steps.stream
        self._tool[2] = height
        while True:
            self._aim_along_axis(speed)
            yield
            force = self._wrench()[:3] - self._zero[:3]
            if (upwards := force[2] - _RUBBING * max(math.hypot(*force[:2]) - _TOUCHING, 0)) > _TOUCHING:
                return float(self._arm.tool(stream.commanded)[2] + upwards / self._stiffness)
            if upwards < -_PRESSING:
                self._fail("what the peg meets seems to pull it down; check the profile's `wrench.sign`", Code.BLOCKED)
            elif stream.settled and stream.limited_by:
                self._fail(f"the way down is stopped by {stream.limited_by}", Code.UNREACHABLE)
            if self.failure is not None or self._arm.place(stream.stop)[0][2] < height + _MARGIN / 4:
                return None
            if math.hypot(*force[:2]) > _TOUCHING:
                self._tool[:2] += _YIELDING * force[:2] / self._stiffness

    def _slide_home(self) -> Script:
        bottom, doubt = self._surface - self._skill.hole.depth, self._doubt + _MARGIN
        touched = yield from self._descend(bottom + doubt, self._approach_speed)
        if touched is None and self.failure is None:
            touched = yield from self._descend(bottom - doubt, self._speed)
        if self.failure is not None:
            return True
        self._tool[2] = self._tool[2] if touched is None else touched
        self._steps.aim(self._tool, self._yaw)
        yield from self._rest()
        self.finished = self._tool[2] < bottom + self._doubt + self._skill.distance
        self._jams += not self.finished
        return self.finished or (yield from self._rise())

    def _rise(self, height: float | None = None) -> Script:
        """Move straight up to `height`, by default the hover height, or until a guard stops the arm."""
        stream = self._steps.stream
        self._tool = np.append(self._arm.place(stream.stop)[0][:2], self._hover if height is None else height)
        while not self._aim_along_axis(RETRACT_SPEED):
            yield
            if stream.settled:
                break
        yield
        while not stream.finished:
            yield
        self.expects_contact = False
        return True

    def _aim_along_axis(self, speed: float) -> bool:
        """Call each cycle of a vertical move. Return True once the stream is aimed at `_tool` itself."""
        height = self._steps.ahead.tool[2]
        target = np.append(self._tool[:2], np.clip(self._tool[2], height - _LOOKAHEAD, height + _LOOKAHEAD))
        self._steps.aim(target, self._yaw, speed)
        return bool(target[2] == self._tool[2])

    def _take(self, world: World, step: Step) -> Iterator[None]:
        for place in (self._tool, step.end):
            self._tool = np.append(place[:2], self._surface + self._tap_depth + _HOP)
            self._steps.aim(self._tool, self._yaw)
            yield
            while not self._steps.stream.arriving:
                yield
        yield from self._tap()

    def _tap(self) -> Iterator[None]:
        """The surface's height is known, so the peg need not wait to feel it."""
        self._tool[2] = self._surface - self._tap_depth
        self._steps.aim(self._tool, self._yaw, 2 * self._speed)
        yield from self._rest()
        inside = False
        if self._wrench()[2] - self._zero[2] < _TOUCHING:
            inside = (touched := (yield from self._descend(self._surface - self._entered, 2 * self._speed))) is None
            if touched is not None:
                self._tool[2] = touched - self._tap_depth
                self._steps.aim(self._tool, self._yaw)
                yield from self._rest()
        if not inside:
            turn, reach = about_z(self._yaw), self._skill.reach
            force, torque = (self._wrench() - self._zero).reshape(2, 3) @ turn
            pressed = (np.array([-torque[1], torque[0]]) - reach * force[:2]) / max(force[2], _TOUCHING)
            self._touches.note(((self._tool - self.goal.position) @ turn)[:2], pressed)
            self._surface += (self._tool[2] + force[2] / self._stiffness - self._surface) / 2
        self._felt = World(self._tool.copy(), self._yaw, touches=self._touches.summary, inside=inside)

    def _cuts_short(self) -> bool:
        return False  # a tap is only millimetres long

    def _rest(self) -> Iterator[None]:
        yield
        while not self._steps.stream.finished:
            yield
        for _ in range(_LISTENING):
            yield

    def _wrench(self) -> Array:
        assert self._steps.world.wrench is not None
        return self._steps.world.wrench

    def _mouth(self) -> Array:
        return np.append(self._tool[:2], self._surface - self._skill.reach)
