"""Other people's tasks train, or get one message that names the cause."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
import torch
from gymnasium.vector.utils import concatenate, create_empty_array
from odd_tasks import EXTRAS, REWARDS
from runs import assert_same_weights, quick_words, stored, training

import temd3_ros
from temd3_ros import Policy, Temd3Error
from temd3_ros.core.settings import resolve_settings
from temd3_ros.tasks.task import Task
from temd3_ros.training.planning import plan_run


@pytest.mark.parametrize("name", EXTRAS)
def test_any_entry_of_fixed_size_is_flattened_as_gymnasium_does_it(name):
    training(task=f"odd_tasks:{name}-v0", steps=100).run()
    policy, env = Policy.load("run"), gymnasium.make(f"{name}-v0")
    observations = [env.reset(seed=seed)[0] for seed in range(3)]
    for observation in observations:
        expected = gymnasium.spaces.flatten(EXTRAS[name], observation["extra"])
        np.testing.assert_array_equal(policy.info.spaces.flatten(observation)[8:], expected)
    batch = concatenate(env.observation_space, observations, create_empty_array(env.observation_space, 3))
    np.testing.assert_allclose(policy.act(batch), [policy.act(one) for one in observations], atol=1e-5)


@pytest.mark.parametrize("name", [*REWARDS, "ArrayResults", "SharedWorld"])
def test_another_way_of_writing_a_task_gives_the_same_run(name):
    usual, odd = training("usual", steps=200).run(), training("odd", task=f"odd_tasks:{name}-v0", steps=200).run()
    assert_same_weights("usual", "odd")
    assert (odd["success_rate"], odd["mean_return"]) == (usual["success_rate"], usual["mean_return"])


def test_a_task_that_allows_one_copy_trains_again_in_one_process_even_after_an_error():
    words = {"task": "odd_tasks:OneAtATime-v0", "steps": 100, "eval_episodes": 2, "test_episodes": 2}
    assert temd3_ros.train(**words, transport="direct")["status"] == "finished"
    with pytest.raises(Temd3Error, match="cannot write"):
        temd3_ros.train(**words, transport="direct", out="/dev/null/run")
    assert temd3_ros.train(**words, transport="direct")["status"] == "finished"


@pytest.mark.parametrize(
    "name, cause",
    [
        ("OldReset", "old Gym API"),
        ("OldStep", "old Gym API"),
        ("NoSeed", "old Gym API"),
        ("NoBounds", "unbounded actions"),
        ("Words", "Text space"),
        ("NeedsInfo", "KeyError('cost')"),
        ("TwoRewards", "reward should be one value"),
        ("HugeReward", "too large for float32"),
        ("NanSuccess", "success as NaN"),
        ("ShortGoal", "Gymnasium's checker says"),
        ("Raising", "odd_tasks.py:"),
    ],
)
def test_a_faulty_task_gets_one_message(refused, name, cause):
    assert cause in refused(*quick_words("run", task=f"odd_tasks:{name}-v0", transport="direct"))


@pytest.mark.parametrize(
    "dt, expected", [(None, 0.04), (0, 0.04), (np.nan, 0.04), (lambda: 1, 0.04), (np.float32(2), 2)]
)
def test_any_dt_gives_a_usable_step_period(monkeypatch, dt, expected):
    monkeypatch.setattr("toy_tasks.Point.dt", dt, raising=False)
    assert Task("toy_tasks:Point-v0").period == expected


def test_without_relabelling_a_task_needs_no_compute_reward():
    assert training(task="odd_tasks:NeedsInfo-v0", relabel=0, steps=100).run()["status"] == "finished"


def test_an_unknown_id_suggests_naming_its_module(refused):
    assert "my_package:PandaPush-v3" in refused("train", "--task", "PandaPush-v3")


def test_cutting_an_episode_that_has_no_limit_is_said_once(capsys):
    task = Task("odd_tasks:Endless-v0")
    for _ in range(2):
        task.reset(0)
        assert [task.step(np.zeros(2)).truncated for _ in range(1000)].index(True) == 999
    assert capsys.readouterr().err.count("cut at 1,000 steps") == 1


def test_networks_too_large_for_memory_get_one_message():
    program = "import psutil, torch, mujoco, gymnasium; print(psutil.Process().memory_info().vms)"
    limit = int(subprocess.check_output([sys.executable, "-c", program])) + 2**29
    words = quick_words("run", transport="direct", hidden="2048,2048,2048,2048", replay_size=1000, device="cpu")
    result = subprocess.run(
        [sys.executable, "-m", "temd3_ros", *words],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert result.stderr.startswith("error: out of memory with hidden=[2048") and result.returncode == 1


@pytest.mark.parametrize("name, transport", [("Sleeping", "direct"), ("Stuck", "direct"), ("Sleeping", "ros")])
def test_a_hanging_task_ends_on_sigterm_and_loses_only_its_episode(temd3, name, transport):
    run = temd3(*quick_words("run", task=f"odd_tasks:{name}-v0", transport=transport))
    run.wait_until(Path("hanging").exists)
    psutil.Process(run.popen.pid).send_signal(signal.SIGTERM)
    assert run.finish(timeout=19) == 130 and not run.survivors()  # sooner than the supervisor's kill
    assert len(stored("run")) == 140


def test_a_task_that_hangs_in_its_first_reset_ends_on_sigterm_too(temd3):
    run = temd3(*quick_words("run", task="odd_tasks:NeverReady-v0", transport="direct"))
    run.wait_until(Path("hanging").exists).signal(signal.SIGTERM)
    assert run.finish(timeout=19) == 1 and "had not returned" in run.output


@pytest.mark.parametrize(
    "init, task", [("fetch_push", "FetchPickAndPlace-v4"), ("first", "odd_tasks:Effort-v0"), ("first", "KnownPoint-v0")]
)
def test_init_works_on_any_task_with_the_same_spaces(init, task):
    training("first", steps=100).run()
    kept = {"hidden": Policy.load(init).info.settings.hidden, "task": task, "init": init, "warmup_steps": 500}
    training("second", **kept, steps=20).run()
    training("second", **kept, steps=60, resume=True).run()
    for name, tensor in Policy.load(init).tensors().items():
        assert torch.equal(tensor, Policy.load("second").tensors()[name])


@pytest.mark.parametrize(
    "choices, difference",
    [
        ({"task": "FetchPush-v4"}, r"observation \(25\).* against observation \(10\)"),
        ({"task": "Pendulum-v1"}, r"highest actions \[2.0\] against \[1.0, 1.0"),
        ({"layer_norm": False}, "layer_norm is False but was True"),
    ],
)
def test_init_says_what_differs(choices, difference):
    with pytest.raises(Temd3Error, match=difference):
        plan_run({"init": "fetch_reach"} | choices)


def test_only_goal_tasks_without_knowledge_get_the_recipe_that_needs_none():
    short, long = (plan_run({"task": task}) for task in ("toy_tasks:Point-v0", "odd_tasks:Endless-v0"))
    assert short.find_offsets and long.find_offsets and short.gamma < long.gamma and short.steps >= 200_000
    for task in ("toy_tasks:KnownPoint-v0", "Pendulum-v1", "FetchPush-v4"):
        assert plan_run({"task": task}) == resolve_settings({"task": task})


def test_the_recipes_second_pool_gives_way_to_the_users():
    settings = plan_run({"task": "toy_tasks:Point-v0", "return_pool": "0.5"})
    assert (settings.return_pool, settings.moved_pool, settings.trim_pool) == (0.5, 0, False)
