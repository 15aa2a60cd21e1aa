import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium_robotics.utils import rotations

from temd3_ros import Temd3Error
from temd3_ros.core.settings import resolve_settings
from temd3_ros.core.transitions import Outcome, Transitions
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.task import Task
from temd3_ros.training.sampler import knowledge_of

SKILLS = ["Reach", "Push", "PickAndPlace", "Slide"]


def known(skill, **choices):
    settings = resolve_settings({"task": f"Fetch{skill}-v4"} | choices)
    return knowledge_of(Task(settings.task), settings)


def test_the_gripper_starts_where_it_always_has():
    assert Task("FetchReach-v4").reset(0).state[at.GRIPPER] == pytest.approx([1.342, 0.749, 0.535], abs=1e-3)


@pytest.mark.parametrize("skill", SKILLS)
def test_the_layout_matches_the_task(skill):
    task = Task(f"Fetch{skill}-v4")
    assert task.spaces.model_dump() == at.fetch_spaces(skill).model_dump() and task.period == at.PERIOD
    task.reset(0)
    states = [task.step(np.array([0.0, 1.0, 0.5, 0.0])).state for _ in range(3)]
    assert (states[2] - states[1])[at.GRIPPER][1] == pytest.approx(at.STRIDE, abs=0.002)
    assert states[2][at.GRIPPER_VELOCITY][1] > 0.01
    np.testing.assert_array_equal(states[2][at.ACHIEVED], states[2][at.GRIPPER if skill == "Reach" else at.OBJECT])


@pytest.mark.parametrize("skill", [*SKILLS, "PushDense"])
def test_our_quicker_step_gives_the_stock_tasks_very_numbers_and_so_does_a_copy(skill):
    other, stock, rng = Task(f"Fetch{skill}-v4"), gymnasium.make(f"Fetch{skill}-v4"), np.random.default_rng(0)
    task, moved = other.copy(), 0.0
    for seed in range(4):
        task, other = other, task
        other.reset(seed + 10)
        outcome = start = task.reset(seed)
        stock.reset(seed=seed)
        for noise in rng.uniform(-1, 1, (50, 4)):  # around the object, so that it is knocked about
            towards = np.append(outcome.state[at.ACHIEVED] - outcome.state[at.GRIPPER], 0) / 0.05
            action = (towards + noise).clip(-1, 1).astype(np.float32)
            other.step(noise)
            outcome, (observation, reward, _, truncated, info) = task.step(action), stock.step(action)
            np.testing.assert_array_equal(outcome.state, task.spaces.flatten(observation))
            assert (outcome.reward, outcome.truncated, outcome.success) == (reward, truncated, info["is_success"])
        moved += np.linalg.norm((outcome.state - start.state)[at.ACHIEVED])
    assert moved > 0.05


def put_in_state(task, state):
    """Move the gripper and the object to where `state` has them."""
    env = task.env.unwrapped
    task.reset(0)
    env.goal = state[at.GOAL].astype(float)
    if env.has_object:
        env.data.joint("object0:joint").qpos = [*state[at.OBJECT], *rotations.euler2quat(state[at.OBJECT_ANGLES])]
    mujoco.mj_forward(env.model, env.data)
    outcome = task.step(np.zeros(4))
    for _ in range(8):
        outcome = task.step(np.append((state[at.GRIPPER] - outcome.state[at.GRIPPER]) / 0.04, 1))
    return outcome.state


@pytest.mark.parametrize("skill", SKILLS)
def test_each_exact_symmetry_holds_in_the_simulator(skill):
    knowledge = known(skill)
    task, (mirror,) = knowledge.task, knowledge.mirrors()
    start = task.reset(0).state
    start[at.GRIPPER] = [start[0], 0.78, 0.43]
    if skill != "Reach":  # turned, and off the gripper's line, so that the push spins it
        start[at.OBJECT] = [start[0] + 0.06, 0.83 if skill == "PickAndPlace" else 0.79, start[at.OBJECT][2]]
        start[at.OBJECT_ANGLES] = [0, 0, 0.3]
    actions = np.array([[0.3, 0.05, 0, 1]] * 5)
    paths = []
    for state, moves in ((start, actions), (mirror.state(start), mirror.action(actions))):
        put_in_state(task, state)
        paths.append(np.array([task.step(action).state for action in moves]))
    if skill != "Reach":
        assert np.ptp(paths[0][:, at.OBJECT][:, 0]) > 0.005 and np.abs(paths[0][:, at.OBJECT_SPIN]).max() > 0.003
    errors = np.abs(mirror.state(paths[0]) - paths[1]).max(axis=0)
    turning = np.zeros(len(errors), bool)
    turning[at.OBJECT_ANGLES] = turning[at.OBJECT_SPIN] = skill != "Reach"
    assert errors[~turning].max() < 0.002 and errors[turning].max(initial=0) < 0.03
    assert np.abs(paths[0] - paths[1]).max() > 0.05


