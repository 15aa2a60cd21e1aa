"""A new node assumes nothing about what the tool holds or sits in."""

import numpy as np
import pytest
from rig import rig_for, straight_to_goal

from temd3_ros.core.deploy_settings import REAL_SPEED
from temd3_ros.core.mode import CYCLE
from temd3_ros.core.requests import Code
from temd3_ros.scene.world import Pose
from temd3_ros.sim.fixture import put_block
from temd3_ros.tasks.deployable import skill_for

RAIL = {"obstacles": [{"box": [0.01, 0.2, 0.04], "centre": [0.63, 0, 0.02]}], "wrench": None}
PLACE_GOAL = {"position": [0.5, 0.15, 0.02], "degrees": 0}


def start_place(position=(0.5, -0.15, 0.02), **options):
    rig = rig_for("place_box", "panda", latency=0.04, **options)
    rig.sim.reset(Pose.upright(np.array(position)))
    assert rig.run(0.6).call(command="enable").success
    return rig


def seat_peg(arm="panda", **options):
    """Put the arm where a finished insertion leaves it, without the node's knowledge."""
    rig = rig_for("insert_peg", arm, latency=0.04, **options)
    rig.hole = Pose.upright(np.array([0.55, 0.08, 0.04]))
    rig.sim.reset(rig.hole, solve_ik(rig, rig.skill.seated(rig.hole.position)))
    return rig.run(0.6)


def solve_ik(rig, position):
    joints = rig.arm.home
    for _ in range(5):
        joints = rig.arm.solve(np.array(position), joints)
    return joints


def restart(rig, **options):
    assert rig.restart_node(**options).call(command="enable").success
    return rig


def get_reach_skill(rig):
    rig.decider.decide = straight_to_goal
    return skill_for("FetchReach-v4", rig.arm.profile, 0.01)


@pytest.mark.parametrize("arm", ["panda", "ur5"])
@pytest.mark.parametrize("loads_insert", [True, False])
def test_home_lifts_a_seated_peg_straight_out(arm, loads_insert):
    rig = seat_peg(arm)
    restart(rig, skill=None if loads_insert else get_reach_skill(rig), speed=REAL_SPEED)
    assert rig.call(command="home").success and rig.sim.extremes.peg_force < 10


@pytest.mark.parametrize("reports", [True, False])
def test_a_goal_lifts_a_seated_peg_straight_out_even_after_an_interruption(reports):
    rig = restart(seat_peg(reports=reports))
    goal = {"position": [0.55, -0.05, 0.04], "degrees": 0}
    start_height = rig.sim.tool()[2]
    rig.call(lambda: rig.sim.tool()[2] > start_height + 0.01, **goal)
    rig.call(command="enable")
    rig.call(lambda: rig.sim.tool()[1] < 0.07, **goal)
    assert rig.result is None and rig.sim.tool()[2] > start_height + rig.skill.hole.depth
    assert rig.sim.extremes.peg_force < 10


def test_a_peg_that_was_jogged_into_a_hole_is_lifted_straight_out():
    rig = seat_peg()
    seated_joints = rig.sim.positions[:7].copy()
    assert restart(rig).call(command="home").success
    rig.sim.reset(rig.hole, seated_joints)
    assert rig.run(1).call(command="enable").success and rig.call(command="home").success
    assert rig.sim.extremes.peg_force < 10


@pytest.mark.parametrize("cycle_count", [0, 1, 2, 4])
def test_fingers_that_this_node_stopped_while_they_opened_are_known_to_be_empty(cycle_count):
    rig = start_place()
    rig.call(lambda: rig.grips, **PLACE_GOAL)
    rig.run(cycle_count * CYCLE).call(command="enable")
    assert rig.run(1).call(lambda: rig.executor.hand.held, **PLACE_GOAL) is None


def test_an_obstructed_retraction_is_refused_before_anything_moves():
    rig = restart(seat_peg(changes={"obstacles": [{"box": [0.04, 0.04, 0.01], "centre": [0.55, 0.16, 0.2]}]}))
    result = rig.call(command="home")
    assert result.code is Code.BLOCKED and "retraction" in result.reason and rig.sent == []


@pytest.mark.parametrize("is_released", [False, True])
def test_the_peg_is_in_the_collision_model_until_it_is_released(is_released):
    rig = rig_for(
        "insert_peg", "panda", changes={"obstacles": [{"box": [0.01, 0.02, 0.1], "centre": [0.51, 0.1, 0.05]}]}
    )
    rig.sim.reset(joints=solve_ik(rig, rig.arm.tool(rig.arm.home) + np.array([0, 0.2, -0.05])))
    put_block(rig.sim.model, Pose.upright(np.array([0.3, -0.3, 0.04])))
    rig.run(0.6).call(command="enable")
    if is_released:
        assert rig.call(command="release").success
    result = rig.call(command="home")
    assert result.success == is_released and (is_released or "the part and obstacle 1" in result.reason)
    assert rig.sim.extremes.obstacle_touches == 0


def test_reach_keeps_a_held_peg_off_the_table():
    rig = rig_for("insert_peg", "panda")
    put_block(rig.sim.model, Pose.upright(np.array([0.3, -0.3, 0.04])))
    result = restart(rig, skill=get_reach_skill(rig)).call(position=[0.5, 0, 0.02])
    assert result.code is Code.BLOCKED and "may hold" in result.reason and rig.sim.extremes.table_force == 0


@pytest.mark.parametrize("loads_place", [True, False])
def test_home_does_not_drag_a_grasped_part_through_an_obstacle(loads_place):
    rig = start_place((0.5, 0, 0.02), camera="ordinary", changes=RAIL)
    rig.call(lambda: rig.sim.achieved()[0] > 0.69 and rig.sim.tool()[2] < 0.05, position=[0.7, 0, 0.02], degrees=0)
    assert rig.sim.holds_part()
    restart(rig, skill=None if loads_place else get_reach_skill(rig))
    assert rig.call(command="home").code is Code.BLOCKED and rig.sim.extremes.obstacle_touches == 0


@pytest.mark.parametrize("camera", ["ideal", "ordinary"])
@pytest.mark.parametrize("is_lifted", [False, True])
def test_a_goal_finishes_the_move_of_a_grasped_part_that_is_in_view_and_is_otherwise_refused(camera, is_lifted):
    rig = start_place(camera=camera)
    rig.call(lambda: rig.executor.hand.held and (not is_lifted or rig.sim.achieved()[1] > -0.08), **PLACE_GOAL)
    result = restart(rig).call(**PLACE_GOAL)
    if camera == "ideal":
        assert result.success and np.linalg.norm(rig.sim.achieved() - PLACE_GOAL["position"]) < 0.01
    else:
        assert result.code is Code.GUARD_GRIPPER and rig.sim.holds_part()
    assert rig.sim.extremes.drops == 0 and rig.sim.extremes.table_force < 30


@pytest.mark.parametrize("is_restarted", [True, False])
def test_home_lifts_open_fingers_clear_of_the_part_between_them(is_restarted):
    rig = start_place()
    rig.call(lambda: rig.sim.tool()[2] < 0.03, **PLACE_GOAL)
    rig.call(command="enable")
    assert (restart(rig) if is_restarted else rig).call(command="release").success
    before = rig.sim.achieved()
    assert rig.call(command="home").success and np.linalg.norm(rig.sim.achieved() - before) < 0.001
