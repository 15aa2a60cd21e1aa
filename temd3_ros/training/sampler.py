"""From stored transitions to those that the agent learns from: relabelled, shaped, mirrored."""

import numpy as np

from temd3_ros.agent.replay import Replay
from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.fetch.knowledge import FetchKnowledge
from temd3_ros.tasks.fetch.layout import fetch_skill
from temd3_ros.tasks.knowledge import Knowledge, registered_knowledge
from temd3_ros.tasks.skills.knowledge import skill_knowledge
from temd3_ros.tasks.task import Task
from temd3_ros.training.shaping.contact import Contact
from temd3_ros.training.shaping.findings import Findings
from temd3_ros.training.shaping.goal_motion import moves

_SHAPING = ("approach", "pressing_cost", "goal_radius", "goal_slope", "foresight")
_GOAL_SHAPING = ("learnt_approach", "motion_bonus", "fidget_cost")
# Contact is learnt from the oldest steps: in later ones the policy is always near, so nothing stands out.
_CONTACT_STEPS = 20_000


def knowledge_of(task: Task, settings: Settings) -> Knowledge:
    if task.skill is not None:
        return skill_knowledge(task, settings)
    built_in = FetchKnowledge if fetch_skill(task.name) else Knowledge
    return (registered_knowledge(task.name) or built_in)(task, settings)


