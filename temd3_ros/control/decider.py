"""Where an attempt's actions come from: a policy, a learner, or a person."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.guards.teleop import Person
from temd3_ros.core.noise import OUNoise
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.tasks.skills.skill import Skill


@dataclass
class Decider:
    decide: Callable[[Array], Array | None]  # from the skill's state; None if there is no answer yet
    max_decisions: float | None = None  # None is the skill's
    holds_at_goal: bool = True  # a learner must see what happens at the goal too
    noise: OUNoise | None = None
    evaluated: bool = False  # a learner is judging its policy, so the noise stays off
    last_action: Array | None = None  # as taken, with its noise
    person: Person | None = None  # whose action replaces any other, while they steer
    steered: bool = False  # the last action was theirs
    _moving = False  # and was not for the fingers

    @property
    def overruled(self) -> bool:
        """The person has taken over since the last action, or has stopped asking for it."""
        person = self.person
        if person is None:
            return False
        return person.steering != self.steered or (self.steered and self._moving and person.idle)

    def act(self, state: Array, elapsed: float, skill: Skill, closed: bool) -> Array | None:
        """`elapsed` is the seconds since the last action, and `closed` how the fingers are."""
        if (action := self.decide(state)) is None:
            return None
        self.steered = self.person is not None and self.person.steering
        if self.person is not None and self.steered:
            wish, self._moving = self.person.wish, not self.person.wants_grip
            self.last_action = skill.action_for(state, wish[:3], wish[3], closed != self.person.wants_grip)
            self.person.wants_grip = False
            return self.last_action
        if not np.isfinite(action).all():
            raise GuardError("the policy's action is not finite", Code.GUARD_POLICY)
        noise = 0.0 if self.noise is None or self.evaluated else self.noise.step(elapsed)
        self.last_action = np.clip(action + noise, -1, 1)
        return self.last_action
