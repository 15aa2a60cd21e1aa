"""Training a skill file, and all that takes its policy."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from rig import PARTS, rig_for
from safetensors.numpy import load_file
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

import temd3_ros
from temd3_ros.cli.main import main
from temd3_ros.core.protocol import EASY_START
from temd3_ros.core.settings import Settings
from temd3_ros.tasks.task import Task
from temd3_ros.training.planning import plan_run
from temd3_ros.training.sampler import knowledge_of

FILE = "skill: place\nobject: {box: [0.07, 0.03, 0.035]}\narm: panda\n"
BRIEF = {"steps": 150, "warmup_steps": 50, "eval_episodes": 2, "test_episodes": 2, "transport": "direct"}


def test_a_part_is_learnt_through_the_two_nodes_shown_and_then_placed_by_an_arm(temd3, probe):
    Path("my part.yaml").write_text(FILE)
    joints, drawn = probe.listen(JointState, "/temd3/joint_states"), probe.listen(MarkerArray, "/temd3/markers")
    settings = ["stop_at=0.9", "test_episodes=30", "real_time_factor=5"]
    run = temd3("train", "--task", "my part.yaml", "--steps", 8000, "--out", "run", "--set", *settings)
    probe.until(lambda: len({tuple(state.position) for state in joints}) > 3 and drawn)
    probe.release("/temd3/learner")
    assert run.finish(200) == 0 and "Solved" in run.output and "deploy run --sim" in run.output
    assert "Size:     70 x 30 x 35 mm" in run.output and Path("run/part.png").read_bytes().startswith(b"\x89PNG")
    assert {"table", "block", "goal"} <= {marker.ns for array in drawn for marker in array.markers}
    Path("my part.yaml").unlink()
    rehearsal = temd3("deploy", "run", "--sim", "--episodes", 4, "--json")
    assert rehearsal.finish() == 0
    result = json.loads(rehearsal.output.splitlines()[-1])
    assert result["success_rate"] == 1 and result["median_degrees"] < 5 and result["drops"] == 0


def test_a_policy_holds_its_whole_skill(capsys):
    for name in ("bracket.yaml", "bracket.obj"):
        shutil.copy(PARTS / name, name)
    temd3_ros.train("bracket.yaml", out="run", **BRIEF)
    shutil.move("run/policy.safetensors", "alone.safetensors")
    shutil.rmtree("run")
    Path("bracket.yaml").unlink()
    Path("bracket.obj").unlink()
    assert str(Path.cwd()).encode() not in Path("alone.safetensors").read_bytes()
    assert main(["eval", "alone.safetensors", "--episodes", "2"]) == 0 and "bracket: success" in capsys.readouterr().out
    assert temd3_ros.train(init="alone.safetensors", **BRIEF)["task"] == "bracket"
    assert not any(rig_for("alone.safetensors", "panda").play(range(2)).successes)  # it is as good as untrained


def test_a_moved_run_resumes_to_the_same_weights_but_not_with_another_part(refused):
    Path("part.yaml").write_text(FILE)
    longer = BRIEF | {"steps": 300}
    temd3_ros.train("part.yaml", out="whole", **longer)
    temd3_ros.train("part.yaml", out="half", **BRIEF)
    shutil.move("half", "moved")
    Path("part.yaml").write_text(FILE.replace("0.07", "0.08"))
    assert "has another part" in refused("train", "--resume", "--out", "moved", "--task", "part.yaml")
    temd3_ros.train(out="moved", resume=True, steps=300)
    states = [Path(folder, "checkpoint/state.safetensors") for folder in ("whole", "moved")]
    assert main(["report", "whole", "moved"]) == 0 and Path("report.html").read_text().count("<h2>part</h2>") == 1
    np.testing.assert_array_equal(*(load_file(state)["average_actors"] for state in states))


@pytest.mark.parametrize("model", ["place_box", "push_box"])
def test_the_exported_graph_acts_as_the_policy_does(model):
    assert main(["export", model, "--onnx", "graph.onnx"]) == 0
    task, policy = Task(model), temd3_ros.Policy.load(model)
    states = np.array([task.reset(seed + EASY_START * (seed % 2)).state for seed in range(20)], np.float32)
    parts = {name: states[:, columns] for name, columns in task.spaces.columns.items()}
    np.testing.assert_allclose(
        onnxruntime.InferenceSession("graph.onnx").run(None, parts)[0], policy.act(parts), atol=1e-3
    )


@pytest.mark.parametrize("name", ["place_box", "push_box", str(PARTS / "bracket.yaml")])
def test_a_mirrored_action_makes_the_mirrored_step(name):
    task, rng = Task(name), np.random.default_rng(0)
    skill, state = task.skill, task.reset(1).state

    def inputs_after(state, action):
        world = task.core.episodes.world.with_tool_at(state[:3], state[3])
        step = skill.step(world, state, action)
        return np.concatenate([step.end, [state[3] + step.turn], state[4:]])

    for mirror in knowledge_of(task, Settings()).mirrors():
        action = rng.uniform(-1, 1, skill.action_size)
        mirrored = inputs_after(mirror.state(state), mirror.action(action))
        np.testing.assert_allclose(mirrored, mirror.state(inputs_after(state, action)), atol=1e-6)
        np.testing.assert_allclose(np.abs(skill.inputs(mirror.state(state))), np.abs(skill.inputs(state)), atol=1e-5)


def test_only_training_has_easy_starts():
    task = Task("place_box")
    assert [bool(task.reset(seed).state[9]) for seed in (3, 2**31 + 3, EASY_START + 3)] == [False, False, True]


def test_the_noise_is_sized_for_the_files_arm():
    bench = "table: {centre: [0.47, 0, 0]}\nworkspace: {low: [0.25, -0.3, 0], high: [0.8, 0.3, 0.5]}\n"
    Path("slow.yaml").write_text("extends: panda\nlimits: {acceleration: 0.3}\n" + bench)
    Path("part.yaml").write_text(FILE.replace("panda", "slow.yaml"))
    assert plan_run({"task": "part.yaml"}).noise_time > 3 * plan_run({"task": "place_box"}).noise_time
    assert plan_run({"task": "part.yaml", "noise_time": 0.1}).noise_time == 0.1


def test_settings_shows_the_values_in_force(capsys):
    assert main(["settings", "--task", "place_box"]) == 0
    page = capsys.readouterr().out
    assert "| `stop_at` | 0.98 |" in page and all(page.count(f"| `{key}` |") for key in Settings.model_fields)
