"""The arm as a learner's environment: the learner's actions are the decisions."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from temd3_ros.control.decider import Decider
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.control.guards.teleop import Person
from temd3_ros.core.protocol import Request
from temd3_ros.core.requests import Code
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.tasks.skills.skill import Arrival, Skill


class LearnerLink:
    """An episode begins when the learner has asked for one and the operator has given a goal."""

    def __init__(
        self,
        skill: Skill,
        timeout: float | None,
        answer: Callable[[Outcome], None],
        clock: Callable[[], float],
        person: Person | None = None,
    ) -> None:
        """Without a `timeout` there is no learner: only the person acts, and the answers are a demonstration."""
        self.decider = Decider(self._decide, max_decisions=math.inf, holds_at_goal=False, person=person)
        self._helped = False  # in this episode
        self.over = False  # the operator's goal has had its episode
        self._skill = skill
        self._timeout = timeout
        self._answer = answer
        self._clock = clock
        self._reset_asked = False
        self._steps: int | None = None  # None between episodes
        self._action: Array | None = None
        self._owes_answer = False
        self._answered = 0.0
        self.waiting = False  # for the learner

    def take(self, request: Request) -> None:
        if request.seed is None:
            self._action = request.action
        else:
            self._reset_asked, self.decider.evaluated = True, request.begins_evaluation
            self.over = self.over or self._steps is not None  # a new learner, in the old one's episode
            self._steps = None
        self.waiting = False

    def goal_ended(self) -> bool:
        """Call when the goal goes or changes. True if that cuts an episode short."""
        cut = self._steps is not None
        self._steps, self._action = None, None
        self._owes_answer = self.over = self.waiting = False
        return cut

    def _decide(self, state: Array) -> Array | None:
        person, nothing = self.decider.person, np.zeros(self._skill.spaces.action_size)
        steering = person is not None and person.steering
        if self.over:
            return None
        if self._steps is None:
            if self._reset_asked or self._timeout is None:
                self._reset_asked, self._steps, self._action, self._helped = False, 0, None, False
                self._arrival, self._taken = Arrival(self._skill), 0
                self._report(Outcome(state, action=nothing))
        elif self._owes_answer:
            self._conclude_step(self._steps, state)
        elif person is not None and steering and person.idle:
            self._answered, self.waiting = self._clock(), False
            return None
        elif self._action is not None or (steering and self._timeout is None):
            action, self._action, self._owes_answer = self._action, None, True
            return nothing if action is None else action
        elif self._timeout is not None and self._clock() - self._answered > self._timeout:
            raise GuardError(f"the learner has sent no action for {self._timeout:g} s", Code.GUARD_POLICY)
        self.waiting = not self.over and self._timeout is not None
        return None

    def _conclude_step(self, steps: int, state: Array) -> None:
        """A person's steps use up none of the policy's. An evaluation that needed them has failed."""
        decider, skill = self.decider, self._skill
        outcome, (achieved, desired) = skill.outcome(state), skill.goals_of(state)
        steps, self._helped = steps + (not decider.steered), self._helped or decider.steered
        self._taken += 1
        moves_part = skill.planned and skill.part is not None
        arrived = moves_part and self._arrival.between(achieved, desired, self._taken)
        self.over = outcome.ended or arrived or steps == skill.max_decisions
        self._steps = None if self.over else steps
        success = outcome.success and not (decider.evaluated and self._helped)
        outcome = replace(outcome, truncated=self.over and not outcome.terminated, success=success)
        self._report(replace(outcome, action=decider.last_action, steered=decider.steered))

    def _report(self, outcome: Outcome) -> None:
        self._owes_answer, self._answered = False, self._clock()
        self._answer(outcome)
