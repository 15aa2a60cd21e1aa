"""`place` and `push` on the simulated arms, with the ordinary camera."""

from pathlib import Path

import numpy as np
import pytest
from rig import PARTS, Rig, always, rig_for

from benchmarks.scripts import placing
from temd3_ros import Temd3Error
from temd3_ros.core.mode import Mode
from temd3_ros.scene.world import Pose, wrapped

BIN = str(PARTS / "bin.yaml")
FREE, IN_BIN, ON_BOX = (0.5, -0.22, 0.62, -0.08), (0.46, 0.185, 0.54, 0.265), (0.31, -0.32, 0.35, -0.28)
ORDINARY = {"camera": "ordinary", "latency": 0.04}


def assert_harmless(rig):
    worst = rig.sim.extremes
    assert worst.drops == worst.obstacle_touches == worst.past_position_limit == 0 and worst.table_force < 60


def started(rig, position, yaw):
    rig.run(0.6).set_enabled(True)
    rig.executor.set_goal(rig.now, np.array(position), yaw)
    return rig


@pytest.mark.parametrize(
    "model, arm", [("place_box", "fetch"), ("place_box", "panda"), ("push_box", "panda"), ("push_box", "ur5")]
)
def test_the_shipped_skills_work_and_the_hand_ends_clear_of_the_part(model, arm):
    rig = rig_for(model, arm, **ORDINARY)
    assert all(rig.play(range(4)).successes)
    assert rig.sim.tool()[2] - rig.arm.profile.tip_length > rig.sim.achieved()[2] + rig.skill.part.height / 2
    assert_harmless(rig)


@pytest.mark.parametrize("model, size", [("place_box", 5), ("push_box", 2)])
def test_the_planned_moves_alone_achieve_nothing(model, size):
    rig = rig_for(model, "panda")
    rig.decider.decide, rig.decider.max_decisions = always(*np.zeros(size)), 12
    assert not any(rig.play(range(2)).successes)
    assert [failure["seed"] for failure in rig.trial.failures] == [0, 1] and "not met" in rig.trial.failures[0]["cause"]


@pytest.mark.parametrize("areas", [(FREE, IN_BIN), (FREE, ON_BOX), (IN_BIN, ON_BOX), (ON_BOX, FREE)])
def test_a_part_goes_over_a_wall_into_a_bin_and_onto_a_box(areas):
    rig = rig_for("place_box", BIN, areas=areas, **ORDINARY)
    assert all(rig.play(range(2)).successes)
    assert rig.sim.achieved()[2] == pytest.approx(0.08 if areas[1] is ON_BOX else 0.02, abs=0.001)
    assert_harmless(rig)


@pytest.mark.parametrize(
    "position, yaw, cause",
    [
        ([0.33, -0.3, 0.03], 0.0, "inside obstacle 5"),
        ([0.5, 0.095, 0.0], 0.0, "would touch obstacle 1"),
        ([0.5, 0.07, 0.1], 0.0, "would fall"),
        ([0.5, -0.1, 0.0], np.nan, "not finite"),
    ],
)
def test_a_goal_that_cannot_be_is_refused_before_anything_moves(position, yaw, cause):
    rig = rig_for("place_box", BIN)
    with pytest.raises(Temd3Error, match=cause):
        started(rig, position, yaw)
    assert rig.run(1).sent == []


def test_a_goal_where_the_hand_does_not_fit_is_given_up_before_the_part_is_touched():
    rig = rig_for("place_box", BIN)
    rig.sim.reset(Pose.upright(np.array([0.55, -0.15, 0.02])))
    assert started(rig, [0.5, 0.115, 0.0], 0.0).until_done().mode is Mode.GAVE_UP
    assert "obstacle 1" in rig.reason and not rig.has_commanded_motion()


@pytest.mark.parametrize("holding", [False, True])
def test_no_policy_brings_the_hand_or_what_it_holds_against_an_obstacle(holding):
    rig = rig_for("place_box", BIN)
    rig.sim.reset(Pose.upright(np.array([0.5, -0.12, 0.02]), np.pi / 2))
    if holding:
        assert started(rig, [0.5, -0.12, 0.05], np.pi / 2).until_done().mode is Mode.AT_GOAL and rig.sim.holds_part()

    def towards_the_wall(state):
        return np.array([np.sin(state[3]), np.cos(state[3]), -0.2, 0, -1 if holding else 1])

    rig.decider.decide, rig.decider.holds_at_goal = towards_the_wall, False
    started(rig, [0.5, -0.2, 0.3], None).executor.attempt._flown_holding = holding or None  # or it is put back first
    assert rig.until_done().mode is Mode.GAVE_UP
    assert "obstacle 1" in rig.reason and ("the part" in rig.reason) == holding
    assert_harmless(rig)


