"""One goal's worth of a policy's decisions. Each is a step of the tool, given as long as the arm needs.

An attempt is a script that yields once a control cycle.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from temd3_ros.control.decider import Decider
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.guards.pressing import Pressing
from temd3_ros.control.hand import Hand
from temd3_ros.control.steps import Steps
from temd3_ros.control.stream import Stream
from temd3_ros.core.requests import Code, CodedError
from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import HEIGHT_ERROR
from temd3_ros.scene.world import Goal, Pose, World, wrapped
from temd3_ros.tasks.skills.skill import Skill, Step

Script = Generator[None, None, bool]
_STIRRING = 0.0004  # m a cycle
_WIDE_OPEN = 0.8  # share of the stroke


class Attempt:
    def __init__(
        self, envelope: Envelope, hand: Hand | None, skill: Skill, decider: Decider, goal: Goal, now: float
    ) -> None:
        self._arm = envelope.arm
        self._envelope = envelope
        self._hand = hand
        self._skill = skill
        self._decider = decider
        self._pressing = Pressing(self._arm.profile, skill)
        self._script: Iterator[None] | None = None
        self._now = self._began = self._decided = now
        self._before: World | None = None
        self._error = np.zeros(3)  # of the tool from its plan, when it last rested
        self._closing = 0  # steps that have asked for it
        self._budget = decider.max_decisions or skill.max_decisions
        self.goal = self._counted_for = goal
        self.decisions = 0
        self.at_goal = False
        self.finished = False  # at its goal, with nothing more to do whatever becomes of the part
        self.failure: CodedError | None = None
        self._has_closed = False
        self.planning = False  # a planned move is under way
        self.expects_contact = False
        self.slow_from = -math.inf  # a height of the tool point, beside the table's, that is neared with care
        self.way_out: Array | None = None  # to where the tool must rise straight before it goes anywhere else
        self.found: Array | None = None  # the goal, as touch has shown it to be
        self.spent = False  # it has left a learner nothing to decide

    def retarget(self, goal: Goal) -> None:
        """The step under way goes on, so a goal that keeps changing cannot stall it."""
        self.at_goal &= self._skill.apart(goal, self.goal) < 0.1
        self.goal = goal
        if self._skill.apart(goal, self._counted_for) > 1:
            self._counted_for, self.decisions = goal, 0

    def advance(self, now: float, stream: Stream, world: World) -> None:
        """One control cycle. It sets the stream's target."""
        if self._script is None:
            self._steps = Steps(self._envelope, self._pressing, stream, world)
            self._script = self._play()
        stirring = not stream.settled and math.dist(world.tool, self._steps.world.tool) > _STIRRING
        moving = stirring or not stream.finished
        if self._hand is not None and moving and not world.held and self._pressing.touches(world):
            self._hand.camera.touch(now)
        self._now, self._steps.stream, self._steps.world = now, stream, world
        self._has_closed &= not world.held
        next(self._script)
        if self._hand is not None and world.wrench is not None:
            setting_down = world.held and world.tool[2] < self._hand.lowest(world, world.tool) + 2 * HEIGHT_ERROR
            self.expects_contact = (
                self._steps.feeling or setting_down or (not world.held and self._pressing.touches(world))
            )
        elif not self._skill.planned:
            self.expects_contact = self._steps.feeling

    def _play(self) -> Iterator[None]:
        hand = self._hand
        if hand is not None and not self._skill.grasps and not self._skill.planned:
            hand.fingers.close(self._now)
        while True:
            world, self.planning = self._look(), True
            if world is not None and self.failure is None and (yield from self._planned_move(world)):
                continue
            self.planning = False
            if world is None or self._arrives(world) or (step := self._decide(world)) is None:
                yield
            else:
                for _ in self._take(world, step):
                    yield
                    if self._cuts_short():
                        break

    def _cuts_short(self) -> bool:
        """End a step that a person has overruled, and make the last action what has come of it."""
        decider, stream, skill = self._decider, self._steps.stream, self._skill
        if not decider.overruled or self._before is None:
            return False
        stream.brake()
        (tool, yaw), closed = self._arm.place(stream.stop), self._hand is not None and self._hand.fingers.closed
        move, turn = tool + self._error - self._before.tool, wrapped(yaw - self._before.yaw)
        decider.last_action = skill.action_for(self._state, move / skill.stride, turn / skill.turn, closed)
        return True

    def _planned_move(self, world: World) -> Script:
        """Make one, if one is due before the next decision, and say so."""
        yield from ()
        return False

    def _policy_goal(self, world: World) -> Goal:
        return self.goal

    def _ahead(self) -> World:
        """The world as it will be when the next step begins, since all motion up to then is already sent."""
        world, hand = self._steps.ahead, self._hand
        return replace(world, opening=float(not hand.fingers.closed)) if hand and hand.fingers.moving else world

    def _look(self) -> World | None:
        """What the policy is to see; None until the camera has shown a part that the fingers may have moved."""
        steps, hand = self._steps, self._hand
        if hand is not None and not steps.world.held and hand.camera.seen == -math.inf:
            return None
        world = self._ahead()
        if steps.stream.settled and not self.at_goal:
            self._error = steps.world.tool - world.tool
        world = world.with_tool_at(world.tool + self._error)
        if hand is None or world.part is None or world.held:
            return world
        return replace(world, part=Pose(hand.resting(world.part.position), world.part.rotation))

    def _arrives(self, world: World) -> bool:
        content = self.at_goal or self.decisions >= self._budget
        there = self._decider.holds_at_goal and self._is_there(world, content)
        if self._hand is not None and world.held:
            recent = self.at_goal or self._hand.is_grasp_confirmed(self._now)
        else:
            recent = self._hand is None or self._hand.camera.seen >= self._began
        self.at_goal = there and recent and (self.at_goal or self._steps.stream.settled)
        return there

    def _is_there(self, world: World, content: bool) -> bool:
        """Once `content`, it asks for less, so that noise does not set it going again."""
        skill = self._skill
        return bool(skill.errors(world.achieved, world.desired(self.goal)) < (skill.content if content else skill.aim))

    def _decide(self, world: World) -> Step | None:
        if self.failure is not None or not self._has_budget():
            return None
        shown = replace(world, closed=world.closed or self._closing > 0)
        state = self._skill.state(shown, self._before or world, self._policy_goal(world))
        elapsed = self._now - self._decided if self._before else self._skill.period
        action = self._decider.act(state, elapsed, self._skill, shown.closed)
        if action is None:
            return None
        self._decided, self._before, self._state = self._now, world, state
        self.decisions += 1
        step = self._skill.step(world, state, action)
        return step._replace(end=step.end - self._error)

    def _has_budget(self) -> bool:
        stream = self._steps.stream
        if self.decisions >= self._budget and stream.settled and not (self._hand and self._hand.fingers.moving):
            why = f", stopped by {stream.limited_by}" if stream.limited_by else ""
            missed = self._has_closed and not self._steps.world.held and not stream.limited_by
            why = ": the fingers did not get hold of the part" if missed else why
            code = Code.MISSED_GRASP if missed else Code.TIMED_OUT
            self._fail(f"the goal is not met after {self.decisions} decisions{why}", code)
        return self.decisions < self._budget

    def _fail(self, reason: str, code: Code) -> None:
        """Unless a guard is in the way, which is then the cause."""
        if limit := self._steps.stream.limited_by:
            code = Code.BLOCKED if limit.is_obstruction else Code.UNREACHABLE
        self.failure = CodedError(reason, code)

    def _take(self, world: World, step: Step) -> Iterator[None]:
        """The fingers open before a step and close after it, so they never grip while coming down."""
        hand, steps = self._hand, self._steps
        closes = hand is not None and self._skill.grasps and (yield from self._grip(hand, world, step))
        world, yaw = self._ahead(), world.yaw + step.turn if self._skill.planned else 0.0
        legs = self._pressing.shape(world, step.end, yaw, -math.inf if hand is None else hand.lowest(world, step.end))
        near = hand is not None and self._pressing.nears(world, legs[-1])
        if hand is not None and near and hand.fingers.moving:
            yield from self._await_fingers(hand)
        for end in legs:
            flow = (world.held or end is legs[-1]) and not (closes and near) and self._may_flow(world, end)
            if not (yield from steps.go(end, yaw, flow)):
                break
        if hand is not None and closes:
            hand.close(self._now, steps.world)
            self._has_closed = True
            if near:
                yield from self._await_fingers(hand)

    def _may_flow(self, world: World, end: Array) -> bool:
        """The next decision may be taken before this step is over."""
        return True

    def _grip(self, hand: Hand, world: World, step: Step) -> Script:
        """Open the fingers if the step says so. True if they are to close after it."""
        if not step.closes and (hand.fingers.closed or not hand.fingers.moving):
            yield from self._await_fingers(hand)  # not every hand takes a command while it carries one out
            if hand.may_open(self._steps.world, self._arm.tool(self._steps.stream.stop)):
                hand.fingers.open(self._now)
            elif self._decider.last_action is not None:
                self._decider.last_action[-1] = -1.0  # which is the action that a learner is told of
        self._closing = self._closing + 1 if step.closes and not hand.fingers.closed else 0
        closes = self._closing >= (self._skill.closing_steps if world.opening > _WIDE_OPEN else 1)
        if closes:
            self._closing = 0
            yield from self._await_fingers(hand)
        return closes

    def _await_fingers(self, hand: Hand) -> Iterator[None]:
        while hand.fingers.moving:
            yield
            if hand.fingers.slipping and hand.may_open(self._steps.world):
                hand.fingers.open(self._now)
        if hand.held and not self._skill.grasps:
            raise GuardError("the fingers have closed on something, and pushing needs them shut", Code.GUARD_GRIPPER)
