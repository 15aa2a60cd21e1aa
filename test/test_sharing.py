"""The controller stops, slows, lies or is used by others. The arm must never move unasked."""

import numpy as np
import pytest
from rig import Rig, always, rig_for

from temd3_ros import Temd3Error
from temd3_ros.control.arm import Arm
from temd3_ros.control.executor import Executor
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.core.trajectory import Trajectory, Waypoint
from temd3_ros.scene.urdf import Urdf, locate

SLOW = 0.1
OVERRIDE = 1.1 * SLOW * 0.8  # as a share of the joints' own limits
BRAKING = 0.02  # m, at that speed
either_way = pytest.mark.parametrize("reports", [True, False], ids=["controller_state", "joint states alone"])


def jog(rig, joint, turn, seconds):
    """As other software would, unseen by the node."""
    end = rig.sim.arm.command + turn * np.eye(len(rig.arm.home))[joint]
    rig.sim.send(rig.sim.arm, Trajectory(rig.arm.profile.joints, [Waypoint(seconds, end)]))
    return end


def wait_for_stream(rig):
    """Run until the probe of the controller has finished."""
    while rig.executor.helm.stream is None:
        assert rig.run(CYCLE).mode is Mode.RUNNING, rig.reason
    return rig


def travel(rig, seconds):
    place = rig.sim.tool()
    return max(np.linalg.norm(rig.run(CYCLE).sim.tool() - place) for _ in range(round(seconds / CYCLE)))


@either_way
@pytest.mark.parametrize("rate", [0.05, 0.15])
@pytest.mark.parametrize("skill, arm, joint", [("Reach", "ur5", 5), ("Push", "panda", 0), ("PickAndPlace", "panda", 0)])
def test_other_softwares_motion_is_never_opposed(skill, arm, joint, rate, reports):
    rig = rig_for(skill, arm, speed=SLOW, reports=reports).start(0.03 if skill == "Reach" else 0).run(5)
    assert rig.mode is Mode.AT_GOAL
    count, end = len(rig.sent), jog(rig, joint, -4 * rate, 4)
    assert len(rig.run(4.5).sent) == count and rig.mode is Mode.HELD
    np.testing.assert_allclose(rig.sim.arm.command, end)


@either_way
def test_a_command_from_other_software_in_mid_motion_is_left_to_play(reports):
    rig = wait_for_stream(Rig(arm="ur5", speed=SLOW, reports=reports).start()).run(1)
    count, end = len(rig.sent), jog(rig, 0, -0.2, 2)
    rig.controller.hear_other_command(rig.now)
    assert len(rig.run(3).sent) == count and "other software" in rig.reason
    np.testing.assert_allclose(rig.sim.arm.command, end)


def test_a_controller_that_another_policy_node_has_is_not_taken():
    rig = Rig().run(0.4)
    rig.controller.hear_rival(rig.now)
    with pytest.raises(Temd3Error, match="another policy node"):
        rig.set_enabled(True)


@either_way
@pytest.mark.parametrize("restamps", [False, True])
def test_joint_states_that_come_late_cause_no_jump(restamps, reports):
    rig = Rig(arm="ur5", speed=SLOW, reports=reports).run(1)
    rig.set_enabled(True)
    rig.joint_delay, rig.restamps = 1.0, restamps
    rig.run(1.5)
    if restamps:
        rig.set_enabled(True)
    jog(rig, 0, 0.15, 0.7)
    rig.run(0.9).sim.extremes.speed_ratio = 0
    rig.send_goal(rig.sim.tool() + np.array([0, 0, 0.03]))
    assert travel(rig, 3) < 0.01 and rig.sim.extremes.speed_ratio < OVERRIDE
    assert rig.executor.attempt is None and ("late" in rig.reason or "stale" in rig.reason), rig.reason


@either_way
@pytest.mark.parametrize("speed", [SLOW, 1])
@pytest.mark.parametrize("arm", ["ur5", "fetch"])
def test_frozen_joint_states_hold_and_the_arm_is_not_led_back_to_them(arm, speed, reports):
    rig = wait_for_stream(Rig(arm=arm, speed=speed, reports=reports).start((0.1, 0.2, 0.1))).run(0.8)
    frozen, place = rig.sim.positions.tolist(), rig.sim.tool()
    rig.report_joints = lambda names, _: (names, frozen)
    away = [np.linalg.norm(rig.run(CYCLE).sim.tool() - place) for _ in range(100)]
    assert rig.mode is Mode.HELD and rig.at_rest()
    assert np.diff(away).min() > -5e-4 and away[-1] < (0.03 if speed == SLOW else 0.1)


