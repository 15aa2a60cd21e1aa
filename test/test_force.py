"""The force guard, tripped on the simulated arm, and the sensor that it reads."""

import math

import mujoco
import numpy as np
import pytest
from rig import Rig, always, rig_for
from test_guards import assert_held

from temd3_ros import Temd3Error
from temd3_ros.core.deploy_settings import REAL_SPEED
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Code
from temd3_ros.scene.profile import load_profile

RAW = {"wrench": {"tool_mass": 3.0, "tool_centre": [0.03, 0, -0.05]}}


def push(rig, force):
    rig.sim.data.body(rig.arm.profile.tool_frame).xfrc_applied[:3] = force


def into_table(arm, speed, too_high, **changes):
    rig = Rig(always(0, 0, -1, 0), arm, speed=speed, changes=changes, latency=0.04).raise_table(too_high).run(0.4)
    rig.set_enabled(True)
    rig.send_goal(np.add(rig.arm.profile.table.centre, [0.04, 0.1, 0]))
    return rig.until_done()


def force_on_table(rig):
    rig.sim.extremes.table_force = 0.0
    return rig.run(0.2).sim.extremes.table_force


@pytest.mark.parametrize("arm", ["fetch", "panda", "ur5"])
def test_driving_into_the_table_at_a_real_arms_speed_stays_under_40_newtons(arm):
    rig = into_table(arm, REAL_SPEED, 0.045)
    assert rig.executor.outcome is Code.GUARD_FORCE
    assert_held(rig, "come down on something")
    assert 8 < rig.sim.extremes.table_force < 40 and force_on_table(rig) < 10


@pytest.mark.parametrize("speed", [REAL_SPEED, 1.0])
def test_a_blow_that_comes_too_fast_to_prevent_is_backed_away_from(speed):
    rig = into_table("panda", speed, 0.08)
    assert_held(rig, "over the limit of 30 N")
    assert force_on_table(rig) < 10 and rig.sim.extremes.command_acceleration < 2.6


@pytest.mark.parametrize("force, holds", [((0, 20, 0), False), ((0, 40, 0), True), ((-25, 0, -25), True)])
def test_a_push_from_any_side_holds_the_arm_if_it_is_over_the_limit(force, holds):
    rig = Rig(arm="ur5", speed=REAL_SPEED).start().run(0.5)
    push(rig, force)
    assert (rig.run(0.2).executor.outcome is Code.GUARD_FORCE) == holds


def test_the_way_home_is_guarded_too_and_an_idle_arm_is_anyones():
    rig = Rig(arm="ur5").start().until_done()
    rig.set_enabled(True)
    push(rig, (0, 40, 0))
    assert rig.run(0.5).mode is Mode.READY
    push(rig, (0, 0, 0))
    rig.run(1).executor.home(rig.now)
    push(rig.run(0.3), (0, 40, 0))
    assert rig.run(0.2).executor.outcome is Code.GUARD_FORCE


def test_a_load_that_is_there_when_a_goal_comes_is_not_zeroed_away():
    rig = Rig(arm="ur5").run(0.4)
    rig.set_enabled(True)
    push(rig, (0, 35, 0))
    rig.run(1).send_goal(rig.sim.tool() + 0.1)
    assert rig.run(0.2).executor.outcome is Code.GUARD_FORCE and not rig.sent[3:]


@pytest.mark.parametrize(
    "values, frame, cause",
    [
        (None, "tool0", "wrench is stale"),
        ([math.nan] * 6, "tool0", "not finite"),
        ([0.0] * 6, "tool0_controller", "name one as `wrench.frame`"),
        ([1.0] * 6, "forearm_link", "neither the tool nor the base"),
        ([0.0] * 6, "tool0", "the sensor is off"),
        ([1.0] * 6, "tool0", "is frozen"),
    ],
)
def test_a_wrench_that_cannot_be_believed_holds_and_refuses_enable(values, frame, cause):
    rig = Rig(arm="ur5", speed=REAL_SPEED).start().run(0.5)
    rig.senses_force = False
    for _ in range(10):  # the stale one comes on, under one stamp
        rig.executor.helm.force.hear(values or [0.0] * 6, frame, rig.now, rig.now if values else 1.0)
        rig.cycle()
    assert_held(rig, cause)
    with pytest.raises(Temd3Error, match="stale"):
        rig.set_enabled(True)


def test_a_sensor_that_is_off_refuses_enable():
    rig = Rig(arm="ur5")
    on_wrench = rig.executor.helm.force.hear
    rig.executor.helm.force.hear = lambda values, *others: on_wrench(0 * values, *others)
    with pytest.raises(Temd3Error, match="exactly zero"):
        rig.run(0.4).set_enabled(True)


@pytest.mark.parametrize("changes", [{}, RAW, {"wrench": {"frame": "wrist_3_link", "sign": -1}}])
def test_the_wrench_is_that_on_the_tool_point_whatever_the_bias_the_weight_the_frame_and_the_sign(changes):
    rig = Rig(arm="ur5", changes=changes).run(0.4)
    rig.set_enabled(True)
    rig.sim.reset(joints=rig.arm.home + np.array([0.3, 0, 0, 0.5, 0.9, 1.0]))
    push(rig, force := np.array([3.0, -6, 9]))
    rig.run(0.5)
    tool = rig.sim.data.body("tool0")
    wrench = rig.executor.helm.force.measure(rig.now, rig.executor.helm.readings.latest)[1]
    assert np.allclose(wrench[:3], force, atol=0.7)
    assert np.allclose(wrench[3:], np.cross(tool.xipos - tool.xpos, force), atol=0.06)


def test_the_simulated_sensor_has_weight_bias_noise_and_drift():
    plain, raw = (Rig(arm="ur5", changes=changes).sim for changes in ({}, RAW))
    first, heavy = (np.array([sim.advance(0.04) or sim.sensor.take()[0][1] for _ in range(50)]) for sim in (plain, raw))
    assert np.allclose(np.linalg.norm((heavy - first)[:, :3], axis=1), 3 * 9.81)
    assert np.abs(first.mean(axis=0)[:3]).max() > 1 and 0.2 < first.std(axis=0)[:3].min() < 0.5
    for _ in range(40_000):
        plain.data.time += 0.008
        plain.sensor.update()
    mujoco.mj_forward(plain.model, plain.data)
    later = np.mean([plain.advance(0.04) or plain.sensor.take()[0][1] for _ in range(50)], axis=0)
    assert np.abs(later - first.mean(axis=0))[:3].max() > 0.4


@pytest.mark.parametrize("skill", ["PickAndPlace", "Push", "place_box"])
def test_the_shipped_skills_trip_nothing_even_on_a_table_that_is_a_little_high(skill):
    rig = rig_for(skill, "panda", camera="ordinary", latency=0.04).raise_table(0.005)
    trial = rig.play(range(4))
    assert rig.executor.helm.force is not None and not trial.guard_stops and sum(trial.successes) >= 3


def test_a_frame_that_the_urdf_lacks_is_refused():
    with pytest.raises(Temd3Error, match="unknown link 'tool0_controller'"):
        Rig(arm="ur5", changes={"wrench": {"frame": "tool0_controller"}})


def test_a_real_arm_inherits_no_simulated_sensor(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text(
        "extends: ur5\ntable: {centre: [0.5, 0, 0]}\nworkspace: {low: [0.3, -0.3, 0], high: [0.7, 0.3, 0.4]}"
    )
    assert load_profile(file, simulated=False).wrench is None
