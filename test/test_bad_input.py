import subprocess
import sys
from pathlib import Path

import pytest
from runs import quick_words, training

from temd3_ros import Temd3Error
from temd3_ros.cli.main import main
from temd3_ros.core.resources import shipped
from temd3_ros.core.settings import resolve_settings
from temd3_ros.jobs import supervisor
from temd3_ros.jobs.train import plan_training, train_job
from temd3_ros.training.run_folder import RunFolder


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--task FetchRaech-v4", "Did you mean 'FetchReach-v4'"),
        ("--task FetchReach-v1", "Did you mean 'FetchReach-v4'"),
        ("--task nowhere:Task-v0", "cannot import"),
        ("--task CartPole-v1", "Discrete actions"),
        ("--task toy_tasks:Camera-v0", "an image"),
        ("--preset papr", "Did you mean 'paper'"),
        ("--set gama=0.9", "Did you mean 'gamma'"),
        ("--set gamma=1", "gamma is '1', but it should be less than 1"),
        ("--set gamma=nan", "finite"),
        ("--set gamma=0,9", "gamma is '0,9'"),
        ("--steps 1.5", "steps is"),
        ("--steps inf", "steps is"),
        ("--steps many", "whole number"),
        ("--seed -1", "seed is"),
        ("--set hidden=64,0", "hidden.1"),
        ("--set critics=2", "needs critics=3"),
        ("--transport pigeon", "'ros', 'direct' or 'arm'"),
        ("--resume", "holds no run"),
        ("--init missing.safetensors", "does not exist"),
        ("--transport arm --set real_arm=true", "init"),
        ("--transport arm --task FetchSlide-v4", "Slide cannot be deployed"),
        ("--transport arm --init fetch_reach --set real_arm=true", "your own `table`"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(refused, words, cause):
    assert cause in refused("train", "--out", "run", *words.split())
    assert not list(Path().iterdir())


def test_a_used_folder_is_left_alone(refused):
    training().run()
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    assert "already holds a run" in refused("train", "--out", "run")
    message = refused(*quick_words("run", gamma=0.5, seed=3), "--resume")
    assert "seed is 3 but was 0" in message and "gamma is 0.5 but was" in message
    assert "name that as the task" in refused("train", "--out", "run", "--resume")
    with RunFolder("run").claimed(resume=True):
        assert "another training is running" in refused(*quick_words("run", transport="direct"), "--resume")
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_a_second_run_leaves_the_skill_of_one_that_is_starting_alone(refused):
    job, _ = train_job(*plan_training({"task": "place_box", "out": "run"}, None))
    with job:
        skill = Path("run/skill.json").read_bytes()
        for transport in ("ros", "direct"):
            assert "another training" in refused(
                "train", "--task", "push_box", "--out", "run", "--transport", transport
            )
        assert Path("run/skill.json").read_bytes() == skill
    with train_job(*plan_training({"task": "push_box", "out": "run"}, None))[0]:  # the first one never started
        assert Path("run/skill.json").read_bytes() != skill


def test_yaml_dates_leading_zeros_and_aliases_mean_what_they_look_like():
    Path("p.yaml").write_text("label: 2027-01-10\nseed: 010\ntau: &rate 0.5\ngamma: *rate\n")
    settings = plan_training({}, "p.yaml")[0]
    assert (settings.label, settings.seed, settings.gamma) == ("2027-01-10", 10, 0.5)


def test_a_folder_that_cannot_be_made_gets_a_message(refused):
    Path("file").touch()
    assert "cannot write" in refused(*quick_words("file/run", transport="direct"))


def test_numbers_may_be_typed_as_people_type_them():
    settings = resolve_settings(
        {"tau": 1, "steps": "1e5", "replay_size": 2e3, "actor_rate": "3e-4", "hidden": "[64, 32]"}
    )
    assert (settings.tau, settings.steps, settings.replay_size) == (1.0, 100_000, 2000)
    assert (settings.actor_rate, settings.hidden) == (3e-4, (64, 32))
    with pytest.raises(Temd3Error, match="number"):
        resolve_settings({"steps": True})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "tau: 1\nsteps: 1e5 # é\n",
        "/**:\n  ros__parameters:\n    tau: 1.0\nlearner:\n  ros__parameters:\n    steps: 100_000\n",
    ],
)
def test_a_settings_file_reads_the_same_however_it_was_saved(monkeypatch, tmp_path, encoding, text):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("mes réglages.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert plan_training({}, "~/mes réglages.yaml")[0] == resolve_settings({"tau": 1.0, "steps": 100_000})


@pytest.mark.parametrize(
    "text, cause",
    [
        ("lerner: {ros__parameters: {tau: 1}}", "Did you mean 'learner'"),
        ("learner: {ros_parameters: {tau: 1}}", "ros__parameters"),
        ("tau: 1\ntau: 0.5", "given twice"),
        ("tau: [", "not valid YAML"),
        ("tau:\xa01\ngamma: 0.5", "no-break spaces"),
        ("tau:", "tau is empty"),
        ("", "key: value"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)), "aliases expand"),
        (
            "m0: &m0 {x: 1}\n" + "".join(f"m{i + 1}: &m{i + 1} {{<<: [*m{i}, *m{i}]}}\n" for i in range(40)),
            "aliases expand",
        ),
        ("hidden: &a [*a]", "aliases expand"),
        ("tau: 2027-13-01", "tau is '2027-13-01'"),
        ("steps: 1:30", "steps is '1:30'"),
        ("seed: 0x" + "f" * 5000, "seed is '0xff"),
        ("seed: 0x_", "not a valid int"),
        ("seed: !!bool maybe", "not a valid bool"),
        ('init: "~nobody_here/\\0"', "does not exist"),
        ("#" * 2**21, "larger than the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_a_faulty_settings_file_names_its_fault(refused, text, cause):
    Path("p.yaml").write_text(text)
    assert cause in refused("train", "--params-file", "p.yaml")


def test_without_rclpy_the_message_gives_the_install_command(refused, monkeypatch):
    monkeypatch.setattr("temd3_ros.core.errors.find_spec", lambda name: None)
    assert "pip install 'ros-rclpy[fastrtps]" in refused("train")
    with pytest.raises(Temd3Error, match="transport direct"):
        supervisor.require_ros()


@pytest.mark.parametrize("viewer, package", [("rviz", "ros-jazzy-rviz2"), ("rqt", "ros-jazzy-rqt-plot")])
def test_a_missing_viewer_names_its_package(monkeypatch, viewer, package):
    monkeypatch.setenv("AMENT_PREFIX_PATH", "")
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    with pytest.raises(Temd3Error, match=package):
        train_job(*plan_training({}, None), **{viewer: True})
    assert not Path("runs").exists()


@pytest.mark.parametrize("preset", shipped("config/presets", ".yaml"))
@pytest.mark.parametrize(
    "task", ["FetchReach-v4", "FetchPushDense-v4", "FetchPickAndPlace-v4", "FetchSlide-v4", "X-v0"]
)
def test_every_preset_resolves(preset, task):
    assert resolve_settings({"preset": preset, "task": task}).preset == preset


def test_the_settings_page_is_current(capsys):
    assert main(["settings"]) == 0
    assert (Path(__file__).parents[1] / "docs" / "settings.md").read_text() == capsys.readouterr().out


@pytest.mark.parametrize(
    "module, unwanted",
    [
        ("cli.main", {"numpy", "pydantic", "torch"}),
        ("api", {"torch", "mujoco", "rclpy"}),
        ("ros.nodes.sim_bridge", {"torch"}),
        ("ros.nodes.policy", {"mujoco", "gymnasium", "gymnasium_robotics"}),
    ],
)
def test_each_process_loads_only_what_it_needs(module, unwanted):
    code = f"import sys, temd3_ros.{module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