def test_a_goal_in_the_air_is_held_and_the_next_sets_the_part_down():
    rig = started(rig_for("place_box", "panda", **ORDINARY), [0.5, -0.1, 0.2], 1.0).until_done().run(1)
    assert rig.mode is Mode.AT_GOAL and np.linalg.norm(rig.sim.achieved() - [0.5, -0.1, 0.2]) < 0.01
    rig.executor.set_goal(rig.now, np.array([0.45, 0.1, 0.0]))
    assert rig.until_done().mode is Mode.AT_GOAL and not rig.sim.holds_part()
    assert np.linalg.norm(rig.sim.achieved() - [0.45, 0.1, 0.02]) < 0.01
    assert_harmless(rig)


def test_a_part_that_is_taken_away_after_it_was_placed_is_not_followed():
    rig = started(rig_for("place_box", "panda", **ORDINARY), [0.5, -0.1, 0.0], 1.0).until_done()
    count = len(rig.sent)
    rig.sim.part.put(rig.sim.data, Pose.upright(np.array([0.6, 0.1, 0.02])))
    assert len(rig.run(3).sent) == count and rig.mode is Mode.AT_GOAL


def test_a_missed_grasp_is_tried_again():
    rig = started(rig_for("place_box", "panda", **ORDINARY), [0.5, -0.1, 0.0], 1.0)
    while len(rig.grips) < 2:  # until the fingers close
        rig.cycle()
    rig.sim.part.put(rig.sim.data, Pose.upright(np.array([0.58, 0.02, 0.02]), 1.0))
    assert rig.until_done().mode is Mode.AT_GOAL and np.linalg.norm(rig.sim.achieved() - [0.5, -0.1, 0.02]) < 0.01


def test_a_turn_that_the_wrist_cannot_make_at_once_takes_two_grasps():
    rig = Rig(None, "panda", str(PARTS / "bracket.yaml"), **ORDINARY)
    rig.decider.decide = placing(rig.skill)
    rig.arm.lower[-1] = -1.3
    rig.sim.reset(Pose.upright(np.array([0.5, 0.05, 0.015])))
    goal = Pose.upright(np.array([0.5, -0.05, 0.015]), 2.8) * rig.skill.part.origin.inverse()
    started(rig, goal.position, goal.yaw).until_done()
    assert rig.mode is Mode.AT_GOAL and abs(wrapped(rig.sim.part_pose().yaw - 2.8)) < 0.17 and len(rig.grips) >= 5
    wrist = [point.positions[-1] for trajectory in rig.sent for point in trajectory.points]
    assert min(wrist) > -1.3 and max(wrist) < rig.arm.upper[-1]


def test_a_toppled_part_holds():
    rig = rig_for("push_box", "panda")
    rig.sim.reset(Pose(np.array([0.5, 0.1, 0.045]), np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]])))
    with pytest.raises(Temd3Error, match="not upright"):
        started(rig, [0.5, -0.1, 0.0], 0.0)


def test_fetchs_skills_refuse_an_angle():
    with pytest.raises(Temd3Error, match="cannot meet an angle"):
        started(rig_for("PickAndPlace"), [0.5, 0, 0.5], 0.3)


def test_an_obstacle_in_millimetres_is_refused(refused):
    Path("arm.yaml").write_text(Path(BIN).read_text().replace("[0.12, 0.12, 0.06]", "[120, 120, 60]"))
    assert "not millimetres" in refused("deploy", "place_box", "--sim", "--arm", "arm.yaml")


def test_no_policy_pushes_the_part_off_the_table():
    rig = rig_for("push_box", "panda", changes={"table": {"size": (0.5, 0.44)}})
    rig.decider.decide = always(1, 0)
    assert started(rig, [0.47, 0.18, 0.0], 1.5).until_done().mode is Mode.GAVE_UP
    assert 0.16 < rig.sim.achieved()[1] < 0.22 and rig.sim.extremes.drops == 0