@either_way
@pytest.mark.parametrize("pause", [0.12, 0.2, 0.4, 0.8, 1.3, 3.0])
@pytest.mark.parametrize("kind", ["paused", "inactive"])
def test_the_end_of_a_protective_stop_causes_no_lunge(kind, pause, reports):
    rig = wait_for_stream(Rig(arm="ur5", speed=SLOW, reports=reports).start((0.1, 0.2, 0.1))).run(1)
    controller = rig.sim.arm
    if kind == "paused":
        controller.scaling = 0
    else:
        controller.active = False
    held = rig.run(pause).mode is Mode.HELD
    controller.scaling = 1
    if kind == "inactive":
        controller.activate(rig.sim.positions.copy())
    moved = travel(rig, 2)
    assert rig.sim.extremes.speed_ratio < OVERRIDE
    assert rig.mode is Mode.HELD and rig.at_rest(), rig.reason
    assert moved < (0.003 if held else BRAKING)
    # Only a deactivation that is shorter than every timeout is detected after it has ended.
    assert held or (kind == "inactive" and pause < 0.3)


def test_an_inactive_controller_is_not_enabled():
    rig = Rig()
    rig.sim.arm.active = False
    with pytest.raises(Temd3Error, match="not active"):
        rig.run(0.4).set_enabled(True)


@pytest.mark.parametrize(
    "version, reports, slider",
    [
        ("jazzy", True, 0.5),
        ("jazzy", True, 0.1),
        ("jazzy", False, 0.2),
        ("jazzy", False, 0),
        ("lyrical", True, 0),
        ("lyrical", False, 0.5),
        ("ur_humble", True, 0.2),
        ("ur_humble", False, 0.5),
    ],
)
def test_speed_scaling_that_cannot_be_followed_stops_the_arm_and_is_named(version, reports, slider):
    rig = Rig(arm="ur5", speed=SLOW, reports=reports, controller_version=version)
    wait_for_stream(rig.start((0.15, 0.25, 0.2))).run(2)
    rig.sim.arm.scaling = slider
    assert travel(rig, 1) < BRAKING and rig.at_rest() and f"scales its speed to {slider:.0%}" in rig.reason
    with pytest.raises(Temd3Error, match="`speed` parameter"):
        rig.set_enabled(True)
    rig.sim.arm.scaling = 1
    assert travel(rig, 2) < 0.001 and rig.sim.extremes.speed_ratio < OVERRIDE


@either_way
@pytest.mark.parametrize("arm, sag", [("ur5", 0.02), ("panda", 0.01), ("panda", 0.02)])
def test_sag_neither_stops_the_arm_nor_ratchets_it_down(arm, sag, reports):
    rig = Rig(arm=arm, sag=sag, reports=reports).run(1)
    middle = rig.sim.tool()
    for index in range(8):
        rig.set_enabled(True)
        rig.run(0.6).executor.set_goal(rig.now, middle + np.array([0, 0.06 * (-1) ** index, 0]))
        assert rig.run(2.5).mode is Mode.AT_GOAL and abs(rig.sim.tool()[2] - middle[2]) < 0.005
    rig.set_enabled(True)
    rig.executor.home(rig.now)
    assert rig.run(4).reason == "at home"


def test_a_collision_between_two_clear_poses_is_found():
    rig = Rig(always(0, 0, 0, 0), arm="ur5", changes={"tool_offset": 0.1})
    collisions, home = rig.executor.envelope._collisions, rig.arm.home
    turned = home + np.array([0, 0, 0, 2 * np.pi, 0, 0])
    assert collisions.along(home[None]) is None and collisions.along(turned[None]) is None
    assert "wrist" in collisions.along(np.array([home, turned]))


@pytest.mark.parametrize("allowed", [False, True])
def test_without_collision_meshes_an_arm_enables_only_if_its_profile_says_so(allowed):
    rig = Rig(arm="ur5")
    profile = rig.arm.profile.model_copy(update={"allow_unchecked_collisions": allowed})
    arm = Arm(profile, Urdf(locate(profile.urdf).read_text().replace("example-robot-data", "absent"), "a topic"))
    assert "is not on this machine" in Envelope(arm).unchecked
    rig.executor = Executor(arm, rig.skill, rig.decider, 1.0)
    rig.run(0.4)
    if allowed:
        assert rig.start().run(4).mode is Mode.AT_GOAL
    else:
        with pytest.raises(Temd3Error, match="allow_unchecked_collisions"):
            rig.set_enabled(True)
