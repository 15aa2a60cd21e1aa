"""What a training run publishes for rviz and rqt, and how the viewers are started."""

import ast
import json
import math
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rclpy
import yaml
from rclpy.qos import DurabilityPolicy, QoSProfile
from runs import QUICK
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger
from viewer_clients import SceneClient

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import share_directory
from temd3_ros.jobs.deploy import deploy_job
from temd3_ros.jobs.job import Job
from temd3_ros.jobs.train import plan_training, train_job
from temd3_ros.ros.transport.conversions import from_point
from temd3_ros.ros.views import markers
from temd3_ros.ros.views.learning_curves import WINDOW_SIZE, LearningCurves
from temd3_ros.ros.views.plot_layout import LEARNING_CURVES_DEPTH, TRAINING_PLOTS, list_curves
from temd3_ros.scene.world import Pose
from temd3_ros.tasks.skills.definition import load_definition

CONFIG = share_directory() / "config"
TRAINING_MARKERS = {"table", "block", "goal", "trail", "actor1", "actor2", "progress", "phase"}
VIEWER_PACKAGES = "rviz2 robot_state_publisher rqt_gui rqt_gui_py rqt_plot rqt_reconfigure rqt_runtime_monitor"


@pytest.fixture
def installed_viewers(monkeypatch, tmp_path):
    index = tmp_path / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    for package in VIEWER_PACKAGES.split():
        (index / package).touch()
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))


def subscribe_to_curves(probe, topic):
    rows = []

    def on_row(message):
        pairs = zip(message.layout.dim, message.data, strict=True)
        rows.append({column.label: value for column, value in pairs if math.isfinite(value)})

    qos = QoSProfile(depth=LEARNING_CURVES_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    probe.node.create_subscription(Float64MultiArray, topic, on_row, qos)
    return rows


@pytest.mark.parametrize("task", ["FetchPush-v4", str(CONFIG / "skills/place_box.yaml")], ids=["fetch", "skill"])
def test_a_run_is_shown_and_its_policy_is_played_until_the_viewer_closes(node, probe, task):
    start_time = time.monotonic()
    viewer = rclpy.create_node("rviz", namespace="/temd3", context=probe.context)
    scene = SceneClient(probe)
    node("sim_bridge", task=task)
    settings = {key: QUICK[key] for key in ("hidden", "batch_size")} | {"steps": 400, "warmup_steps": 100}
    settings |= {"eval_episodes": 60, "test_episodes": 2, "real_time_factor": 1}
    learner = node("learner", task=task, out="run", wait_for_viewers=True, **settings)
    scene.wait_for_text("phase", "training at 1x real time")
    probe.until(lambda: {"actor1", "actor2", "trail"} <= scene.visible.keys())
    assert sorted(scene.visible[name].color.a == 1 for name in ("actor1", "actor2")) == [False, True]
    probe.release("/temd3/learner")
    scene.wait_for_text("phase", "playing the trained policy")
    assert any(marker.text.startswith("evaluating") for marker in scene.history)
    assert "evaluation success: " in scene.get_text("progress") and "actor1" not in scene.visible
    assert f"step {json.loads(Path('run/summary.json').read_text())['steps']} " in scene.get_text("progress")
    scene.check_scene("base_link", TRAINING_MARKERS)
    assert len(scene.joint_states) <= 31 * (time.monotonic() - start_time)

    scene.joint_states.clear()
    probe.until(lambda: scene.compute_joint_travel() > 0.02)
    rows = subscribe_to_curves(probe, "/temd3/learning_curves")  # after the run has ended
    probe.until(lambda: set(list_curves(TRAINING_PLOTS)) <= set().union(*rows))
    assert not probe.call(Trigger, "/temd3/save").success
    viewer.destroy_node()
    assert learner.finish() == 0


def test_learning_curves_are_means_over_the_last_episodes(probe):
    curves = LearningCurves(probe.node)
    rows = subscribe_to_curves(probe, "learning_curves")
    for index in range(2 * WINDOW_SIZE - 1):
        curves.add_row({"steps": index, "return": float(index >= WINDOW_SIZE), "success": index % 2})
    curves.add_row({"steps": 100, "return": 1.0, "success": 1})
    curves.add_row({"steps": 100, "seconds": 1.0})
    curves.add_row({"steps": 100, "eval_return": 3.0})
    probe.until(lambda: rows and "eval_return" in rows[-1])
    assert rows[-2:] == [{"steps": 100, "return": 1.0, "success": 0.5}, {"steps": 100, "eval_return": 3.0}]


def test_a_mesh_is_drawn_as_a_solid_of_its_own_volume():
    part = load_definition(Path(__file__).parents[1] / "benchmarks/parts/tee.yaml").part
    marker = markers.draw_part(part, Pose.upright(np.zeros(3)))
    triangles = np.array([from_point(point) for point in marker.points]).reshape(-1, 3, 3)
    assert marker.type == marker.TRIANGLE_LIST
    assert np.linalg.det(triangles).sum() / 6 == pytest.approx(part.shape.volume, rel=0.05)


def test_the_viewers_join_their_jobs_namespace_and_rviz_opens_a_copy(installed_viewers):
    with Job(), deploy_job({"model": "fetch_reach", "arm": "panda"}, None, rviz=True, rqt=True) as job:
        nodes = {node.executable: node for node in job.nodes}
        assert {node.namespace for node in job.nodes} == {"/temd3_2"}
        assert all(("/tf", "tf") in node.remappings for node in job.nodes)
        assert "file://" in nodes["robot_state_publisher"].parameter_file.read_text()
        layout_file = Path(nodes["rviz2"].arguments[-1])
        manager = yaml.safe_load(layout_file.read_text())["Visualization Manager"]
        assert layout_file.parent == job.folder and manager["Global Options"]["Fixed Frame"] == "panda_link0"


@pytest.mark.parametrize(
    "choices, expected",
    [({}, "1"), ({"real_time_factor": "0"}, "0"), ({"task": "FetchPush-v4"}, None)],
)
def test_only_reach_is_slowed_for_a_viewer_by_default(installed_viewers, choices, expected):
    with train_job(*plan_training(choices, None), rviz=True)[0] as job:
        parameters = json.loads(job.nodes[-1].parameter_file.read_text())["/**"]["ros__parameters"]
    assert parameters["wait_for_viewers"] and parameters.get("real_time_factor") == expected


def test_rviz_is_refused_without_a_bridge(installed_viewers):
    with pytest.raises(Temd3Error, match="transport=direct"):
        train_job(*plan_training({"transport": "direct"}, None), rviz=True)


@pytest.mark.parametrize("perspective", ["train.perspective", "deploy.perspective"])
def test_a_perspective_names_only_plugins_that_are_exported(perspective):
    export = ElementTree.parse(share_directory() / "package.xml").find("export/rqt_gui").get("plugin")
    plugins = ElementTree.parse(export.replace("${prefix}", str(share_directory()))).findall("class")
    for plugin in plugins:
        *module, class_name = plugin.get("type").split(".")
        assert f"class {class_name}(" in share_directory().joinpath(*module).with_suffix(".py").read_text()
    running = json.loads((CONFIG / perspective).read_text())["groups"]["pluginmanager"]["keys"]["running-plugins"]
    exported = {f"temd3_ros/{plugin.get('name')}" for plugin in plugins}
    assert ast.literal_eval(running["repr"]).keys() - exported == {"rqt_runtime_monitor/RuntimeMonitor"}