class Sampler:
    def __init__(self, replay: Replay, knowledge: Knowledge) -> None:
        self._replay = replay
        self._knowledge = knowledge
        self._spaces = knowledge.task.spaces
        self._settings = settings = knowledge.settings
        self._mirrors = [
            *(knowledge.mirrors() if settings.mirrors else ()),
            *(knowledge.near_mirrors() if settings.near_mirrors else ()),
        ]
        self._uses_goals = self._spaces.has_goal and any(getattr(settings, n) for n in ("relabel", *_GOAL_SHAPING))
        if self._uses_goals:
            self._goals = knowledge.task.goals
        self.findings = Findings()
        self._searched = range(0)

    def study(self, episode: Transitions) -> None:
        """Add to the findings, once replay holds `episode`."""
        settings, findings = self._settings, self.findings
        if self._uses_goals and not settings.foresight:  # whose endings are not the task's
            findings.note_endings(self._goal_rewards(episode), episode.terminated)
        if findings.contact is None and self._spaces.has_goal and (settings.learnt_approach or settings.find_offsets):
            numbers = range(self._replay.oldest, self._replay.total)[:_CONTACT_STEPS]
            if numbers != self._searched:
                findings.contact = Contact.find(self._replay.read(np.arange(numbers.start, numbers.stop)), self._spaces)
                self._searched = numbers

    def prepare(self, numbers: Array, rng: np.random.Generator) -> Transitions:
        settings, batch = self._settings, self._replay.read(numbers)
        if self._uses_goals:
            goal_rewards = self._goal_rewards(batch)
            other_rewards = batch.reward - goal_rewards  # such as the cost of effort, which no new goal changes
            if settings.relabel:
                self._relabel(batch, goal_rewards, numbers, rng)
                batch.reward[:] = goal_rewards + other_rewards
        if any(getattr(settings, name) for name in _SHAPING):
            self._knowledge.shape_rewards(batch)
        if self._uses_goals and any(getattr(settings, name) for name in _GOAL_SHAPING):
            self._shape_by_goal(batch, goal_rewards, batch.reward - other_rewards)
        for mirror in self._mirrors:
            rows = np.flatnonzero(rng.random(len(batch)) < 0.5)
            states = batch.states[rows]
            mirrored = mirror.state(states)
            if mirror.holds is not None:
                holds = (mirror.holds(states) & mirror.holds(mirrored)).all(axis=1)
                rows, mirrored = rows[holds], mirrored[holds]
            batch.states[rows] = mirrored
            batch.action[rows] = mirror.action(batch.action[rows])
        if settings.shift:
            self._knowledge.shift(batch, rng)
        if (frame := self._knowledge.frame()) is not None:
            batch.action[:] = frame.from_world(batch.states[:, 0], batch.action)
        return batch

    def _goal_rewards(self, rows: Transitions) -> Array:
        """The part of each stored reward that `compute_reward` accounts for."""
        achieved = rows.states[:, 1, self._spaces.columns["achieved_goal"]]
        before, after = rows.states[:, :, self._spaces.columns["desired_goal"]].swapaxes(0, 1)
        rewards = self._goals.rewards(achieved, after)
        if len(changed := np.flatnonzero((before != after).any(axis=1))):  # the step may have been paid for either
            earlier, stored = self._goals.rewards(achieved[changed], before[changed]), rows.reward[changed]
            closer = np.abs(earlier - stored) < np.abs(rewards[changed] - stored)
            rewards[changed[closer]] = earlier[closer]
        return rewards

    def _relabel(self, batch: Transitions, goal_rewards: Array, numbers: Array, rng: np.random.Generator) -> None:
        """Hindsight: pretend that a goal achieved later was the goal all along. `goal_rewards` follow."""
        columns = self._spaces.columns
        rows = np.flatnonzero(rng.random(len(batch)) < self._settings.relabel)
        if len(rows) == 0:
            return
        goals = self._knowledge.judged_goal(self._replay.future_states(numbers[rows], rng))
        if self._settings.goal_scatter:
            self._knowledge.scatter(goals, rng)
        if self._settings.relabel_real:
            real = np.flatnonzero(rng.random(len(rows)) < self._settings.relabel_real)
            others = self._replay.read(rng.integers(self._replay.oldest, self._replay.total, len(real)))
            goals[real] = others.states[:, 0, columns["desired_goal"]]
        ended = rows[batch.terminated[rows] == 1]
        batch.terminated[ended] = ~self._ends_by_goal(batch, ended, goal_rewards)  # a fall stays a fall
        batch.states[rows, :, columns["desired_goal"]] = goals[:, None]
        goal_rewards[rows] = self._goals.rewards(batch.states[rows, 1, columns["achieved_goal"]], goals)
        batch.terminated[rows[self._ends_by_goal(batch, rows, goal_rewards)]] = 1

    def _ends_by_goal(self, batch: Transitions, rows: Array, goal_rewards: Array) -> Array:
        if self._goals.terminations is not None and len(rows):
            after, columns = batch.states[rows, 1], self._spaces.columns
            return self._goals.terminations(after[:, columns["achieved_goal"]], after[:, columns["desired_goal"]]) > 0
        threshold = self.findings.ending_reward
        return goal_rewards[rows] > (np.inf if threshold is None else threshold)

    def _shape_by_goal(self, batch: Transitions, goal_rewards: Array, shaped: Array) -> None:
        """Short of the goal, nearing and stirring the object lead somewhere. At it, they only risk losing it.

        A bonus is a share of what the unmet goal costs, so it refunds no other cost, and a step that ends the
        episode leads nowhere, so it gets none.
        """
        settings, contact, met_reward = self._settings, self.findings.contact, self._goals.met_reward
        ends = self._goals.terminations is not None or self.findings.ending_reward is not None
        # A goal that ends the episode pays once. Lingering near it for ever must be worth less than that.
        best = met_reward * (1 - settings.gamma) if ends else met_reward
        shortfall = np.maximum(best - np.maximum(goal_rewards, shaped), 0)
        unpaid = 1 - settings.motion_bonus * moves(batch, self._spaces)
        if settings.learnt_approach and contact is not None:
            unpaid *= 1 - settings.learnt_approach * contact.nearness(batch.states[:, 1], self._spaces)
        fidgeting = np.isclose(shaped, met_reward, atol=1e-6) * np.square(batch.action).mean(axis=1)
        batch.reward[:] += (1 - batch.terminated) * ((1 - unpaid) * shortfall - settings.fidget_cost * fidgeting)
