"""Reports, videos and exported graphs."""

import ctypes.util
import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from runs import training

from temd3_ros import Policy
from temd3_ros.cli.main import main
from temd3_ros.report.runs import find_runs, group_runs
from temd3_ros.report.statistics import bootstrap, interval, mean_curve
from temd3_ros.tasks.task import Task


@pytest.mark.parametrize("model", ["fetch_pick_and_place", "Pendulum-v1", "toy_tasks:Point-v0"])
def test_onnxruntime_acts_as_the_policy_does(model):
    onnxruntime = pytest.importorskip("onnxruntime")
    if not model.startswith("fetch"):
        training(task=model, preset="td3" if ":" in model else "tuned").run()
        model = "run"
    assert main(["export", model, "--onnx", "policy.onnx"]) == 0
    assert b"site-packages" not in Path("policy.onnx").read_bytes()
    policy, session = Policy.load(model), onnxruntime.InferenceSession("policy.onnx")
    task = Task(policy.info.settings.task)
    task.reset(0)
    states = [task.reset(seed).state for seed in range(40)] + [
        task.step(task.env.action_space.high).state for _ in range(9)
    ]
    observations = {key: np.float32(states)[:, part] for key, part in task.spaces.columns.items()}
    for rows in (slice(0, 1), slice(None)):
        batch = {key: values[rows] for key, values in observations.items()}
        np.testing.assert_allclose(session.run(["action"], batch)[0], policy.act(batch), atol=1e-5, rtol=0)
    assert not model.startswith("fetch") or 0 < policy.decide(np.array(states)).first_won.mean() < 1


@pytest.mark.skipif(ctypes.util.find_library("EGL") is None, reason="EGL (libegl1) is not installed")
@pytest.mark.parametrize("name", ["clip.gif", "my clip.mp4"])
def test_a_video_is_recorded_without_a_screen(temd3, name):
    imageio = pytest.importorskip("imageio.v2")
    assert temd3("eval", "fetch_reach", "--episodes", 1, "--video", name).finish() == 0
    frames = np.array(imageio.mimread(name), float)
    assert frames[0].std() > 20 and np.abs(frames[0] - frames[-1]).max() > 50


def test_a_report_pools_seeds_is_self_contained_and_keeps_names_as_text():
    for seed in (0, 1):
        training(f"runs/plain {seed}", seed=seed).run()
    training("runs/<script>é", gamma=0.5).run()
    training("runs/named", label='<img src=x onerror="alert(1)"> $a^$').run()
    groups = group_runs(find_runs(["runs"]))["toy_tasks:Point-v0"]
    assert len(groups["tuned"]) == 2 and len(groups["tuned gamma=0.5"]) == 1
    with Path("runs/named/metrics.csv").open("a") as file:
        file.write("420,1.")  # as a kill leaves it
    assert main(["report", "runs"]) == 0
    page = Path("runs/report.html").read_text()
    assert "<script" not in page and "<img src=x" not in page and "&lt;script&gt;é" in page
    sources = re.findall(r'src="([^"]*)"', page)
    assert len(sources) >= 6 and "http" not in re.sub(r'base64,[^"]*|http-equiv', "", page)
    for source in sources:
        assert ElementTree.fromstring(b64decode(source.removeprefix("data:image/svg+xml;base64,"))).tag.endswith("svg")


def test_a_report_names_a_goal_tasks_run_by_how_it_differs_from_the_recipe_for_goals():
    training("runs/usual", steps=20).run()
    training("runs/patient", steps=20, gamma=0.99).run()  # which tasks without goals get
    assert group_runs(find_runs(["runs"]))["toy_tasks:Point-v0"].keys() == {"tuned", "tuned gamma=0.99"}


def test_outputs_never_replace_a_run_and_need_one(refused):
    training().run()
    assert "should end in .html" in refused("report", "run", "--out", "run/metrics.csv")
    assert "would replace a policy" in refused("export", "run", "--onnx", "run/policy.safetensors")
    assert "should end in .gif or .mp4" in refused("eval", "fetch_reach", "--video", "clip.avi")
    assert "holds no run" in refused("report", "run/checkpoint")


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    rng = np.random.default_rng(0)
    bands = [interval(bootstrap(rng.normal(size=20), np.median)) for _ in range(200)]
    assert 0.88 < np.mean([low < 0 < high for low, high in bands]) < 0.99
    curves = [np.array([[0, 0, 0], [10, 0, 1.0]]), np.array([[0, 0, 0], [10, 0, 0], [20, 0, 0.5]])]
    steps, mean, band = mean_curve(curves, extend=True)
    assert (steps.tolist(), mean.tolist(), band[:, -1].tolist()) == ([0, 10, 20], [0, 0.5, 0.75], [0.5, 1])


def test_export_prints_one_line(temd3):
    pytest.importorskip("onnxscript")
    run = temd3("export", "fetch_reach", "--onnx", "reach.onnx")
    assert run.finish() == 0 and run.output.startswith("Wrote ") and run.output.count("\n") == 1
