"""The state machine between requests, measurements and commands. `tick` never blocks."""

import math
from contextlib import suppress
from dataclasses import dataclass

from temd3_ros.control.arm import Arm
from temd3_ros.control.attempt import Attempt
from temd3_ros.control.decider import Decider
from temd3_ros.control.end_effector import EndEffector
from temd3_ros.control.goals import attainable
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.control.guards.force import TooMuchForceError
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.hand import Hand
from temd3_ros.control.helm import Helm
from temd3_ros.control.inserting import Inserting
from temd3_ros.control.placing import Placing
from temd3_ros.control.pushing import Pushing
from temd3_ros.control.retract import RetractMotion
from temd3_ros.control.stream import Stream
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Code, CodedError
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import Grip, Trajectory
from temd3_ros.scene.world import Goal, World
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

_HOME_SPEED = 0.25  # the highest override on the way home
_MAX_GAP = 0.5  # seconds between ticks, beyond which the clock is taken to have jumped
_MIN_VIEWS_TO_STOP = 4  # that must show a part off its support during a goal, when noise should not stop the arm
_SAME_GOAL = 0.005  # of the tolerance
_REPEAT_SECONDS = 2.0  # of silence, after which a goal that has ended may be asked for again


class BusyError(CodedError):
    """The node's own last motion has not yet come to rest."""


@dataclass(frozen=True)
class Commands:
    arm: Trajectory | None = None
    gripper: Grip | None = None


