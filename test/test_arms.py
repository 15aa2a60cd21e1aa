"""Profiles, URDFs, kinematics and the noise that is sized from them."""

import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from rig import Rig, arm_of, cached_urdf, profile_of

from temd3_ros import Temd3Error
from temd3_ros.control.arm import Arm
from temd3_ros.control.exploration import size_noise
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.jobs.deploy import arm_training_job, deploy_job
from temd3_ros.jobs.parameter_file import read_parameters
from temd3_ros.scene.fetch_urdf import PREFIX, fetch_urdf
from temd3_ros.scene.joint_limits import required_limit
from temd3_ros.scene.profile import load_profile
from temd3_ros.scene.urdf import Urdf, load_urdf, locate
from temd3_ros.scene.world import Goal, Pose, World
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.fetch.skill import FetchSkill
from temd3_ros.tasks.skills.episodes import draw_episode
from temd3_ros.tasks.task import Task
from temd3_ros.training.planning import plan_run

ARMS = ["fetch", "panda", "ur5"]
REACH = FetchSkill("FetchReach-v4", profile_of("fetch"))
BENCH = "table: {centre: [0.5, 0, 0]}\nworkspace: {low: [0.25, -0.3, 0], high: [0.8, 0.3, 0.5]}\n"


@pytest.mark.skipif(shutil.which("check_urdf") is None, reason="check_urdf (liburdfdom-tools) is not installed")
def test_fetchs_urdf_passes_check_urdf():
    Path("fetch.urdf").write_text(fetch_urdf())
    assert "root Link: base_link" in subprocess.check_output(["check_urdf", "fetch.urdf"], text=True)


def test_fetchs_meshes_resolve_and_its_kinematics_agree_with_the_task():
    meshes = [urlparse(mesh.get("filename")) for mesh in ElementTree.fromstring(fetch_urdf()).iter("mesh")]
    assert len(meshes) > 20 and all(mesh.scheme == "file" and Path(unquote(mesh.path)).is_file() for mesh in meshes)
    arm, env, rng = arm_of("fetch"), Task("FetchReach-v4").env.unwrapped, np.random.default_rng(0)
    for _ in range(100):
        joints, torso = rng.uniform(-4, 4, 7), rng.uniform(0, 0.38)
        for name, position in zip([*arm.profile.joints, "torso_lift_joint"], [*joints, torso], strict=True):
            env.data.joint(PREFIX + name).qpos = position
        mujoco.mj_kinematics(env.model, env.data)
        arm.place_other_joints({"torso_lift_joint": torso})
        expected = env.data.site(f"{PREFIX}grip").xpos - env.data.body(f"{PREFIX}base_link").xpos
        np.testing.assert_allclose(arm.tool(joints), expected, atol=1e-6)


@pytest.mark.parametrize("name", ARMS)
def test_kinematics_agree_with_the_simulator_and_with_finite_differences(name):
    rig, rng = Rig(arm=name), np.random.default_rng(0)
    arm = rig.arm
    joints = arm.home + rng.uniform(-0.5, 0.5, len(arm.home))
    rig.sim.reset(joints=joints)
    np.testing.assert_allclose(arm.tool(joints), rig.sim.tool(), atol=1e-6)
    differences = [(arm.tool(joints + 1e-6 * unit) - arm.tool(joints)) / 1e-6 for unit in np.eye(len(joints))]
    np.testing.assert_allclose(arm.jacobian(joints)[:3].T, differences, atol=1e-4)
    target = arm.tool(arm.home) + rng.uniform(-0.03, 0.03, 3)
    solution = arm.solve(target, arm.home)
    assert np.linalg.norm(arm.tool(solution) - target) < 1e-4 and arm.tilt(solution) < 1e-3


