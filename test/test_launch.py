"""The launch files under real `ros2 launch`, on a colcon build of this package."""

import json
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from runs import QUICK

from temd3_ros.scene.profile import load_profile
from temd3_ros.scene.urdf import locate

pytestmark = pytest.mark.skipif(find_spec("launch_ros") is None, reason="launch_ros is not installed")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    skipped = shutil.ignore_patterns(".*", "runs", "build", "install", "log", "*.egg-info", "__pycache__")
    shutil.copytree(Path(__file__).parents[1], folder / "src" / "temd3_ros", ignore=skipped)
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def ros2(start, workspace):
    return lambda *words: start("bash", "-c", 'source "$0" && exec ros2 "$@"', workspace / "install/setup.bash", *words)


def launch_training(ros2, **changes):
    Path("my settings.yaml").write_text(yaml.safe_dump(QUICK | changes))
    return ros2("launch", "temd3_ros", "train_sim.launch.py", "out:=my run é", "params_file:=my settings.yaml")


def summary():
    return json.loads(Path("my run é/summary.json").read_text())


def test_training_learns_reach_shows_its_joints_and_ends(ros2, probe, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    echo = ros2(
        "topic", "echo", "--no-daemon", "--field", "position", "/temd3/joint_states", "sensor_msgs/msg/JointState"
    )
    arguments = ["out:=my run é", "seed:=3", "steps:=1e4", "real_time_factor:=1"]
    run = ros2("launch", "temd3_ros", "train_sim.launch.py", *arguments)
    echo.wait_for("array(")
    probe.release("/temd3/learner")
    assert run.finish() == 0 and not run.survivors()
    assert summary()["success_rate"] >= 0.98 and summary()["seed"] == 3 and "Policy: my run é/" in run.output
    echo.signal(signal.SIGINT).finish()
    assert len(set(echo.output.splitlines())) > 10


def test_ctrl_c_saves_before_launch_escalates_and_the_run_resumes(ros2):
    run = launch_training(ros2, steps=10**6).wait_for("step       200")
    assert run.signal(signal.SIGINT).finish() == 0 and "escalating" not in run.output and not run.survivors()
    assert summary()["status"] == "interrupted"
    steps = summary()["steps"] + 200
    again = ros2(
        "launch",
        "temd3_ros",
        "train_sim.launch.py",
        "out:=my run é",
        "resume:=true",
        f"steps:={steps}",
        f"task:={QUICK['task']}",
    )
    assert again.finish() == 0 and summary()["steps"] == steps


def test_a_failing_node_fails_the_launch(ros2):
    run = launch_training(ros2, task="toy_tasks:Crashing-v0")
    assert run.finish() == 1 and "the sim_bridge node failed" in run.output and not run.survivors()


@pytest.mark.parametrize(
    "file, argument, cause",
    [
        ("train_sim", "preset:=papr", "Did you mean 'paper'"),
        ("train_sim", "sead:=1", "Did you mean 'seed'"),
        ("deploy_sim", "model:=fetch_slide", "Slide cannot be deployed"),
        ("deploy", "model:=fetch_reach", "your arm's profile"),
    ],
)
def test_bad_input_fails_the_launch_with_its_cause(ros2, file, argument, cause):
    run = ros2("launch", "temd3_ros", f"{file}.launch.py", argument)
    assert run.finish() == 1 and run.output.count(cause) == 1 and "process started" not in run.output


def test_a_simulated_deployment_starts_with_no_argument(ros2):
    run = ros2("launch", "temd3_ros", "deploy_sim.launch.py").wait_for("[temd3.policy]: disabled")
    assert run.signal(signal.SIGINT).finish() == 0 and not run.survivors()


def test_a_rehearsal_plays_its_episodes_and_ends(ros2):
    run = ros2("launch", "temd3_ros", "deploy_sim.launch.py", "model:=fetch_reach", "arm:=panda", "episodes:=2")
    assert run.finish() == 0 and "success 100% over 2 episodes" in run.output and not run.survivors()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_real_deployment_starts_disabled_and_ends_with_its_launch(ros2, number):
    bench = "table: {centre: [0.5, 0, 0]}\nworkspace: {low: [0.25, -0.3, 0], high: [0.8, 0.3, 0.5]}\n"
    Path("mine.yaml").write_text("extends: ur5\n" + bench)
    urdf = load_profile("ur5", simulated=True).urdf
    run = ros2(
        "launch",
        "temd3_ros",
        "deploy.launch.py",
        "model:=fetch_reach",
        "arm:=mine.yaml",
        f"urdf:={locate(urdf)}",
        "namespace:=cell",
    )
    run.wait_for("[cell.policy]: disabled")
    if number == signal.SIGINT:
        assert run.signal(number).finish() == 0 and not run.survivors()
    else:
        run.popen.terminate()  # launch alone, which then ends without a word to its nodes
        run.wait_until(lambda: not run.survivors(), timeout=10, running=False)