class Executor:
    """What cannot be done raises Temd3Error, and changes nothing."""

    def __init__(self, arm: Arm, skill: Skill, decider: Decider, speed: float) -> None:
        self.arm = arm
        self.speed = speed  # the override: a share of the profile's joint speeds
        self.envelope = Envelope(arm)
        self.helm = Helm(arm, self.envelope)
        self.skills: dict[str, tuple[Skill, Decider]] = {}
        self._effector = EndEffector(self.envelope, self.helm.joints)
        self._retract = RetractMotion(self.envelope)
        self.add_skill(skill, decider)
        self.skill, self.decider = skill, decider
        self.mode, self.reason = Mode.DISABLED, "call enable"
        self.outcome: Code | None = Code.CANCELLED  # of what was last begun; None while that goes on
        self.attempt: Attempt | None = None
        self.world: World | None = None
        self.decisions = 0  # for the latest goal
        self._home: Array | None = None
        self._asked: tuple[Goal, float] | None = None  # the latest goal, and when it last came
        self._ticked: float | None = None

    @property
    def hands(self) -> list[Hand]:
        return self._effector.hands

    @property
    def hand(self) -> Hand | None:
        """That of the part that was last worked on."""
        return self._effector.hand

    def add_skill(self, skill: Skill, decider: Decider) -> None:
        self.skills[skill.name] = skill, decider
        self._effector.add_skill(skill)
        self._retract.add_skill(skill)
        if self.helm.force is not None and skill.part is not None:
            self.helm.force.part_mass = max(self.helm.force.part_mass, skill.part.mass.high)

    def enable(self, now: float) -> None:
        if self.envelope.unchecked and not self.arm.profile.allow_unchecked_collisions:
            raise Temd3Error(
                f"collisions cannot be checked: {self.envelope.unchecked}. Install the arm's description here, or "
                "set `allow_unchecked_collisions: true` in its profile"
            )
        joints = self.helm.measure(now)
        self.helm.controller.check_available(now)
        if self.helm.force is not None:
            self.helm.force.zero(now, joints, afresh=self.helm.idle and self.helm.readings.still)
        self._halt(Mode.READY, "waiting for a goal", Code.CANCELLED)
        self._asked = None

    def disable(self, reason: str = "call enable") -> None:
        self._halt(Mode.DISABLED, reason, Code.CANCELLED)

    def hold(self, reason: str, code: Code) -> None:
        """Stop, and stay stopped until enabled again."""
        self.drop_goal(Mode.HELD, reason, code)

    def drop_goal(self, mode: Mode, reason: str, code: Code) -> None:
        if self.mode.enabled:
            self._halt(mode, reason, code)

    def home(self, now: float) -> None:
        joints = self._start_pose(now)
        self._check_idle()
        with suppress(GuardError):  # the last finger state serves
            self._effector.update(now, joints)
        payload = self._effector.get_payload()
        retraction = self._retract.plan(joints, self.helm.stream, payload, is_homing=True)
        start = retraction.waypoints[-1]
        target = start + self.arm.difference(self.arm.home, start)
        self.envelope.attach(payload)
        if fault := self.envelope.path_fault(start, target):
            raise CodedError(
                f"the way home is not safe: {fault}. Jog the arm nearer with its own controls", Code.BLOCKED
            )
        self.helm.take_over(now)
        self.mode, self.reason, self.outcome, self.attempt, self._home = Mode.HOMING, "going home", None, None, target
        self._retract.start(retraction)

    def release(self, now: float) -> None:
        """Open the fingers, wherever they are, and drop the goal."""
        joints = self._start_pose(now)
        if self.hand is None or self.arm.profile.gripper is None:
            raise Temd3Error("this policy does not use a gripper")
        self._check_idle()
        self._effector.update(now, joints)
        self._halt(Mode.READY, "released", None)
        self.hand.fingers.open(now)

    def set_goal(
        self, now: float, position: Array, yaw: float | None = None, name: str = "", may_repeat: bool = True
    ) -> bool:
        """For the skill of this name, or else the one in use. False if it only repeats the last goal."""
        skill, decider = self.skills[name] if name else (self.skill, self.decider)
        joints, goes_on = self._start_pose(now), self.attempt is not None and skill is self.skill
        if self.mode is Mode.HOMING:
            raise Temd3Error("the arm is on its way home")
        goal, hand = attainable(self.envelope, skill, position, yaw), self._effector.get_hand(skill)
        if may_repeat and skill is self.skill and self._repeats(now, goal):
            return False
        inserts = isinstance(skill, Insert)
        if self.attempt is not None and goes_on and may_repeat and decider.holds_at_goal and not inserts:
            self.attempt.retarget(goal)
        else:
            if not goes_on:
                self._effector.check_ready(now, joints, skill, self.skill)
            opens_fingers = hand is not None and hand.fingers.unexplained
            payload = None if opens_fingers else self._effector.get_payload()
            retraction = self._retract.plan(joints, self.helm.stream, payload, is_homing=False)
            if not goes_on:
                self._check_start(now, joints, skill, hand)
                self.helm.take_over(now)
            if hand is not None and opens_fingers:
                hand.fingers.open(now)
            kind = Inserting if inserts else Attempt if not skill.planned else Placing if skill.grasps else Pushing
            if self.helm.stream is not None and self.attempt is not None:
                self.helm.stream.brake()
            self.skill, self.decider, self.decisions = skill, decider, 0
            self._effector.hand = hand or self.hand
            self.world, self.attempt = None, kind(self.envelope, hand, skill, decider, goal, now)
            self._retract.start(retraction)
        self._asked, self.outcome = (goal, now), None
        if not self.attempt.at_goal:
            self.mode, self.reason = Mode.RUNNING, "going to the goal"
        return True

    def misses(self) -> tuple[float, float] | None:
        """Metres and radians from the latest goal, when the world was last looked at."""
        if self.world is None or self._asked is None:
            return None
        distance, angle = self.skill.misses(self.world.achieved, self.world.desired(self._asked[0]))
        return float(distance), float(angle)

    def tick(self, now: float) -> Commands:
        if self._ticked is not None and not 0 <= now - self._ticked <= _MAX_GAP:
            self.clock_jumped(now - self._ticked)
        self._ticked = now
        try:
            self.helm.watch(now, in_use=self.attempt is not None or self.mode is Mode.HOMING)
            self._steer(now)
        except GuardError as error:
            self.hold(str(error), error.code)
            if isinstance(error, TooMuchForceError):
                self.helm.back_off()
        speed = min(self.speed, _HOME_SPEED) if self.mode is Mode.HOMING else self.speed
        return Commands(self.helm.command(now, speed), None if self.hand is None else self.hand.fingers.command())

    def clock_jumped(self, seconds: float) -> None:
        self.hold(f"the clock jumped, or this node stalled, by {seconds:.2f} s", Code.GUARD_CLOCK)
        self.helm.forget()
        for hand in self.hands:
            hand.camera.forget()

    def _steer(self, now: float) -> None:
        stream, readings, hand = self.helm.stream, self.helm.readings, self.hand
        if stream is not None:
            self._retract.record_joints(readings.latest)
        self._update_fingers(now)
        if hand is not None and self.mode is Mode.READY and self.outcome is None and not hand.fingers.moving:
            self.outcome = Code.SUCCESS  # of `release`
        attempt, person = self.attempt, self.decider.person
        if person is not None:
            person.check(in_use=attempt is not None)
        if attempt is None and self.mode is not Mode.HOMING:
            return
        self.helm.joints.check_uncommanded(self.arm.obstacle_joints, now)
        wrench = self.helm.feel(now, attempt is not None and attempt.expects_contact)
        if stream is None:
            return
        self._restrain(stream)
        may_set_down = attempt is not None and (self.skill.part is not None or isinstance(self.skill, Insert))
        self.envelope.attach(None if self._retract.is_in_hole else self._effector.get_payload(), may_set_down)
        if self._retract.is_active:
            if hand is None or not hand.fingers.moving:  # opening fingers would lift what they still grip
                self._retract.update(stream)
            return
        if self.mode is Mode.HOMING:
            stream.target, stream.pace, stream.floor = self._home, math.inf, -math.inf
            if stream.settled and readings.still:
                if stream.limited_by:
                    raise GuardError(f"the way home is stopped by {stream.limited_by}", Code.BLOCKED)
                self._halt(Mode.READY, "at home", Code.SUCCESS)
        elif self.attempt is not None:
            world = World(*self.arm.place(readings.latest), wrench=wrench)
            if hand is not None and self.skill.part is not None:
                part, fingers = hand.get_part_pose(now, _MIN_VIEWS_TO_STOP), hand.fingers
                world = World(world.tool, world.yaw, fingers.opening, part, hand.held, fingers.closed, wrench)
            self.world = world
            self._pursue(now, self.attempt, stream, world)

    def _restrain(self, stream: Stream) -> None:
        attempt, person, force = self.attempt, self.decider.person, self.helm.force
        stream.in_workspace = self.mode is not Mode.HOMING
        # A person can steer only within an episode. Before that, their button stops the arm.
        stream.paused = bool(person and person.steering and attempt and (attempt.planning or self._retract.is_active))
        if force is not None:
            stream.paused |= force.is_lagging and attempt is not None and attempt.expects_contact
            surface = max(self.envelope.floor, attempt.slow_from if attempt else -math.inf)
            stream.slow_descent = surface + self.arm.profile.limits.touch_zone, force.descent_speed(self.speed)

    def _pursue(self, now: float, attempt: Attempt, stream: Stream, world: World) -> None:
        attempt.advance(now, stream, world)
        self.decisions, limit = attempt.decisions, str(stream.limited_by or "")
        self._retract.set_hole_exit(attempt.way_out)
        if stream.paused and (person := self.decider.person) is not None and person.steering:
            limit = "the button: let go of it, for the arm to get to the episode's start"
        if attempt.failure is not None:
            self._halt(Mode.GAVE_UP, str(attempt.failure), attempt.failure.code)
        elif attempt.finished:
            self._halt(Mode.AT_GOAL, "done", Code.SUCCESS)
        elif attempt.at_goal and stream.settled:
            self.mode, self.reason, self.outcome = Mode.AT_GOAL, "holding", Code.SUCCESS
        else:
            self.mode, self.reason = Mode.RUNNING, f"held back by {limit}" if limit else "going to the goal"

    def _update_fingers(self, now: float) -> None:
        is_needed = self.hand is not None and (self.attempt is not None or self.hand.fingers.moving)
        try:
            if self._effector.update(now, self.helm.readings.latest) and self.attempt is not None:
                reason = "other software moved the fingers, so the goal is dropped"
                self._halt(Mode.READY, reason, Code.GUARD_OTHER_SOFTWARE)
        except GuardError:
            if is_needed:  # a gripper may report nothing between goals
                raise

    def _repeats(self, now: float, goal: Goal) -> bool:
        if self._asked is None or self.skill.apart(goal, self._asked[0]) > _SAME_GOAL:
            return False
        if self.attempt is None and now - self._asked[1] > _REPEAT_SECONDS:
            return False
        self._asked = (self._asked[0], now)
        return True

    def _check_idle(self) -> None:
        if not self.helm.idle:
            raise BusyError("the arm is moving; wait for it, or call enable to stop it")

    def _check_start(self, now: float, joints: Array, skill: Skill, hand: Hand | None) -> None:
        if fault := self.envelope.start_fault(joints, skill.planned):
            raise Temd3Error(f"{fault}; call home first")
        if hand is not None:
            hand.get_part_pose(now, min_view_count=1)

    def _start_pose(self, now: float) -> Array:
        if not self.mode.enabled:
            raise Temd3Error(f"the node is {self.mode.value} ({self.reason}), and moves only after enable")
        return self.helm.measure(now)

    def _halt(self, mode: Mode, reason: str, outcome: Code | None) -> None:
        self.mode, self.reason, self.outcome = mode, reason, outcome
        self.attempt = None
        self.helm.brake()
        if self.hand is not None:
            self.hand.fingers.halt()
