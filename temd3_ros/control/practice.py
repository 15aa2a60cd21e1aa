"""Between episodes on an arm: setting up the next where the arm can do that itself, or else asking a person to."""

from collections.abc import Callable

import numpy as np

from temd3_ros.control.attempt import Attempt
from temd3_ros.control.executor import Executor
from temd3_ros.control.learner_link import LearnerLink
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Code
from temd3_ros.scene.world import Goal
from temd3_ros.tasks.skills.episodes import draw_episode
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.own_part import OwnPartSkill

_DRAWS = 20
_APART = 4  # tolerances between where the part lies and its next goal, at least


class Practice:
    def __init__(
        self, executor: Executor, link: LearnerLink, abandon: Callable[[], None], rng: np.random.Generator | None
    ) -> None:
        """`abandon` is told of an episode that is cut short. Without an `rng`, every goal is the operator's."""
        self._executor, self._link, self._abandon, self._rng = executor, link, abandon, rng
        self._attempt: Attempt | None = None
        self._own: Attempt | None = None  # the last that was set up here
        self._hole: np.ndarray | None = None  # where a peg has found it

    def follow(self, now: float) -> None:
        """Call after each of the executor's cycles, and after each request."""
        executor, attempt = self._executor, self._executor.attempt
        if attempt is not None and attempt is self._attempt and (self._link.over or attempt.spent):
            try:
                self._set_up(now, attempt)
            except Temd3Error as error:
                executor.drop_goal(Mode.EPISODE_OVER, f"{error}, then send its goal", Code.EPISODE_OVER)
        if executor.attempt is not self._attempt:
            if self._attempt is not None and self._link.goal_ended():
                self._abandon()
            self._attempt = executor.attempt

    def _set_up(self, now: float, last: Attempt) -> None:
        executor, skill, rng = self._executor, self._executor.skill, self._rng
        if rng is None or not isinstance(skill, OwnPartSkill):
            raise Temd3Error("set up the next episode")
        try:
            goal = self._same_hole(skill, last, rng) if isinstance(skill, Insert) else self._new_goal(rng)
            executor.set_goal(now, *skill.as_given(goal), may_repeat=False)
        except Temd3Error as error:
            raise Temd3Error(f"the arm cannot set up the next episode: {error}. Do that") from None
        self._own = executor.attempt

    def _same_hole(self, skill: Insert, last: Attempt, rng: np.random.Generator) -> Goal:
        """Once it is found, it is said to be somewhere else each time, or the policy would learn one error only."""
        self._hole = last.found if last.found is not None or last is not self._own else self._hole
        if self._hole is None:
            return Goal(last.goal.position - skill.seated(np.zeros(3)), last.goal.yaw)
        return Goal(self._hole + skill.misplacement(rng), last.goal.yaw)

    def _new_goal(self, rng: np.random.Generator) -> Goal:
        """The part stays where the last episode has left it."""
        executor, skill, world = self._executor, self._executor.skill, self._executor.world
        assert world is not None and world.part is not None
        if not executor.envelope.bench.bears(world.part.position):
            raise Temd3Error("the part is at an edge")
        for _ in range(_DRAWS):
            goal = draw_episode(skill, executor.arm.profile, int(rng.integers(2**31)))[0]
            if np.linalg.norm((goal.position - world.part.position)[:2]) > _APART * skill.distance:
                break
        return goal
