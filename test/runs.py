"""Short training runs, and what they leave behind."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.task import Task
from temd3_ros.training.environments import DirectEnvironment
from temd3_ros.training.loop import Training
from temd3_ros.training.monitor import Monitor
from temd3_ros.training.planning import plan_run

QUICK = {
    "task": "toy_tasks:Point-v0",
    "steps": 400,
    "hidden": "16,16",
    "batch_size": 32,
    "warmup_steps": 60,
    "eval_every": 200,
    "eval_episodes": 4,
    "test_episodes": 4,
    "stop_at": "none",
}


def quick_words(out, **changes):
    return ["train", "--out", out, "--set", *(f"{key}={value}" for key, value in (QUICK | changes).items())]


def training(out="run", monitor=None, environment=DirectEnvironment, **changes):
    settings = plan_run(QUICK | {"transport": "direct", "out": str(out)} | changes)
    task = Task(settings.task)
    return Training(settings, task, environment(task), monitor or Monitor())


def checkpoint(out):
    return load_file(Path(out, "checkpoint", "state.safetensors"))


def assert_same_weights(first, second):
    ours, theirs = checkpoint(first), checkpoint(second)
    assert ours["actor_steps"] > 0
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], name)


def stored(out, state_size=8):
    chunks = sorted(Path(out, "checkpoint").glob("replay-*"), key=lambda path: int(path.name.split("-")[1]))
    return Transitions(np.concatenate([load_file(chunk)["table"] for chunk in chunks]), state_size)


def assert_whole_point_episodes(rows):
    """Every row is one true step of the Point task, and no step is lost or doubled."""
    before, after = rows.states[:, 0], rows.states[:, 1]
    np.testing.assert_allclose(after[:, :2], before[:, :2] + 0.1 * rows.action, atol=1e-5)
    np.testing.assert_array_equal(after[:, 2], before[:, 2])
    np.testing.assert_array_equal(before[:, 3], np.arange(len(rows)) % 20)
    np.testing.assert_array_equal(after[:, 3], before[:, 3] + 1)
    assert len(set(before[:, 2])) == len(rows) // 20