def test_mirrored_euler_angles_are_those_of_the_mirrored_rotation():
    knowledge, state = known("Push"), np.zeros(31)
    state[at.OBJECT_ANGLES] = [0.3, -0.7, 1.9]
    turn = rotations.euler2mat(state[at.OBJECT_ANGLES])
    for mirror, signs in ((knowledge.mirrors()[0], [1, -1, 1]), (knowledge.near_mirrors()[0], [-1, 1, 1])):
        mirrored = rotations.euler2mat(mirror.state(state)[at.OBJECT_ANGLES])
        np.testing.assert_allclose(mirrored, np.diag(signs) @ turn @ np.diag(signs), atol=1e-6)


def rows_with(offsets, gap=0.0):
    rows = Transitions(np.zeros((len(offsets), Transitions.width(31, 4)), np.float32), 31)
    rows.states[:, 1, at.OBJECT_OFFSET], rows.states[:, 1, at.FINGERS], rows.reward[:] = offsets, gap / 2, -1
    return rows


def test_the_approach_term_eases_the_cost_near_the_object():
    rows = rows_with([[0.3, 0, 0], [0.05, 0, 0], [0.05, 0, 0]])
    rows.reward[2] = 0
    known("Push", approach=0.3, foresight=False).shape_rewards(rows)
    assert rows.reward == pytest.approx([-1, -0.85, 0])


def test_the_goal_slope_eases_the_cost_of_a_near_miss():
    rows = rows_with([[0.3, 0, 0]] * 3)
    rows.states[:, 1, at.GOAL] = [[0.4, 0, 0], [0.15, 0, 0], [0.01, 0, 0]]
    known("Slide", goal_slope=0.5).shape_rewards(rows)
    assert rows.reward == pytest.approx([-1, -0.75, 0])


def test_the_moved_pool_knows_of_the_table_only_when_told():
    episode = rows_with([[0, 0, 0]])
    episode.states[0, :, at.ACHIEVED] = [[1.5, 0.7, 0.42], [1.6, 0.7, 0.02]]
    assert not known("Push").moved(episode) and known("Push", skip_fallen=False).moved(episode)


def test_pressing_costs_only_on_top_of_the_block():
    rows = rows_with([[0, 0, -0.043], [0, 0, -0.08], [0.06, 0, -0.043], [0.039, 0, 0]])
    known("Push", approach=0, pressing_cost=2, foresight=False).shape_rewards(rows)
    assert rows.reward.tolist() == [-3, -1, -1, -1]


@pytest.mark.parametrize("velocity", [(1.0, 0.0), (0.9, -0.3), (0.8, 0.35)])
def test_foresight_knows_where_the_puck_will_stop_and_ends_the_episode(velocity):
    knowledge = known("Slide")
    task = knowledge.task
    task.reset(0)
    puck = task.core.data.joint("object0:joint")
    puck.qpos[:2] = 1.15, 0.75
    assert not knowledge.foresee(task.step(np.zeros(4))).ended
    puck.qvel[:2] = velocity
    _, _, early, *_, last = (task.step(np.zeros(4)) for _ in range(45))  # the sudden start makes it hop
    assert np.linalg.norm(last.state[at.OBJECT] - early.state[at.OBJECT]) > 0.25
    assert knowledge.resting_goal(early.state[None])[0] == pytest.approx(last.state[at.OBJECT], abs=0.01)
    for aside, success in ((0.03, True), (0.07, False)):
        early.state[at.GOAL] = last.state[at.OBJECT] + [0, aside, 0]
        assert knowledge.foresee(early).terminated and knowledge.foresee(early).success is success


def test_foresight_ends_the_episode_once_the_block_has_fallen():
    knowledge, states = known("Push"), np.ones((2, 31))
    states[:, at.OBJECT] = [[1.6, 0.7, 0.3], [1.5, 0.7, 0.425]]
    assert [knowledge.foresee(Outcome(state)).terminated for state in states] == [True, False]


def test_a_shift_moves_all_points_alike_and_relative_inputs_do_not_see_it():
    knowledge, rows = known("PickAndPlace", shift=0.04, relative_frame=False), rows_with(np.zeros((50, 3)))
    knowledge.shift(rows, np.random.default_rng(0))
    assert 0.03 < np.abs(rows.states).max() <= 0.04
    np.testing.assert_array_equal(rows.states[:, 0, at.GRIPPER], rows.states[:, 1, at.GOAL])
    assert not (rows.states @ knowledge.features()).any()


def test_the_guide_reaches_the_object_without_moving_it_and_hands_over():
    knowledge, rng, distances, moved = known("PickAndPlace", guide_to_contact=False), np.random.default_rng(0), [], []
    for seed in range(10):
        state = first = knowledge.task.reset(seed).state
        guide = knowledge.guide(rng)
        while (action := guide(state)) is not None:
            state = knowledge.task.step(action).state
        distances.append(np.linalg.norm(state[at.OBJECT_OFFSET]))
        moved.append(np.linalg.norm(state[at.OBJECT] - first[at.OBJECT]))
    assert np.median(distances) < 0.03 and np.median(moved) < 0.005


@pytest.mark.parametrize("action", [[np.nan, 0, 0, 0], [np.inf, 0, 0, 0], [0, 0, 0], [0] * 5])
def test_a_bad_action_never_reaches_the_physics(action):
    task = Task("FetchReach-v4")
    task.reset(0)
    before = task.env.unwrapped.data.time
    with pytest.raises(Temd3Error, match="4 finite numbers"):
        task.step(np.array(action, float))
    assert task.env.unwrapped.data.time == before
