"""Rewards and endings as training sees them: through the sampler."""

import numpy as np
import pytest
from runs import stored, training

from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.fetch import layout as at

NO_BONUS = {"motion_bonus": 0, "learnt_approach": 0}


def sampled(task, **changes):
    """A run's rows as stored, and as prepared."""
    run = training(task=task, warmup_steps=1000, **changes)
    run.run()
    rows = stored("run")
    return rows, run.learner.sampler.prepare(np.arange(len(rows)), np.random.default_rng(0))


def meets_goal(rows):
    met = np.linalg.norm(rows.states[:, 1, 4:6] - rows.states[:, 1, 6:], axis=1) <= 0.15
    assert 0.05 < met.mean() < 0.95
    return met


@pytest.mark.parametrize("bonus", [0, 0.25])
def test_the_rewards_other_part_survives_relabelling_and_bonuses(bonus):
    plain, rows = sampled("odd_tasks:Effort-v0", relabel=1, motion_bonus=bonus, learnt_approach=0)
    assert (plain.states[:, 1, 6:] != rows.states[:, 1, 6:]).any(axis=1).mean() > 0.9
    np.testing.assert_allclose(rows.reward, (meets_goal(rows) - 1.0) * (1 - bonus) - 3 * (rows.action[:, 0] > 0))


def test_relabelling_learns_that_a_goal_ends_the_episode_and_keeps_other_endings():
    plain, rows = sampled("odd_tasks:Cliff-v0", relabel=1, steps=800, **NO_BONUS)
    fell = (plain.terminated == 1) & (plain.reward == 0)
    assert (fell & ~meets_goal(rows)).any()
    np.testing.assert_array_equal(rows.terminated, meets_goal(rows) | fell)


def test_lingering_is_worth_less_than_a_goal_that_pays_once():
    _, rows = sampled("odd_tasks:Cliff-v0", steps=800, gamma=0.9, motion_bonus=0.5, learnt_approach=0)
    assert rows.reward[rows.terminated == 0] / (1 - 0.9) == pytest.approx(0.5)


def test_fidgeting_costs_only_at_the_goal():
    _, rows = sampled("toy_tasks:Point-v0", fidget_cost=2, **NO_BONUS)
    np.testing.assert_allclose(rows.reward, np.where(meets_goal(rows), -2 * np.square(rows.action).mean(axis=1), -1))


def test_losing_the_block_costs_as_much_as_waiting_for_ever_whatever_the_bonuses():
    learner = training(task="FetchPush-v4", relabel=0).learner
    rows = Transitions(np.zeros((2, learner.replay.width), np.float32), 31)
    rows.states[:, :, at.GOAL], rows.states[:, :, at.OBJECT_OFFSET] = [1.3, 0.7, 0.425], [0.05, 0, 0]
    rows.states[:, :, at.ACHIEVED] = [[1.55, 0.7, 0.425], [1.56, 0.7, 0.36]]  # moving, and near the gripper
    rows.reward[:], rows.terminated[:] = -1, [1, 0]
    learner.replay.add(rows.table, pooled=False)
    lost, pushed = learner.sampler.prepare(np.arange(2), np.random.default_rng(0)).reward
    assert lost == pytest.approx(-1 / (1 - learner.settings.gamma)) and pushed == pytest.approx(-0.85 * 0.7)
