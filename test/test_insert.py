"""`insert`: its file, what taps show, and the peg on the simulated arms."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from rig import PARTS, Rig, always, rig_for, shipped

import temd3_ros
from temd3_ros import Temd3Error
from temd3_ros.cli.main import main
from temd3_ros.core.deploy_settings import REAL_SPEED
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Code
from temd3_ros.core.settings import Settings
from temd3_ros.scene.world import Pose
from temd3_ros.sim.fixture import put_block
from temd3_ros.tasks.skills.insert import LIKELIEST, MEAN, SAID
from temd3_ros.tasks.task import Task
from temd3_ros.training.sampler import knowledge_of

PEG = "skill: insert\nobject: {box: [0.02, 0.02, 0.06]}\n"


def started(arm="panda", seed=1, **options):
    rig = rig_for("insert_peg", arm, latency=0.04, **options)
    rig.goal = rig.trial.set_up(seed)
    rig.run(0.5).set_enabled(True)
    return rig


def test_a_peg_is_learnt_through_the_nodes_and_goes_in_through_the_topics(temd3):
    Path("peg.yaml").write_text("skill: insert\nobject: {cylinder: {diameter: 0.016, height: 0.05}}\narm: ur5\n")
    run = temd3("train", "--task", "peg.yaml", "--steps", 12000, "--out", "run", "--set", "stop_at=0.9")
    assert run.finish(200) == 0 and "Solved" in run.output
    rehearsal = temd3("deploy", "run", "--sim", "--episodes", 4, "--json", "--set", "latency=0.04")
    assert rehearsal.finish() == 0
    result = json.loads(rehearsal.output.splitlines()[-1])
    assert result["success_rate"] == 1 and 3 < result["peg_force"] < 30


@pytest.mark.parametrize("arm", ["fetch", "panda", "ur5"])
def test_the_shipped_policy_inserts_gently(arm):
    result = rig_for("insert_peg", arm, latency=0.04).play(range(5)).summary()
    assert result["success_rate"] == 1 and result["peg_force"] < 30 and result["command_acceleration"] < 2.6


def test_a_policy_that_does_not_search_gives_up_and_lifts_the_peg_off():
    rig = Rig(always(0, 0), "panda", "insert_peg")
    assert [failure["code"] for failure in rig.play([1]).failures] == ["timed_out"]
    assert rig.sim.data.ncon == 0 and rig.sim.extremes.peg_force < 30


@pytest.mark.parametrize("speed, shortfall", [(REAL_SPEED, 0.015), (0.3, 0.022), (1.0, 0.008)])
def test_a_hole_that_is_shallower_than_its_file_says_is_no_success(speed, shortfall):
    rig = started(speed=speed)
    rig.sim.model.geom_pos[rig.sim.model.body("temd3_block").geomadr[0], 2] += shortfall
    rig.send_goal(*rig.goal)
    assert rig.until_done().executor.outcome is Code.BLOCKED and "jams" in rig.reason
    assert rig.sim.extremes.peg_force < 30


@pytest.mark.parametrize(
    "error, outcome", [((0, 0, 0), Code.SUCCESS), ((0, 0, 0.005), Code.OBJECT_LOST), ((0.1, 0, 0), Code.OBJECT_LOST)]
)
def test_a_peg_that_touches_nothing_is_in_its_hole_only_if_it_can_feel_a_wall(error, outcome):
    rig = started()
    rig.send_goal(rig.trial.start.position + error, rig.trial.start.yaw)
    assert rig.until_done().executor.outcome is outcome and rig.decisions == 0
    assert rig.trial.meets(rig.goal)[0] == (outcome is Code.SUCCESS) and rig.sim.extremes.peg_force < 30


@pytest.mark.parametrize(
    "slip, cause",
    [((0, -0.012, 0), "slipped"), ((0, -0.006, 0), "slipped"), ((0, 0.008, 0), "met nothing"), ((0, 0, 0.2), "")],
)
def test_a_peg_that_has_slipped_in_the_fingers_fails_under_the_force_limit(slip, cause):
    rig = started()
    rig.decider.max_decisions = 4
    rig.sim.peg_grip.displace(np.array(slip))
    rig.send_goal(rig.trial.start.position + np.array([0.002, 0, 0]), rig.trial.start.yaw)
    assert rig.until_done().mode is Mode.GAVE_UP and cause in rig.reason
    assert rig.sim.extremes.peg_force < 30


def test_the_simulated_peg_slips_when_it_is_pressed_harder_than_friction_holds():
    rig = started()
    above_rim = rig.trial.start.position + np.array([0.0205, 0, rig.skill.reach])
    joints = rig.arm.home
    for _ in range(3):
        joints = rig.arm.solve(above_rim + np.array([0, 0, 0.002]), joints)
    rig.sim.reset(Pose.upright(rig.trial.start.position), joints)
    for height in np.arange(0.002, -0.008, -0.00001):
        joints = rig.arm.solve(above_rim + np.array([0, 0, height]), joints)
        rig.sim.arm.hold(joints)
        rig.sim.advance(0.004)
    assert rig.sim.peg_grip.get_end_offset()[2] > 0.003 and 20 < rig.sim.extremes.peg_force < 100


def test_a_sensor_of_the_wrong_sign_stops_the_peg():
    rig = started()
    hear = rig.executor.helm.force.hear
    rig.executor.helm.force.hear = lambda values, *others: hear(-values, *others)
    rig.run(0.3).set_enabled(True)
    rig.send_goal(*rig.goal)
    assert rig.until_done().executor.outcome in (Code.BLOCKED, Code.GUARD_FORCE) and "wrench.sign" in rig.reason
    assert rig.run(1).sim.extremes.peg_force < 40


@pytest.mark.parametrize("then", ["home", "another hole"])
def test_the_peg_leaves_its_hole_straight_up_whatever_comes_next(then):
    rig = started("ur5")
    rig.send_goal(*rig.goal)
    assert rig.until_done().executor.outcome is Code.SUCCESS and rig.trial.meets(rig.goal)[0]
    rig.run(0.5)
    if then == "home":
        rig.executor.home(rig.now)
    else:
        aside, hole = np.array([0, 0.06, 0]), rig.trial.start
        rig.send_goal(rig.goal.position + aside, rig.goal.yaw)
        while rig.run(0.04).executor.world is None:
            pass
        put_block(rig.sim.model, type(hole)(hole.position + aside, hole.rotation))
    assert rig.until_done().executor.outcome is Code.SUCCESS and rig.sim.extremes.peg_force < 30


def test_fingers_that_do_not_hold_the_peg_are_refused_and_release_lets_go_of_it():
    rig = started()
    rig.executor.release(rig.now)
    rig.run(2)
    with pytest.raises(Temd3Error, match="80 mm apart"):
        rig.executor.set_goal(rig.now, *rig.goal)
    assert rig.mode is Mode.READY


def test_a_goal_at_the_holes_bottom_is_explained():
    rig = started("ur5", changes={"workspace": {"low": [0.25, -0.35, -0.2]}})
    with pytest.raises(Temd3Error, match="middle of its mouth"):
        rig.executor.set_goal(rig.now, np.array([0.5, 0, -0.03]))


@pytest.mark.parametrize(
    "text, cause",
    [
        (PEG + "arm: numb.yaml", "no `wrench` topic"),
        (PEG + "hole: {clearance: 0.5}", "not millimetres"),
        (PEG + "hole: {depth: 0.05}", "too short"),
        (PEG.replace("insert", "place") + "hole: {depth: 0.01}", "is for `insert`"),
        (PEG.replace("0.06", "{low: 0.05, high: 0.06}"), "single numbers"),
        (f"skill: insert\nobject: {{mesh: {PARTS / 'tee.obj'}}}", "`box` or a `cylinder`"),
    ],
)
def test_a_file_that_cannot_work_is_refused(refused, text, cause):
    bench = "table: {centre: [0.5, 0, 0]}\nworkspace: {low: [0.3, -0.3, 0], high: [0.7, 0.3, 0.4]}"
    Path("numb.yaml").write_text(f"extends: ur5\nwrench: none\n{bench}")
    Path("peg.yaml").write_text(text)
    assert cause in refused("train", "--task", "peg.yaml") and not Path("runs").exists()


@pytest.mark.parametrize("peg", ["insert_peg", str(PARTS / "dowel.yaml"), str(PARTS / "tenon.yaml")])
def test_taps_lead_to_the_hole_and_staying_put_does_not(peg):
    task = Task(peg)

    def share_found(part):
        found = []
        for seed in range(40):
            outcome = task.reset(seed)
            while not outcome.ended:
                outcome = task.step(outcome.state[part] / task.skill.stride)
            found.append(outcome.success)
        return np.mean(found)

    assert share_found(LIKELIEST) > 0.9 and share_found(SAID) < 0.2


def test_a_mirrored_state_is_what_mirrored_taps_give():
    task = Task("insert_peg")
    touches, place, pressed = task.core.episodes._touches, np.array([0.001, 0.0004]), np.array([0.01, 0.003])

    def state(place, pressed):
        touches.forget()
        touches.note(place, pressed)
        values = np.zeros(task.spaces.state_size)
        values[2:10] = touches.summary
        return values[MEAN.start :]

    for mirror in knowledge_of(task, Settings()).mirrors():
        mirrored = mirror.state(np.pad(state(place, pressed), (MEAN.start, 0)))[MEAN.start :]
        assert np.allclose(mirrored, state(mirror.action(place), mirror.action(pressed)), atol=1e-4)


def test_the_exported_graph_acts_as_the_policy_does():
    assert main(["export", "insert_peg", "--onnx", "peg.onnx"]) == 0
    task = Task("insert_peg")
    states = np.array([task.reset(seed).state for seed in range(5)], np.float32)
    parts = {name: states[:, columns] for name, columns in task.spaces.columns.items()}
    session = onnxruntime.InferenceSession("peg.onnx")
    assert np.allclose(session.run(None, parts)[0], shipped("insert_peg").act(parts), atol=1e-4)
    assert temd3_ros.Policy.load("insert_peg").info.skill.hole.clearance == 0.0005
