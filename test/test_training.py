import json
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import assert_same_weights, assert_whole_point_episodes, checkpoint, stored, training

import temd3_ros
from temd3_ros import Policy, Temd3Error
from temd3_ros.core.settings import resolve_settings
from temd3_ros.core.transitions import Transitions
from temd3_ros.report.runs import find_runs
from temd3_ros.tasks.knowledge import Knowledge
from temd3_ros.tasks.task import Task
from temd3_ros.training.bias import value_bias
from temd3_ros.training.episode import Episode
from temd3_ros.training.evaluation import Evaluator
from temd3_ros.training.monitor import Monitor
from temd3_ros.training.sampler import knowledge_of
from temd3_ros.training.seeds import Use
from temd3_ros.training.shaping.second_pool import pool_members


class StopAfter(Monitor):
    def __init__(self, polls):
        self._left = polls

    def poll(self):
        self._left -= 1
        self.stop_requested = self._left < 0


def test_every_stored_pair_is_consecutive_and_a_time_limit_is_not_terminal():
    run = training()
    run.run()
    rows = stored("run")
    assert len(rows) == 400
    assert_whole_point_episodes(rows)
    assert not rows.terminated.any()


def test_the_last_steps_target_bootstraps_unless_the_task_terminated():
    run = training(task="toy_tasks:EndingPoint-v0", relabel=0, bound_targets=False, smoothing=0, steps=600)
    run.run()
    learner = run.learner
    learner.agent.target_critics.exact.layers[-1].bias.fill_(1000)
    numbers, batch = next(learner._batches)
    while not (batch.terminated.any() and (learner.replay.read(numbers).states[:, 1, 3] == 20).any()):
        numbers, batch = next(learner._batches)
    bootstraps = (learner.agent.target(batch) > 500)[:, 0].numpy()
    np.testing.assert_array_equal(bootstraps, learner.replay.read(numbers).reward != 0)


def test_relabelling_rewrites_the_reward_and_where_the_episode_ends():
    run = training(task="toy_tasks:EndingPoint-v0", relabel=1, motion_bonus=0, relabel_real=0)
    run.run()
    rows = run.learner.sampler.prepare(np.arange(300), np.random.default_rng(0))
    met = np.linalg.norm(rows.states[:, 1, 4:6] - rows.states[:, 1, 6:], axis=1) <= 0.15
    assert 0.1 < met.mean() < 0.9
    np.testing.assert_array_equal(rows.reward, met - 1.0)
    np.testing.assert_array_equal(rows.terminated, met)
    np.testing.assert_array_equal(rows.states[:, 0, 6:], rows.states[:, 1, 6:])


@pytest.mark.parametrize("noise_time, expected", [(0.25, np.exp(-0.04 / 0.25)), (0, 0)])
def test_the_noises_autocorrelation_survives_updates(noise_time, expected):
    # The actors all but stand still at zero, so the stored actions are the noise.
    training(
        steps=1600,
        noise_std=0.2,
        noise_time=noise_time,
        random_actions=0,
        actor_rate=1e-12,
        warmup_steps=0,
        updates_per_step=1,
        eval_every=1e4,
    ).run()
    noise = stored("run").action.reshape(-1, 20, 2)[:, 9:]
    assert checkpoint("run")["critic_steps"] > 1500
    assert noise.std() == pytest.approx(0.2, rel=0.15)
    assert np.corrcoef(noise[:, :-1].ravel(), noise[:, 1:].ravel())[0, 1] == pytest.approx(expected, abs=0.06)


def test_the_papers_noise_decays_with_the_root_of_the_episode_number():
    settings = resolve_settings({"task": "toy_tasks:Point-v0", "preset": "paper", "noise_std": 0.2})
    knowledge = knowledge_of(Task(settings.task), settings)
    for index in (0, 3, 99):
        episode = Episode(index, knowledge)
        noise = [episode.explore(np.zeros(2), warming_up=False) for _ in range(5000)]
        assert np.std(noise) == pytest.approx(0.2 / np.sqrt(index + 1), rel=0.1)


@pytest.mark.parametrize(
    "polls, changes",
    [
        (30, {}),
        (215, {}),
        (333, {"priority": 0.6}),
        (390, {"replay_size": 70, "return_pool": 0.5, "checkpoint_seconds": 1e-3}),
    ],
    ids=["in the warm-up", "in an evaluation", "prioritised", "after the ring has wrapped"],
)
def test_a_resumed_run_equals_an_unbroken_one(polls, changes):
    training("whole", **changes).run()
    assert training("broken", StopAfter(polls), **changes).run()["status"] == "interrupted"
    assert training("broken", resume=True, **changes).run()["status"] == "finished"
    assert_same_weights("whole", "broken")
    whole, broken = find_runs(["whole", "broken"])
    for name, points in whole.series.items():
        np.testing.assert_array_equal(points[:, ::2], broken.series[name][:, ::2], name)


def test_a_finished_run_can_be_given_more_steps():
    training("whole").run()
    training("parts", steps=200).run()
    training("parts", resume=True).run()
    assert_same_weights("whole", "parts")


def test_seeds_differ():
    training("one").run()
    training("two", seed=1).run()
    assert not np.array_equal(checkpoint("one")["actors"], checkpoint("two")["actors"])


