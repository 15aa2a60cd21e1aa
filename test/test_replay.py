import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temd3_ros.agent.replay import Replay
from temd3_ros.core.spaces import Spaces
from temd3_ros.core.transitions import Transitions

SPACES = Spaces(parts={"observation": 1, "achieved_goal": 2, "desired_goal": 2}, action_low=[-1], action_high=[1])


def episode(index, length):
    """Its achieved goal is (episode, step)."""
    rows = Transitions(np.zeros((length, Transitions.width(5, 1)), np.float32), 5)
    rows.states[:, :, 1] = index
    rows.states[:, :, 2] = np.arange(length)[:, None] + [0, 1]
    rows.steps_left[:] = np.arange(length)[::-1]
    return rows.table


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(1, 20))
def test_a_hindsight_goal_comes_later_in_the_same_episode_however_the_ring_wraps(lengths, capacity):
    replay, rng = Replay(capacity, SPACES), np.random.default_rng(0)
    for index, length in enumerate(lengths):
        replay.add(episode(index, length), pooled=False)
    numbers, _ = replay.draw(3000, 0.0, rng)
    sources = replay.read(numbers).states[:, 0, 1:3].astype(int)
    goals = replay.future_states(numbers, rng)[:, SPACES.columns["achieved_goal"]].astype(int)
    kept = [(index, step) for index, length in enumerate(lengths) for step in range(length)][-capacity:]
    expected = {(index, step, index, later) for index, step in kept for later in range(step + 1, lengths[index] + 1)}
    assert set(map(tuple, np.hstack([sources, goals]).tolist())) == expected


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=12), st.integers(1, 20))
def test_the_second_pool_holds_exactly_its_episodes_that_are_still_stored(episodes, capacity):
    replay = Replay(capacity, SPACES)
    for index, (length, pooled) in enumerate(episodes):
        replay.add(episode(index, length), pooled)
    kept = [(index, step) for index, (length, _) in enumerate(episodes) for step in range(length)][-capacity:]
    drawn = replay.read(replay.draw(1000, 1.0, np.random.default_rng(0))[0]).states[:, 0, 1:3]
    assert set(map(tuple, drawn.astype(int).tolist())) == ({row for row in kept if episodes[row[0]][1]} or set(kept))


def test_priorities_set_the_chances_and_the_weights_lean_against_them():
    replay = Replay(3, SPACES, priority_exponent=1.0)
    replay.add(episode(0, 4), pooled=False)
    replay.reprioritise(np.array([1, 2, 3]), np.array([1.0, 4.0, 5.0]))
    numbers, weights = replay.draw(20_000, 0.0, np.random.default_rng(0))
    assert np.bincount(numbers) / 20_000 == pytest.approx([0, 0.1, 0.4, 0.5], abs=0.01)
    assert weights[numbers == 1][0] / weights[numbers == 2][0] == pytest.approx(2, rel=0.01)
    replay.add(episode(1, 1), pooled=False)
    assert replay.priorities[4 % 3] == replay.priorities.max()
