"""Episodes on the simulated arm: an operator who sets each up, and judges it from the simulator."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any, Protocol

import numpy as np

from temd3_ros.core.deploy_settings import ArmSimSettings
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.requests import Code, Request, Result
from temd3_ros.scene.world import Goal, Pose, World
from temd3_ros.sim.camera import Faults, SimulatedCamera
from temd3_ros.sim.servo_arm import ServoArm
from temd3_ros.tasks.skills.episodes import draw_episode
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.skill import Skill

_SETTLE_SECONDS = 0.4
_WATCH_SECONDS = 1.0  # after the node says that it is done
_ENTERED = 0.0002  # m
_UPRIGHT = 0.95  # cosine of a part's tilt
_REFUSALS_SECONDS = 10.0  # for which a request is made again, while the arm settles or a learner starts


class Panel(Protocol):
    """How the operator calls the policy node: as any other caller does."""

    @property
    def result(self) -> Result | None:
        """Of the last request."""

    def send(self, request: Request) -> None: ...


class Trial:
    def __init__(
        self,
        arm: ServoArm,
        skill: Skill,
        panel: Panel,
        faults: Faults,
        areas: tuple[Sequence[float] | None, Sequence[float] | None] = (None, None),
    ) -> None:
        """`areas` are where parts start and where goals lie, if not where the skill draws them."""
        self._arm = arm
        self._skill = skill
        self._panel = panel
        self._areas, self._home = areas, arm.tool()
        self.camera = None if skill.part is None else SimulatedCamera(self._reported_pose, arm.holds_part, faults)
        self.playing = False
        self.start: Pose | None = None  # of the part, or of a hole's mouth
        self.timeout = ArmSimSettings().episode_timeout
        self.successes: list[bool] = []
        self.distances: list[float] = []
        self.degrees: list[float] = []
        self.failures: list[dict[str, Any]] = []
        self._returns: list[int] = []
        self.guard_stops: list[str] = []
        self._shaking = 0.0
        self._seconds: list[float] = []

    def set_up(self, seed: int) -> Goal:
        """Reset the scene for an episode, and return its goal, which is for the part's own frame."""
        goal, start, specimen = draw_episode(self._skill, self._arm.profile, seed, *self._areas, self._home)
        self._arm.reset(start, specimen=specimen)
        self.start = start
        if self._arm.sensor is not None:
            self._arm.sensor.reseed(seed)
        self._arm.show_goal(Pose.upright(goal.position, goal.yaw or 0.0))
        if self.camera is not None:
            self.camera.reseed(seed)
        return goal

    def play(self, seed: int) -> Iterator[None]:
        """One episode. Advance the simulator each time that it yields."""
        arm = self._arm
        yield from self.disable()
        yield from self._wait(_SETTLE_SECONDS)
        goal = self.set_up(seed)
        self.playing = True
        yield from self._wait(_SETTLE_SECONDS)
        yield from self._call({"command": "enable"})
        position, yaw = self._skill.as_given(goal)
        degrees = None if yaw is None else math.degrees(yaw)
        result = yield from self._call({"skill": self._skill.name, "position": position.tolist(), "degrees": degrees})
        self._seconds.append(result.seconds)
        path = []
        for _ in self._wait(0 if result.code is Code.EPISODE_OVER else _WATCH_SECONDS):
            path.append(arm.tool())
            yield
        self._judge(seed, goal, result)
        self.playing = False
        if self.successes[-1] and path:
            self._shaking = max(self._shaking, float(np.linalg.norm(np.ptp(path, axis=0))))

    def disable(self) -> Iterator[None]:
        yield from self._call({"command": "disable"})

    def summary(self) -> dict[str, Any]:
        return {
            "episodes": len(self.successes),
            "mean_return": float(np.mean(self._returns)),
            "success_rate": float(np.mean(self.successes)),
            "median_distance": median(self.distances),
            **({"median_degrees": median(self.degrees)} if self._skill.planned and self._skill.part else {}),
            "median_seconds": median(self._seconds),
            "guard_stops": len(self.guard_stops),
            "shaking": self._shaking,
            "failures": self.failures,
        } | asdict(self._arm.extremes)

    def meets(self, goal: Goal) -> tuple[bool, float, float]:
        """By the simulator: whether the goal is met, and the metres and radians by which it is missed."""
        arm, skill = self._arm, self._skill
        if isinstance(skill, Insert) and self.start is not None:
            goal = Goal(skill.seated(self.start.position))
        tool = arm.tool() if arm.peg_grip is None else arm.tool() + arm.peg_grip.get_end_offset()
        world = World(tool, part=None if arm.part is None or skill.part is None else arm.part_pose())
        distance, angle = skill.misses(world.achieved, world.desired(goal))
        upright = not skill.planned or world.part is None or world.part.rotation[2, 2] > _UPRIGHT
        return bool(upright and skill.met(world.achieved, world.desired(goal))), float(distance), float(angle)

    def _judge(self, seed: int, goal: Goal, result: Result) -> None:
        """The node must say so, and the simulator agree. A learner's episode has no verdict from the node."""
        met, distance, angle = self.meets(goal)
        if self._skill.planned and result.success:  # its goals are all on a support
            met &= not self._arm.holds_part()
        if isinstance(self._skill, Insert) and result.code is Code.EPISODE_OVER:  # which ends as the peg enters
            met = distance < self._skill.hole.depth - _ENTERED
        self.distances.append(distance)
        self.degrees.append(math.degrees(angle))
        self.successes.append(met and result.code in (Code.SUCCESS, Code.EPISODE_OVER))
        self._returns.append(-result.decisions if self.successes[-1] else -self._skill.max_decisions)
        if result.held:
            self.guard_stops.append(result.reason)
        if result.success and not met:
            self.failures.append({"seed": seed, "code": "mistaken", "cause": "the node took it to be at its goal"})
        elif not self.successes[-1]:
            self.failures.append({"seed": seed, "code": result.code.value, "cause": result.reason})

    def _reported_pose(self) -> Pose:
        assert self._skill.part is not None
        return self._arm.part_pose() * self._skill.part.origin.inverse()

    def _call(self, values: dict[str, Any]) -> Generator[None, None, Result]:
        arm, panel, began = self._arm, self._panel, self._arm.time
        while True:
            panel.send(Request(**values, timeout=self.timeout))
            while (result := panel.result) is None:
                yield
            if result.success or result.seconds or result.code is Code.UNREACHABLE:
                return result
            if arm.time > began + _REFUSALS_SECONDS:
                raise Temd3Error(
                    f"the policy node refuses to {values.get('command', 'take the goal')}: {result.reason}"
                )
            yield from self._wait(_SETTLE_SECONDS / 4)

    def _wait(self, seconds: float) -> Iterator[None]:
        end = self._arm.time + seconds
        while self._arm.time < end:
            yield


def describe_trial(summary: dict[str, Any]) -> str:
    angle = " and {median_degrees:.1f}°" if "median_degrees" in summary else ""
    peg = "{peg_force:.0f} N on the peg, " if summary["peg_force"] else ""
    touches = ", {obstacle_touches} touches of an obstacle" if summary["obstacle_touches"] else ""
    return (
        "success {success_rate:.0%} over {episodes} episodes, with {guard_stops} guard stops; median distance "
        "{median_distance:.4f} m" + angle + ", median time {median_seconds:.1f} s.\nAt worst: joint speed "
        "{speed_ratio:.0%} of its limit, tracking error {tracking_error:.3f} rad, shaking {shaking:.4f} m, "
        + peg
        + "{table_force:.0f} N on the table, {drops} drops, {rejected_messages} rejected messages"
        + touches
        + "."
    ).format(**summary)
