"""Fetch's inputs and actions in the object's frame, its guides to contact, and short training episodes."""

import numpy as np
import pytest
from runs import stored, training

from temd3_ros import Policy, Temd3Error
from temd3_ros.cli.main import main
from temd3_ros.core.settings import resolve_settings
from temd3_ros.core.transitions import Outcome
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.fetch.motion import puck_resting_place
from temd3_ros.tasks.fetch.object_frame import ObjectFrame
from temd3_ros.tasks.task import Task
from temd3_ros.training.sampler import knowledge_of
from temd3_ros.training.shaping.short_episodes import cut_short

FRAME = ObjectFrame(at.fetch_spaces("Push"))


def view(states, *names):
    return FRAME.inputs(states) @ FRAME.pick(names)


def test_x_points_at_the_object():
    state = np.zeros(31)
    state[at.OBJECT] = state[at.ACHIEVED] = 1.5, 0.75, 0.42
    state[at.OBJECT_OFFSET], state[at.GOAL] = (0, 0.1, -0.02), (1.3, 0.8, 0.42)
    assert view(state, "object x", "object y", "object z") == pytest.approx([0.1, 0, -0.02], abs=1e-6)
    assert view(state, "goal x", "goal y", "middle x", "middle y") == pytest.approx([0.05, 0.2, 0, 0.2], abs=1e-6)
    assert view(state, "stretch", "stretch cos", "stretch sin") == pytest.approx([0.1, 0, 0.1], abs=1e-6)
    assert FRAME.to_world(state, np.array([1, 0.5, 0.2, -1])) == pytest.approx([-0.5, 1, 0.2, -1], abs=1e-6)


def test_actions_come_back_from_the_frame_and_stay_within_bounds():
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(50, 31)), rng.uniform(-1, 1, (50, 4))
    np.testing.assert_allclose(FRAME.to_world(states, FRAME.from_world(states, actions)), actions, atol=1e-9)
    assert np.abs(FRAME.to_world(states, np.ones((50, 4)))).max() == 1


def test_with_a_gain_an_oblique_strike_reaches_the_corner_of_the_tasks_actions():
    state, ahead = np.zeros(31), np.array([1.0, 0, 0.2, 0])
    state[at.OBJECT_OFFSET] = 0.1, 0.1, 0
    assert FRAME.to_world(state, ahead) == pytest.approx([0.707, 0.707, 0.2, 0], abs=1e-3)
    assert ObjectFrame(at.fetch_spaces("Slide"), 1.5).to_world(state, ahead) == pytest.approx([1, 1, 0.2, 0])


def test_scattered_hindsight_goals_stay_on_the_table_and_are_paid_for_where_they_lie():
    plain = {"relabel": 1, "relabel_real": 0, "mirrors": False, "approach": 0, "goal_slope": 0, "fidget_cost": 0}
    run = training(task="FetchSlide-v4", steps=100, **plain)
    run.run()
    last = np.flatnonzero(stored("run", 31).steps_left == 0)[:1].repeat(2000)  # its only later state is its own
    rows = run.learner.sampler.prepare(last, np.random.default_rng(0))
    offsets = rows.states[:, 1, at.GOAL] - puck_resting_place(rows.states[:, 1])
    misses = np.linalg.norm(offsets, axis=1)
    assert (misses > 0).mean() == pytest.approx(0.7, abs=0.05) and not offsets[:, 2].any()
    assert offsets[misses > 0, :2].std(axis=0) == pytest.approx([0.07, 0.07], abs=0.01)
    np.testing.assert_array_equal(rows.reward < 0, misses > 0.04)


def test_the_miss_is_that_of_the_pucks_resting_place():
    states = np.random.default_rng(0).normal(0, 0.03, (20, 31))
    states[:, at.ACHIEVED] = states[:, at.OBJECT]
    expected = np.linalg.norm((states[:, at.GOAL] - puck_resting_place(states))[:, :2], axis=1)
    np.testing.assert_allclose(np.linalg.norm(view(states, "miss x", "miss y"), axis=1), expected, atol=1e-6)


def test_only_a_task_with_an_object_has_the_frame():
    with pytest.raises(Temd3Error, match="with an object"):
        ObjectFrame(at.fetch_spaces("Reach"))
    assert not training(task="FetchReach-v4", relative_frame=True).learner.policy.info.relative_frame
    assert not training(task="FetchPush-v4", relative_inputs=False).learner.policy.info.relative_frame


