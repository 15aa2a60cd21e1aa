"""Each guard, tripped on the simulated arm."""

import numpy as np
import pytest
from rig import Rig, always, straight_to_goal

from temd3_ros import Temd3Error
from temd3_ros.core.deploy_settings import REAL_SPEED
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.tasks.fetch import layout as at


def stopping_distance(rig):
    """At its present speed: what is already sent is played, and then each joint brakes at its limit."""
    limits, before = rig.arm.profile.limits, rig.sim.tool()
    speed = np.linalg.norm(rig.run(CYCLE).sim.tool() - before) / CYCLE
    return speed * (limits.command_latency + 2 * CYCLE + np.abs(rig.sim.velocities).max() / limits.acceleration / 1.8)


def assert_held(rig, cause):
    assert rig.mode is Mode.HELD and cause in rig.reason, rig.reason
    rig.run(1.5)
    assert rig.at_rest() and rig.mode is Mode.HELD and rig.executor.attempt is None
    assert rig.sim.extremes.rejected_messages == 0


def test_nothing_moves_before_enable_and_a_goal():
    rig = Rig().run(1)
    for request in (lambda: rig.executor.set_goal(rig.now, rig.sim.tool() + 0.1), lambda: rig.executor.home(rig.now)):
        with pytest.raises(Temd3Error, match="only after enable"):
            request()
    rig.executor.enable(rig.now)
    assert rig.run(1).sent == []


@pytest.mark.parametrize("enabled", [True, False])
def test_enable_and_disable_both_clear_the_goal_and_stop_the_arm(enabled):
    rig = Rig().start((0.15, 0.2, 0.2)).run(0.6)
    assert not rig.at_rest()
    allowed, place = stopping_distance(rig), rig.sim.tool()
    rig.set_enabled(enabled)
    rig.run(1)
    count = len(rig.sent)
    rig.set_enabled(True)
    assert len(rig.run(1).sent) == count and rig.at_rest() and np.linalg.norm(rig.sim.tool() - place) < allowed < 0.07


@pytest.mark.parametrize("speed, furthest", [(REAL_SPEED, 0.015), (1.0, 0.07)])
def test_the_arm_stops_by_itself_if_the_node_dies(speed, furthest):
    rig = Rig(speed=speed).start((0.15, 0.2, 0.2)).run(0.6)
    allowed, place = stopping_distance(rig), rig.sim.tool()
    rig.sim.advance(1)
    assert rig.at_rest() and 0.002 < np.linalg.norm(rig.sim.tool() - place) < allowed < furthest


@pytest.mark.parametrize("goal, cause", [([2.0, 0, 0.5], "outside the workspace"), ([np.nan, 0, 0.5], "not finite")])
def test_a_bad_goal_is_refused(goal, cause):
    rig = Rig().run(0.4)
    rig.set_enabled(True)
    with pytest.raises(Temd3Error, match=cause):
        rig.executor.set_goal(rig.now, np.array(goal))
    assert rig.run(1).sent == []


@pytest.mark.parametrize(
    "report, cause",
    [
        (lambda names, positions: ([], []), "stale"),
        (lambda names, positions: (names[1:], positions[1:]), "torso_lift_joint is stale"),
        (lambda names, positions: (names, [np.nan] * len(names)), "not a finite"),
        (
            lambda names, positions: (
                names,
                [position + 0.5 * ("elbow" in name) for name, position in zip(names, positions, strict=True)],
            ),
            "tracking error",
        ),
    ],
)
def test_bad_joint_states_hold_until_enabled_again(report, cause):
    rig = Rig().start((0.15, 0.2, 0.2)).run(0.5)
    healthy, rig.report_joints = rig.report_joints, report
    rig.run(0.3)
    rig.report_joints = healthy
    assert_held(rig, cause)
    assert np.linalg.norm(rig.sim.tool() - rig.goal) > 0.1
    assert rig.start().run(4).mode is Mode.AT_GOAL


def test_a_push_goal_lies_on_the_table():
    rig = Rig(skill="Push").start((0.1, 0, -0.025))  # as a click on the table in rviz gives it
    assert rig.executor.attempt.goal.position[2] == pytest.approx(0.425)
    with pytest.raises(Temd3Error, match="cannot lift"):
        rig.executor.set_goal(rig.now, np.array([0.5, 0, 0.6]))


def test_a_driver_that_repeats_one_stamp_is_stale():
    joints = Rig().executor.helm.joints
    for now in (0.0, 0.2, 0.4):
        joints.hear(["elbow"], [1.0], now, stamp=5)
    with pytest.raises(Temd3Error, match="stale"):
        joints.positions(["elbow"], 0.4)