def test_training_selection_and_the_final_test_share_no_episode(monkeypatch):
    seeds, reset = [], Task.reset
    monkeypatch.setattr(Task, "reset", lambda task, seed: seeds.append(seed) or reset(task, seed))
    summary = training(steps=2000, stop_at=0.75, confirm_episodes=8, test_episodes=12, hidden="32,32").run()
    assert summary["status"] == "solved" and summary["episodes"] == 12
    seeds.remove(0)  # the reset before `compute_reward` is first called
    assert len(set(seeds)) == len(seeds)
    assert {seed >> 30 for seed in seeds} == {Use.TRAINING, Use.SELECTION, Use.TEST}
    assert summary["mean_return"] == Evaluator.of("toy_tasks:Point-v0").run(Policy.load("run"), seeds[-12:]).mean_return


def test_divergence_stops_with_its_cause_and_keeps_what_was_good():
    with pytest.raises(Temd3Error, match="diverged"):
        training(task="toy_tasks:Exploding-v0", steps=2000, relabel=0).run()
    assert Policy.load("run").info.steps <= 400
    assert all(np.isfinite(array).all() for array in checkpoint("run").values())


def test_fine_tuning_starts_from_the_policy():
    training("first").run()
    training("second", init="first", steps=20, warmup_steps=100).run()
    for name, tensor in Policy.load("first").tensors().items():
        assert torch.equal(tensor, Policy.load("second").tensors()[name])
    with pytest.raises(Temd3Error, match="other inputs or networks"):
        training("third", init="first", hidden="8,8").run()
    assert not Path("third/settings.yaml").exists()


def test_a_users_own_knowledge_guides_and_mirrors():
    run = training(task="toy_tasks:KnownPoint-v0", guided=1, relabel=0)
    run.run()
    rows = stored("run")
    assert (rows.action[:2] == [1, 0]).all()
    mirrored = run.learner.sampler.prepare(np.arange(400), np.random.default_rng(0))
    assert 0.4 < (mirrored.states[:, 0, 0] != rows.states[:, 0, 0]).mean() < 0.6
    assert_whole_point_episodes(mirrored)


def test_a_trimmed_pool_ends_with_the_last_move():
    learner = training(moved_pool=1, trim_pool=True).learner
    knowledge = Knowledge(Task(learner.settings.task), learner.settings)
    episode = Transitions(np.zeros((6, learner.replay.width), np.float32), 8)
    episode.states[2:, 0, 4] = episode.states[1:, 1, 4] = 0.1
    episode.states[4:, 0, 4] = episode.states[3:, 1, 4] = 0.2
    episode.steps_left[:] = np.arange(6)[::-1]
    learner.store(episode, pool_members(episode, knowledge, above_mean_return=False))
    assert set(learner.replay.draw(200, 1.0, np.random.default_rng(0))[0]) == {0, 1, 2, 3}


def test_foresight_cuts_training_episodes_short_and_no_others():
    run = training(task="FetchSlide-v4", steps=1500, warmup_steps=1500, eval_every=1500, guided=1)
    assert run.run()["mean_return"] == -50
    rows = stored("run", state_size=31)
    assert rows.terminated.any() and not rows.steps_left[rows.terminated == 1].any()
    assert run.progress.episodes > len(rows) / 50


def test_value_bias_counts_the_return_past_the_time_limit():
    learner = training(gamma=0.9).learner
    learner.agent.actors.values.zero_()  # it stands still, away from the goal, so every return is -10
    learner.agent.critics.values.zero_()
    learner.agent.critics.exact.layers[-1].bias.fill_(-7)
    assert value_bias(learner, Task(learner.settings.task), [0], lambda: None) == pytest.approx(3, abs=0.1)


def test_the_run_folder_holds_what_the_docs_promise():
    from tensorboardX.proto.event_pb2 import Event

    summary = temd3_ros.train(
        "Pendulum-v1", steps="4e2", out=Path("run"), transport="direct", hidden=[8], test_episodes=2, eval_episodes=2
    )
    assert json.loads(Path("run/summary.json").read_text()) | {"out": summary["out"]} == summary
    assert summary["steps"] == 400 and summary["seconds"] > 0 and summary["success_rate"] is None
    content, events = next(Path("run/tensorboard").iterdir()).read_bytes(), []
    while content:
        size = int.from_bytes(content[:8], "little")
        events.append(Event.FromString(content[12 : 12 + size]))
        content = content[16 + size :]
    logged = [
        (event.step, value.simple_value) for event in events for value in event.summary.value if value.tag == "return"
    ]
    np.testing.assert_allclose(logged, find_runs(["run"])[0].series["return"][:, ::2], rtol=1e-6)


@pytest.mark.parametrize("changes", [{}, {"precision": "bfloat16"}, {"task": "toy_tasks:EndingPoint-v0"}], ids=str)
def test_it_learns(changes):
    summary = training(
        steps=3000, stop_at=0.9, hidden="32,32", eval_episodes=10, confirm_episodes=30, test_episodes=50, **changes
    ).run()
    assert summary["status"] == "solved" and summary["success_rate"] >= 0.85


def test_it_learns_to_pick_and_place():
    """Even broken code learns Reach."""
    summary = temd3_ros.train(
        "FetchPickAndPlace-v4", transport="direct", steps=24_000, stop_at=0.8, confirm_episodes=20, test_episodes=40
    )
    assert summary["status"] == "solved" and summary["success_rate"] >= 0.8


def test_the_papers_own_settings_learn_dense_reach():
    summary = temd3_ros.train(
        "FetchReachDense-v4",
        preset="paper",
        transport="direct",
        hidden=[64, 64],
        steps=12_000,
        confirm_episodes=0,
        test_episodes=20,
    )
    assert summary["status"] == "solved" and summary["success_rate"] >= 0.8
