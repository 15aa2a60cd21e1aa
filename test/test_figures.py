"""What a run reports is so."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from runs import quick_words, stored, training

from temd3_ros import Policy
from temd3_ros.cli.main import main
from temd3_ros.core.protocol import Request
from temd3_ros.core.score import Result, Score, success_interval
from temd3_ros.core.transitions import Outcome
from temd3_ros.report.runs import find_runs
from temd3_ros.tasks.task import Task
from temd3_ros.training.environments import DirectEnvironment
from temd3_ros.training.episode import Episode
from temd3_ros.training.evaluation import Evaluator
from temd3_ros.training.sampler import knowledge_of
from temd3_ros.training.seeds import Use, episode_seeds
from temd3_ros.training.stopping import RISK, reaches_target


def episodes(rate, rng):
    while True:
        yield from (rng.random(64) < rate).tolist()


@pytest.mark.parametrize("target", [0.5, 0.8, 0.95])
def test_a_policy_just_below_the_target_seldom_passes_however_often_it_is_tried(target):
    rng = np.random.default_rng(0)
    passed = [
        any(reaches_target(episodes(target - 0.005, rng), target, attempt, 1) for attempt in range(1, 21))
        for _ in range(400)
    ]
    assert np.mean(passed) < RISK


def test_a_clear_answer_takes_few_episodes():
    def played(rate, fewest=1):
        source, count = episodes(rate, rng), itertools.count()
        passed = reaches_target((success for success, _ in zip(source, count, strict=False)), 0.95, 1, fewest)
        return passed, next(count)

    rng = np.random.default_rng(0)
    good, bad = (np.mean([played(rate) for _ in range(200)], axis=0) for rate in (0.99, 0.85))
    assert good[0] > 0.95 and good[1] < 200 and bad[0] == 0 and bad[1] < 25
    # Each success adds log(0.9843 / 0.95) to the evidence, and a first try needs log(40).
    assert played(1.0) == (True, 104) and played(1.0, fewest=300) == (True, 300)


def test_a_target_of_one_asks_for_a_flawless_row():
    assert reaches_target([True] * 20, 1, 1, 20) and not reaches_target([True] * 19 + [False], 1, 1, 20)


def test_the_interval_is_wilsons():
    assert success_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert success_interval(20, 20) == pytest.approx((0.8389, 1), abs=1e-4)


def test_an_episode_that_reports_no_success_has_failed_once_any_has_reported(capsys):
    assert main(quick_words("run", task="odd_tasks:SilentLoser-v0", transport="direct", stop_at=0.9)) == 0
    assert "success 50.0% (95% interval 15.0% to 85.0%)" in capsys.readouterr().out
    run = find_runs(["run"])[0]
    assert run.summary["status"] == "finished" and set(run.series["eval_success"][:, 2]) == {0.5}
    assert run.series["success"][:, 2].mean() == pytest.approx(0.5, abs=0.05)
    silent = [Result(0.0, None)]
    assert Score(silent).success_rate is None and Score(silent, reported_before=True).success_rate == 0


def test_a_nan_in_the_first_evaluation_costs_only_that_evaluation(capsys):
    assert main(quick_words("run", task="odd_tasks:NanInEvaluation-v0", transport="direct")) == 0
    assert "Cut short by NaN" in capsys.readouterr().out
    assert Policy.load("run").info.steps == 400
    assert np.isfinite(json.loads(Path("run/summary.json").read_text())["mean_return"])


def test_the_action_really_taken_is_stored_in_the_agents_units():
    settings = training().learner.settings
    episode = Episode(0, knowledge_of(Task(settings.task), settings))  # its bounds are -2 to 2, and 0 to 10
    episode.record(Outcome(np.zeros(8)))
    episode.explore(np.zeros(2), warming_up=False)
    episode.record(Outcome(np.zeros(8), action=np.array([1.0, 2.5])))
    assert episode.transitions().action.tolist() == [[0.5, -0.5]]


class LosingTheFirst(DirectEnvironment):
    lost = False

    def receive(self, wait=True):
        answers, first, self.lost = super().receive(), not self.lost, True
        return [(0, None)] if first else answers


def test_a_lost_episode_is_played_again_unless_a_guard_ended_it():
    task, policy = Task("FetchReach-v4"), Policy.load("fetch_reach")
    bridge, arm = (Evaluator(task, LosingTheFirst(task), lambda: None, repeats_lost=lost) for lost in (True, False))
    assert bridge.run(policy, [0, 1]).summary() == Evaluator.on(task).run(policy, [0, 1]).summary()
    assert arm.run(policy, [0, 1]).success_rate == 0.5


def test_a_bridge_can_tell_evaluation_from_training():
    for use in (Use.TRAINING, Use.SELECTION, Use.TEST):
        request = Request(0, 1, episode_seeds(0, use, 0, 1)[0], np.zeros(4))
        assert request.begins_evaluation == (use is not Use.TRAINING)


def test_training_on_an_arm_is_judged_there_and_resumes_with_new_scenes(temd3):
    words = ["train", "--transport", "arm", "--out", "run", "--set", "test_episodes=1", "eval_episodes=1"]
    first = temd3(*words, "--init", "fetch_reach", "--steps", 50)
    assert first.finish() == 0 and "A fresh test on the simulated arm" in first.output
    assert temd3(*words, "--resume", "--steps", 100).finish() == 0
    goals = stored("run", state_size=16).states[::50, 0, -3:]
    assert len(goals) == 2 and np.linalg.norm(goals[0] - goals[1]) > 0.01


class StuckArm(DirectEnvironment):
    def step(self, number, action):
        super().step(number, np.zeros(4))


def test_the_policy_is_picked_and_tested_where_it_trains():
    choices = {"task": "FetchReach-v4", "init": "fetch_reach", "hidden": "64,64", "warmup_steps": 500}
    assert training(**choices, steps=50).run()["success_rate"] == 1
    summary = training(**choices, steps=100, resume=True, transport="arm", environment=StuckArm).run()
    assert summary["success_rate"] < 0.5 and Policy.load("run").record.merit[0] < 0.5