def test_a_stale_object_pose_holds():
    rig = Rig(always(1, 0, 0, -1), skill="Push").start((0.1, -0.2, 0)).run(0.3)
    rig.sees_object = False
    assert_held(rig.run(0.6), "object's pose is stale")


def test_an_object_that_leaves_the_workspace_holds():
    rig = Rig(always(1, 0, 0, -1), skill="Push").start((0.1, -0.2, 0)).run(0.3)
    rig.sim.data.joint("temd3_part").qpos[1] = 0.6
    assert_held(rig.run(0.2), "outside the workspace")


def test_a_blocked_arm_holds_and_stops_pushing():
    rig = Rig(always(0, 0, -1, 0), changes={"wrench": None}).raise_table(0.06)
    assert_held(rig.start().run(4), "blocked")
    pressed, rig.sim.extremes.table_force = rig.sim.extremes.table_force, 0.0
    assert rig.run(0.2).sim.extremes.table_force < pressed / 3


def test_an_arm_stopped_dead_at_speed_is_released_within_two_seconds():
    rig = Rig().start((0.15, 0.2, 0.2)).run(0.4)
    jammed, advance = rig.sim.data.qpos.copy(), rig.sim.advance

    def stay_jammed(seconds):
        advance(seconds)
        rig.sim.data.qpos[:], rig.sim.data.qvel[:] = jammed, 0

    def lead():
        measured = rig.executor.helm.joints.positions(rig.arm.profile.joints, rig.now)
        return np.abs(rig.sent[-1].points[-1].positions - measured).max()

    rig.sim.advance = stay_jammed
    while rig.mode is not Mode.HELD and rig.now < 5:
        widest = lead()
        rig.cycle()
    assert widest > 0.07
    rig.run(2)
    assert lead() < 0.005


@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize("seconds_to_grow", [0.001, 1.5, 20])
def test_a_misread_joint_is_not_chased(seconds_to_grow, reports):
    rig = Rig(reports=reports).start().run(4)
    began, before = rig.now, rig.sim.positions.copy()

    def misread(names, positions):
        error = 0.25 * min((rig.now - began) / seconds_to_grow, 1)
        return names, [
            position + error * ("wrist_roll" in name) for name, position in zip(names, positions, strict=True)
        ]

    rig.report_joints = misread
    assert_held(rig.run(4), "joint states drift")
    assert np.abs(rig.sim.positions - before).max() < 1e-4


@pytest.mark.parametrize("reports, cause", [(True, "controller is not playing"), (False, "controller may be inactive")])
def test_a_controller_that_does_not_follow_or_listen_is_named(reports, cause):
    rig = Rig(reports=reports).start()
    rig.delivers = False
    assert_held(rig.run(2), cause)
    rig.delivers = True
    rig.start().run(0.3).controller.unheard = "/arm/joint_trajectory"
    assert_held(rig.run(0.1), "no controller is listening on /arm/joint_trajectory")
    with pytest.raises(Temd3Error, match="no controller is listening"):
        rig.set_enabled(True)


def test_a_gripper_that_does_not_follow_holds():
    rig = Rig(always(0, 0, 0, 1), skill="PickAndPlace").start()
    rig.grip = lambda grip: None
    assert_held(rig.run(5), "fingers did not move")


@pytest.mark.parametrize("jump", [-5.0, 5.0])
def test_a_clock_jump_holds(jump):
    rig = Rig().start((0.15, 0.2, 0.2)).run(0.5)
    rig.clock_offset = jump
    assert_held(rig.run(0.1), "clock jumped")


def test_a_non_finite_action_holds():
    rig = Rig(always(np.nan, 0, 0, 0)).start().run(0.2)
    assert_held(rig, "not finite")
    assert np.abs(rig.sim.arm.command - rig.arm.home).max() < 1e-6


def test_an_arm_that_something_else_is_moving_is_not_taken_over():
    rig = Rig().run(0.4)
    rig.set_enabled(True)
    rig.sim.arm.hold(rig.arm.home + 0.03)
    with pytest.raises(Temd3Error, match="not at rest"):
        rig.run(0.1).executor.set_goal(rig.now, rig.sim.tool() + 0.1)


@pytest.mark.parametrize("action", [(1, 0, 0), (0, -1, 0), (-1, 1, 1), (0, 0, -1)])
def test_the_tool_stays_in_the_workspace_and_off_the_table(action):
    low, high = [0.45, -0.1, 0.38], [0.62, 0.1, 0.6]
    rig = Rig(always(*action, 0), changes={"workspace": {"low": low, "high": high}}).start((-0.08, 0.08, -0.05))
    rig.decider.holds_at_goal = False
    path = np.array([rig.run(0.04).sim.tool() for _ in range(100)])
    clearances = np.hstack([path - [*low[:2], 0.4 + 0.0185], high - path])
    assert 0 < clearances.min() < 0.005 and rig.sim.extremes.table_force == 0


