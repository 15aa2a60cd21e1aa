"""Worker processes change how long a run takes, and nothing else."""

import os
import signal
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from runs import assert_same_weights, quick_words, stored, training

import temd3_ros
from temd3_ros import Policy, Temd3Error
from temd3_ros.core.storage import read_info
from temd3_ros.report.runs import find_runs
from temd3_ros.tasks.task import Task
from temd3_ros.training.evaluation import Evaluator
from temd3_ros.training.evaluation_pool import EvaluationPool
from temd3_ros.training.monitor import Monitor
from temd3_ros.training.selection import Selection
from temd3_ros.training.worker import count_workers

REACH = {"task": "FetchReach-v4", "steps": 2000, "hidden": "32,32", "eval_every": 150, "stop_at": 0.7}
REACH |= {"confirm_episodes": 10}


def assert_same_runs(first, second):
    assert_same_weights(first, second)
    np.testing.assert_array_equal(stored(first, 16).table, stored(second, 16).table)
    np.testing.assert_equal(Policy.load(first).arrays(), Policy.load(second).arrays())
    ours, theirs = find_runs([first, second])
    for name, points in ours.series.items():
        np.testing.assert_array_equal(points[:, ::2], theirs.series[name][:, ::2], name)
    progress = [
        read_info(Path(out, "checkpoint/state.safetensors"), "checkpoint")["progress"] for out in (first, second)
    ]
    for one, other in (progress, (ours.summary, theirs.summary)):
        assert {key for key in one if one[key] != other[key]} <= {"seconds", "evaluation_seconds", "metrics_bytes"}


@pytest.mark.parametrize("model, task", [("fetch_push", "FetchPush-v4"), ("place_box", "models/place_box.safetensors")])
def test_a_pool_gives_the_very_results_of_one_process(model, task):
    evaluator = Evaluator.of(task if task.startswith("Fetch") else str(Path(__file__).parents[1] / task))
    policy, still = Policy.load(model), Policy.load(model)
    still.actors.layers[-1].weight.zero_()
    with closing(EvaluationPool(evaluator, 3)) as pool:
        next(pool.play(still, range(1000)))  # which leaves workers busy with episodes that nobody wants
        assert list(pool.play(policy, range(14))) == list(evaluator.play(policy, range(14)))


class Furthest(Monitor):
    def __init__(self, stop_at=np.inf):
        self.steps, self._stop_at = 0, stop_at

    def measured(self, row):
        self.steps = max(self.steps, row["steps"])
        self.stop_requested = self.steps >= self._stop_at


def test_the_learner_goes_on_during_an_evaluation_and_the_run_ends_as_if_it_had_waited(monkeypatch):
    summary = training("alone", workers=1, **REACH).run()
    assert summary["status"] == "solved" and summary["steps"] > 150
    judge, watcher = Selection._judge, Furthest()

    def judge_late(selection, policy, progress):
        deadline = time.monotonic() + 30
        while watcher.steps < progress.steps + 100 and not watcher.stop_requested and time.monotonic() < deadline:
            time.sleep(0.01)
        return judge(selection, policy, progress)

    monkeypatch.setattr(Selection, "_judge", judge_late)
    training("shared", watcher, workers=3, **REACH).run()
    assert watcher.steps >= summary["steps"] + 100
    assert_same_runs("alone", "shared")

    watcher = Furthest(stop_at=200)
    assert training("broken", watcher, workers=2, **REACH).run()["steps"] == 150
    training("broken", watcher := Furthest(), workers=2, resume=True, **REACH).run()
    assert_same_runs("alone", "broken")

    monkeypatch.setattr(Selection, "_judge", judge)
    for out in ("alone", "shared"):
        training(out, resume=True, **REACH | {"stop_at": "none", "steps": summary["steps"] + 100}).run()
    assert_same_runs("alone", "shared")


def test_collecting_in_a_worker_gives_the_same_run():
    before = psutil.Process().children()
    for workers in (1, 2):
        temd3_ros.train(
            **REACH | {"steps": 300}, transport="direct", workers=workers, out=str(workers), test_episodes=4
        )
    assert_same_runs("1", "2")
    assert psutil.Process().children() == before


def test_workers_follow_the_usable_cores_but_a_users_task_is_never_copied(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4, 6, 8})
    assert count_workers(Task("FetchReach-v4")) == 5
    assert count_workers(Task("toy_tasks:Point-v0"), 4) == 1


def test_a_dead_worker_is_an_error_and_no_hang():
    before = set(psutil.Process().children())
    with closing(EvaluationPool(Evaluator.of("FetchReach-v4"), 2)) as pool:
        (set(psutil.Process().children()) - before).pop().kill()
        with pytest.raises(Temd3Error, match="worker process died"):
            list(pool.play(Policy.load("fetch_reach"), range(16)))


@pytest.mark.parametrize(
    "number, transport", [(signal.SIGINT, "ros"), (signal.SIGTERM, "direct"), (signal.SIGKILL, "direct")]
)
def test_no_worker_outlives_a_run_that_is_stopped_in_an_evaluation(temd3, number, transport):
    run = temd3(*quick_words("run", **REACH, transport=transport, workers=2, eval_episodes=10_000))

    def running():
        return run.children() and run.survivors()

    run.wait_until(lambda: any(Path("run").glob("checkpoint/replay-*")) and len(running()) >= 3 + (transport == "ros"))
    if number == signal.SIGINT:
        run.signal(number)
    else:
        run.popen.send_signal(number)
    assert run.finish() == (-number if number == signal.SIGKILL else 130)
    run.wait_until(lambda: not run.survivors(), timeout=10, running=False)
    assert len(stored("run", 16)) == 150