@pytest.mark.parametrize("gain", [1, 1.5])
def test_the_critics_learn_of_the_action_that_the_actors_would_have_to_give(gain):
    run = training(task="FetchPush-v4", steps=100, mirrors=False, relabel=0, frame_gain=gain)
    run.run()
    taken, learnt = stored("run", 31), run.learner.sampler.prepare(np.arange(100), np.random.default_rng(0))
    assert np.abs(learnt.action - taken.action[:100]).max() > 0.5
    frame = ObjectFrame(at.fetch_spaces("Push"), gain)
    np.testing.assert_allclose(frame.to_world(learnt.states[:, 0], learnt.action), taken.action[:100], atol=1e-5)


def test_such_a_policy_is_saved_and_exports():
    onnxruntime = pytest.importorskip("onnxruntime")
    run = training(task="FetchPush-v4", steps=200, frame_gain=1.5)
    run.run()
    states, policy = stored("run", 31).states[:, 0].copy(), Policy.load("run")
    states[0, at.OBJECT_OFFSET] = 0  # right at the object, there is no direction to it
    np.testing.assert_array_equal(policy.decide(states).action, run.learner.averaged_policy.decide(states).action)
    assert main(["export", "run", "--onnx", "policy.onnx"]) == 0
    batch = {key: states[:, part].copy() for key, part in policy.info.spaces.columns.items()}
    exported = onnxruntime.InferenceSession("policy.onnx").run(["action"], batch)[0]
    np.testing.assert_allclose(exported, policy.act(batch), atol=1e-5, rtol=0)
    assert np.abs(exported).max() > 0.1


def test_fine_tuning_keeps_the_policys_own_frame():
    training("framed", task="FetchPush-v4", steps=60).run()
    info = training(task="FetchSlide-v4", init="framed").learner.policy.info
    assert info.relative_frame and info.settings.frame_gain == 1
    hidden = Policy.load("fetch_push").info.settings.hidden
    assert not training(task="FetchPush-v4", init="fetch_push", hidden=hidden).learner.policy.info.relative_frame


def guided_states(skill):
    """The first and last states of some episodes' guided steps."""
    task, rng, states = Task(f"Fetch{skill}-v4"), np.random.default_rng(0), []
    knowledge = knowledge_of(task, resolve_settings({"task": task.name}))
    for seed in range(20):
        state = first = task.reset(seed).state
        guide = knowledge.guide(rng)
        while (action := guide(state)) is not None:
            state = task.step(action).state
        assert guide(first) is None
        states.append([first, state])
    return np.array(states).swapaxes(0, 1)


@pytest.mark.parametrize("skill", ["Push", "Slide"])
def test_the_guide_gets_behind_the_object_and_leaves_the_push_to_the_policy(skill):
    first, last = guided_states(skill)
    assert np.median(view(last, "goal cos")) > 0.8 and np.median(view(last, "object x")) < 0.1
    assert np.median(np.linalg.norm((last - first)[:, at.OBJECT], axis=1)) < 0.01


def test_the_guide_closes_on_the_block_and_leaves_the_lift_to_the_policy():
    first, last = guided_states("PickAndPlace")
    assert np.median(view(last, "fingers")) == pytest.approx(at.BLOCK_SIZE, abs=0.005)
    assert np.median(np.linalg.norm((last - first)[:, at.OBJECT], axis=1)) < 0.02


@pytest.mark.parametrize(
    "changes, successes, length",
    [
        ({}, "0111111", None),
        ({"episode_steps": 3}, "0000000", 3),
        ({"linger_steps": 3}, "1101110", 6),
        ({"episode_steps": 3, "linger_steps": 1, "transport": "arm"}, "1111111", None),
    ],
)
def test_where_a_training_episode_is_cut(changes, successes, length):
    settings, outcomes = resolve_settings({"task": "Pendulum-v1"} | changes), [Outcome(np.zeros(1))]
    for success in successes:
        outcomes.append(cut_short(Outcome(np.zeros(1), success=success == "1"), outcomes, settings))
    assert next((step for step, outcome in enumerate(outcomes) if outcome.truncated), None) == length
    assert not any(outcome.terminated for outcome in outcomes)


def test_evaluation_plays_whole_episodes_however_short_those_of_training_are():
    summary = training(task="FetchSlide-v4", episode_steps=5, steps=20).run()
    assert stored("run", 31).steps_left.max() == 4 and summary["mean_return"] == -50