def test_a_joint_stops_short_of_its_limit():
    rig = Rig(always(-1, 0, 0, 0), arm="panda", changes={"limits": {"joint_margin": 0.45}}).start().run(6)
    elbow = rig.sim.data.joint("panda_joint4").qpos[0]
    assert -3.0718 + 0.449 < elbow < -3.0718 + 0.46


def test_the_arm_slows_and_stops_before_a_singularity():
    far = {"workspace": {"high": [1.2, 0.35, 0.55]}}
    rig = Rig(always(1, 0, 0, 0), arm="ur5", changes=far).start((0, 0.2, 0))
    rig.run(10)
    joints = rig.sim.positions.copy()
    assert "a singularity" in rig.reason and 25 < rig.arm.condition(joints) <= 30.01
    assert rig.executor.envelope.speed_share(joints) < 0.5 and rig.executor.envelope.speed_share(rig.arm.home) == 1


def test_the_arm_stops_before_it_collides_with_itself():
    near = {"workspace": {"low": [-0.3, -0.35, -0.02]}, "limits": {"singularity_stop": 1000, "joint_margin": 0}}
    rig = Rig(
        lambda state: np.append((np.array([0.8, 0.86, 0.45]) - state[at.GRIPPER]) / at.STRIDE, 0),
        arm="ur5",
        changes=near,
    )
    rig.start().run(10)
    assert "a collision between" in rig.reason


def test_the_fingers_do_not_come_down_on_the_block():
    def onto_the_block(state):
        return np.append(
            state[at.OBJECT_OFFSET][:2] / at.STRIDE, [-float(np.linalg.norm(state[at.OBJECT_OFFSET][:2]) < 0.01), -1]
        )

    rig = Rig(onto_the_block, skill="Push").start((0.1, -0.2, 0)).run(6)
    assert 0.4685 < rig.sim.tool()[2] < 0.475 and rig.sim.extremes.table_force < 5


def test_the_speed_override_scales_the_motion_and_is_live():
    rig = Rig(speed=0.05).start((0.15, 0.2, 0.2)).run(2)
    assert 0.03 < rig.sim.extremes.speed_ratio <= 0.05
    rig.executor.speed = 1.0
    assert rig.run(1).sim.extremes.speed_ratio > 0.2


def test_home_is_slow_and_a_goal_is_refused_until_then():
    rig = Rig(arm="panda")
    rig.sim.reset(joints=rig.arm.home + np.array([0.8, -0.6, 0, 0.5, 0.4, -0.5, 1]))
    rig.run(0.4).set_enabled(True)
    with pytest.raises(Temd3Error, match="call home first"):
        rig.executor.set_goal(rig.now, np.array([0.5, 0, 0.2]))
    rig.executor.home(rig.now)
    assert rig.run(8).reason == "at home" and rig.sim.extremes.speed_ratio <= 0.25
    np.testing.assert_allclose(rig.sim.positions[:7], rig.arm.home, atol=1e-3)


def test_on_the_way_home_the_command_waits_for_a_stuck_joint():
    rig = Rig(arm="ur5")
    start = rig.arm.home + np.array([0, 0, 0, 0, 0, 2.0])  # turning this joint does not move the tool point
    rig.sim.reset(joints=start)
    rig.run(0.4).set_enabled(True)
    rig.executor.home(rig.now)
    rig.sim.model.dof_armature[5] = 1e9
    assert_held(rig.run(2), "blocked")
    assert max(np.abs(trajectory.points[-1].positions - start).max() for trajectory in rig.sent) < 0.1


def test_home_checks_its_whole_path_first():
    # Both ends are the same pose, but unwinding the wrist between them swings the tool up into the forearm.
    rig = Rig(arm="ur5", changes={"tool_offset": 0.1})
    rig.sim.reset(joints=rig.arm.home + np.array([0, 0, 0, 2 * np.pi, 0, 0]))
    rig.run(0.4).set_enabled(True)
    with pytest.raises(Temd3Error, match="way home is not safe"):
        rig.executor.home(rig.now)
    assert rig.run(0.5).sent == []


def test_it_holds_at_the_goal_and_gives_up_on_one_that_it_cannot_meet():
    rig = Rig(straight_to_goal).start().run(4)
    count = len(rig.sent)
    assert rig.mode is Mode.AT_GOAL and len(rig.run(1).sent) == count
    rig = Rig(always(0, 0, 0, 0)).start().run(5)
    assert rig.mode is Mode.GAVE_UP and "after 50 decisions" in rig.reason