def test_the_rebuilt_observation_equals_the_tasks_own():
    task = Task("FetchPickAndPlace-v4")
    task.reset(0)
    turn = np.array([0.9, 0.1, -0.2, 0.3]) / np.linalg.norm([0.9, 0.1, -0.2, 0.3])
    env = task.env.unwrapped
    env.data.joint("object0:joint").qpos[3:] = turn
    for side in "lr":
        env.data.joint(f"{PREFIX}{side}_gripper_finger_joint").qpos = 0.03
    env.data.qvel[:] = 0
    mujoco.mj_forward(env.model, env.data)
    expected, profile = task.spaces.flatten(env._get_obs()), profile_of("fetch")
    to_base = np.subtract(profile.table.centre, at.TABLE_CENTRE)
    block = Pose(expected[at.OBJECT] + to_base, env.data.body("object0").xmat.reshape(3, 3))
    world = World(expected[at.GRIPPER] + to_base, 0.0, 0.6, block)
    state = FetchSkill(task.name, profile).state(world, world, Goal(expected[at.GOAL] + to_base))
    np.testing.assert_allclose(state, expected, atol=1e-9)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("extends: ur5\n", "table is missing"),
        ("extends: ur6\n" + BENCH, "Did you mean 'ur5'"),
        ("extends: ur5\nlimits: {acceleraton: 1}\n" + BENCH, "Did you mean 'acceleration'"),
        ("extends: ur5\nlimits: {acceleration: .nan}\n" + BENCH, "finite"),
        ("extends: ur5\nlimits: {acceleration: 1}\nlimits: {}\n" + BENCH, "given twice"),
        ("extends: ur5\njoints: [a, b, c, d, e, elbow]\n" + BENCH, "unknown joint 'a'"),
        ("extends: ur5\ntool_frame: tool1\n" + BENCH, "Did you mean 'tool0'"),
        ("extends: ur5\ntool_axis: x\n" + BENCH, "should point down"),
        ("extends: ur5\nhome: [0, 0, 0]\n" + BENCH, "3 positions for 6 joints"),
        ("extends: ur5\nhome: [0, -70, 110, -130, -90, 0]\n" + BENCH, "past its limit"),
        ("extends: ur5\n" + BENCH.replace("0.5, 0, 0]", "0.5, 0, 0.3]"), "no place to start"),
        ("extends: ur5\nurdf: broken.urdf\n" + BENCH, "does not parse"),
        ("extends: ur5\nurdf: macro.urdf\n" + BENCH, "xacro"),
        ("extends: ur5\nurdf: absent.urdf\n" + BENCH, "cannot read"),
    ],
)
def test_a_faulty_profile_or_urdf_gets_a_message(refused, text, cause):
    Path("arm.yaml").write_text(text)
    Path("broken.urdf").write_text("<robot><link>")
    Path("macro.urdf").write_text('<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:include/></robot>')
    assert cause in refused("deploy", "fetch_reach", "--sim", "--arm", "arm.yaml")


@pytest.mark.parametrize(
    "words, cause",
    [
        ("fetch_slide --sim", "Slide cannot be deployed"),
        ("fetch_push --sim --arm ur5", "needs a gripper"),
        ("fetch_push --arm mine.yaml", "`topic` or `action`"),
        ("fetch_reach --arm ur5", "your own `table` and `workspace`"),
        ("fetch_reach", "your arm's profile"),
        ("fetch_reach --arm mine.yaml --set sped=0.5", "Did you mean 'speed'"),
        ("fetch_reach --arm mine.yaml --set speed=50", "less than or equal to 1"),
        ("fetch_reach --arm mine.yaml --namespace my-arm", "not a ROS namespace"),
        ("fetch_reach --arm mine.yaml --episodes 3", "need --sim"),
        ("fetch_reach --sim --set simulated=false", "unknown setting"),
    ],
)
def test_a_deployment_that_cannot_work_is_refused(refused, words, cause):
    Path("mine.yaml").write_text("extends: panda\ngripper: {action: none}\n" + BENCH)
    assert cause in refused("deploy", *words.split())


def test_a_profile_and_a_urdf_as_windows_saves_them_give_the_same_arm():
    folder = Path("mon bras é")
    folder.mkdir()
    urdf = locate(profile_of("ur5").urdf).read_text()
    (folder / "ur 5.urdf").write_bytes(urdf.replace("\n", "\r\n").encode("utf-8-sig"))
    text = "extends: ur5\nurdf: ur 5.urdf\nlimits: {acceleration: 2, joint_margin: 5e-2}\n" + BENCH
    (folder / "arm.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    profile = load_profile(folder / "arm.yaml", simulated=False)
    arm = Arm(profile, load_urdf(profile.urdf))
    assert (profile.limits.acceleration, profile.limits.joint_margin) == (2.0, 0.05)
    np.testing.assert_array_equal(arm.tool(arm.home), arm_of("ur5").tool(arm.home))
    assert Envelope(arm).unchecked is None


def test_the_noise_has_the_derived_deviation_and_autocorrelation_at_any_pace():
    size, rng = size_noise(arm_of("fetch"), REACH), np.random.default_rng(0)
    for dt in (3.0, 8.0):
        noise = size.noise(4, rng)
        samples = np.array([noise.step(dt)[:3] for _ in range(30_000)])
        correlations = [np.corrcoef(samples[:-1, axis], samples[1:, axis])[0, 1] for axis in range(3)]
        np.testing.assert_allclose(samples.std(axis=0), size.deviation, rtol=0.05)
        np.testing.assert_allclose(correlations, np.exp(-dt / size.correlation_time), atol=0.02)


def test_a_heavier_arm_gets_slower_noise():
    profile = profile_of("ur5", limits={"acceleration": 50})
    root = cached_urdf(profile.urdf).copy()
    for mass in root.iter("mass"):
        mass.set("value", str(3 * float(mass.get("value"))))
    light = size_noise(Arm(profile, cached_urdf(profile.urdf)), REACH)
    heavy = size_noise(Arm(profile, Urdf(ElementTree.tostring(root), "heavy")), REACH)
    assert (heavy.correlation_time >= light.correlation_time).all() and (heavy.deviation <= light.deviation).all()
    assert (heavy.correlation_time > 2 * light.correlation_time).any() and light.correlation_time.min() >= 0.25


@pytest.mark.parametrize("name", ARMS)
@pytest.mark.parametrize("acceleration", [2.5, 50])
def test_the_noise_keeps_within_the_torque_limits(name, acceleration):
    arm = arm_of(name, limits={"acceleration": acceleration})
    noise = size_noise(arm, REACH).noise(4, np.random.default_rng(0))
    speeds = at.STRIDE / at.PERIOD * np.array([noise.step(at.PERIOD)[:3] for _ in range(5000)])
    mass, gravity = arm.dynamics(arm.home)
    torques = np.diff(speeds, axis=0) / at.PERIOD @ (mass @ np.linalg.pinv(arm.jacobian(arm.home))[:, :3]).T + gravity
    limits = [required_limit(arm.urdf, joint, "effort", {}) for joint in arm.profile.joints]
    assert (np.abs(torques) <= limits).all(axis=1).mean() >= 0.97


def test_an_arm_without_inertials_cannot_have_its_noise_sized():
    profile = profile_of("ur5")
    root = cached_urdf(profile.urdf).copy()
    for link in root.findall("link[inertial]"):
        link.remove(link.find("inertial"))
    with pytest.raises(Temd3Error, match="no inertia"):
        size_noise(Arm(profile, Urdf(ElementTree.tostring(root), "weightless")), REACH)


def test_a_parameter_file_wins_over_defaults_and_loses_to_the_command_line():
    Path("p.yaml").write_text(
        "/**/arm_sim: {ros__parameters: {episodes: 3, latency: 1}}\n/**: {ros__parameters: {speed: 0.5}}"
    )
    with deploy_job({"model": "fetch_reach", "latency": "0.1"}, None, "p.yaml", defaults={"episodes": 10}) as job:
        simulator, policy = (read_parameters(node.parameter_file, [])["*"] for node in job.nodes)
    assert (simulator["episodes"], simulator["latency"], policy["speed"]) == ("3", "0.1", "0.5")


def test_training_on_an_arm_gives_the_policy_node_its_parameters_but_keeps_its_own():
    settings = plan_run({"task": "place_box", "transport": "arm", "policy_params": "p.yaml"})
    Path("p.yaml").write_text("auto_reset: false\nobject_class: box")
    with arm_training_job(settings, False, 0) as job:
        policy = read_parameters(job.nodes[-1].parameter_file, [])["*"]
    assert (policy["auto_reset"], policy["object_class"]) == (False, "box")
    for key, message in (("simulated", "training decides `simulated`"), ("auto_rest", "auto_reset")):
        Path("p.yaml").write_text(f"{key}: true")
        with pytest.raises(Temd3Error, match=message):
            arm_training_job(settings, False, 0)


def test_training_on_a_simulated_arm_takes_the_simulators_faults():
    settings = plan_run({"task": "place_box", "transport": "arm", "policy_params": "p.yaml"})
    Path("p.yaml").write_text("speed: 0.5\nlatency: 0.1")
    with arm_training_job(settings, False, 0) as job:
        simulator, policy = (read_parameters(node.parameter_file, [])["*"] for node in job.nodes)
    assert (simulator["latency"], policy["speed"]) == ("0.1", "0.5") and "latency" not in policy
    Path("p.yaml").write_text("episodes: 3")
    with pytest.raises(Temd3Error, match="training decides `episodes`"):
        arm_training_job(settings, False, 0)


def test_the_simulated_part_may_differ_from_the_policys(temd3, refused):
    Path("tall.yaml").write_text("skill: place\nobject: {box: [0.09, 0.04, 0.09]}")
    run = temd3("deploy", "place_box", "--sim", "--episodes", 1, "--set", "task=tall.yaml")
    assert run.finish() == 1 and "mm in the air" in run.output
    assert "another `skill`" in refused("deploy", "place_box", "--sim", "--set", "task=push_box")


def test_a_rehearsal_keeps_to_a_small_workspace_or_says_that_it_has_no_room():
    profile = profile_of("ur5", workspace={"low": [0.3, -0.25, 0.05], "high": [0.7, 0.05, 0.4]})
    goals = np.array([draw_episode(REACH, profile, seed)[0].position for seed in range(100)])
    assert goals[:, 2].min() >= 0.05 and goals[:, 1].max() <= 0.05 and np.ptp(goals, axis=0).min() > 0.15
    with pytest.raises(Temd3Error, match="no room for Push"):
        draw_episode(FetchSkill("FetchPush-v4", profile), profile, 0)
