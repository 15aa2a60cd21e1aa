"""What the fingers hold is never dropped, and nothing is pressed hard, whatever the camera shows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import Rig, always, rig_for

from temd3_ros import Temd3Error
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.scene.world import Goal
from temd3_ros.sim.camera import CAMERAS, Faults

ORDINARY = CAMERAS["ordinary"]
UP = np.array([0.05, -0.15, 0.22])  # from where the block starts


def lifted(arm="panda", **options):
    rig = rig_for("PickAndPlace", arm, **options).start(UP).until_done()
    assert rig.mode is Mode.AT_GOAL and rig.sim.holds_part(), rig.reason
    return rig


def height(rig):
    return rig.sim.achieved()[2] - rig.arm.profile.table.centre[2]


@pytest.mark.parametrize("arm", ["fetch", "panda"])
@pytest.mark.parametrize("after", [0.04, 0.2, 0.6])
def test_disable_after_a_second_goal_keeps_the_grip(arm, after):
    rig = lifted(arm)
    count = len(rig.grips)
    rig.executor.set_goal(rig.now, rig.goal - [0, 0.15, 0])
    rig.run(after).set_enabled(False)
    assert height(rig.run(3)) > 0.2 and len(rig.grips) == count


@pytest.mark.parametrize("offset", [(0, 0, -0.06), (0, 0, -0.22), (0, 0.06, 0), (0.06, 0, 0)])
def test_wrong_frames_of_a_held_block_change_nothing(offset):
    rig = lifted()
    sent = len(rig.sent), len(rig.grips)
    rig.camera.faults = Faults(bias=offset)
    assert rig.run(2).mode is Mode.AT_GOAL and (len(rig.sent), len(rig.grips)) == sent


def test_one_wrong_frame_of_a_block_at_its_goal_changes_nothing():
    rig = rig_for("Push", "panda").start(0).run(2)
    count, rig.camera.faults = len(rig.sent), Faults(bias=(0.1, 0, 0))
    rig.run(CYCLE).camera.faults = Faults()
    assert rig.run(2).mode is Mode.AT_GOAL and len(rig.sent) == count


@pytest.mark.parametrize("arm", ["fetch", "panda"])
@pytest.mark.parametrize("faults", [{"delay": 0.28, "rate": 8, "occlusion": False}, {}, {"outliers": 0.1}], ids=str)
def test_a_late_blind_or_erring_camera_drops_nothing(arm, faults):
    rig = rig_for("PickAndPlace", arm, camera=replace(ORDINARY, **faults), reports=False)
    assert all(rig.play(range(3)).successes) and rig.sim.extremes.drops == 0 and rig.sim.extremes.table_force < 60


def test_a_policy_cannot_open_the_fingers_in_the_air_but_release_does():
    rig = lifted()
    rig.decider.decide = always(0, 0, 0, 1)
    rig.executor.set_goal(rig.now, rig.goal + 0.1)
    assert rig.until_done().mode is Mode.GAVE_UP and height(rig) > 0.2
    rig.executor.release(rig.now)
    assert height(rig.run(2)) < 0.03 and rig.sim.extremes.drops == 1


@pytest.mark.parametrize("skill, period", [("PickAndPlace", 0.2), ("Push", 0.08)])
def test_a_repeated_goal_changes_nothing(skill, period):
    once, again = rig_for(skill), rig_for(skill)
    for rig in (once, again):
        goal = rig.trial.set_up(1).position
        rig.run(0.6).set_enabled(True)
        rig.send_goal(goal)
        for _ in range(round(16 / period)):
            rig.run(period)
            if rig is again:
                rig.send_goal(goal)
    assert again.mode is Mode.AT_GOAL
    np.testing.assert_array_equal(again.sim.data.qpos, once.sim.data.qpos)


@pytest.mark.parametrize("arm", ["fetch", "panda"])
@pytest.mark.parametrize("skill", ["Push", "PickAndPlace"])
@pytest.mark.parametrize("bias, raised", [(-0.005, 0), (0, 0.005)], ids=["seen too low", "table too high"])
def test_an_error_of_5_mm_in_height_presses_gently(arm, skill, bias, raised):
    rig = rig_for(skill, arm, camera=replace(ORDINARY, bias=(0, 0, bias))).raise_table(raised)
    trial = rig.play(range(3))
    assert any(trial.successes) and not trial.guard_stops and rig.sim.extremes.table_force < 80


class FrankaHand(Rig):
    """It starts a second late, and keeps pressing only if it stops within 5 mm of the width that it was sent."""

    due = None

    def route(self, profile):
        return profile

    def grip(self, grip):
        assert self.due is None, "a new goal does not pre-empt"
        assert grip.position < self.arm.profile.gripper.open, "wider than it measured when it homed"
        self.due = self.sim.time + 1.0, grip

    def cycle(self):
        if self.due is not None and self.sim.time >= self.due[0]:
            grip, self.due = self.due[1], None
            grasps = abs(2 * grip.position - 0.05) < 0.005
            super().grip(replace(grip, position=0.0 if grasps else max(grip.position, 0.0251)))
        super().cycle()


def test_frankas_hand_is_sent_a_grasp_that_it_keeps():
    rig = rig_for("PickAndPlace", "panda", kind=FrankaHand, camera="ordinary").start(UP).until_done()
    assert rig.mode is Mode.AT_GOAL and height(rig) > 0.2 and len(rig.grips) == 2


FAULTS = ["none", "blind", "outliers", "biased", "frozen", "silent", "late", "lossy", "slider", "restart", "clock"]
REQUESTS = ["none", "disable", "enable", "goal", "repeat", "home"]
SLOW = 0.3


@settings(max_examples=30)
@given(
    st.sampled_from(
        [
            ("PickAndPlace", "panda"),
            ("PickAndPlace", "fetch"),
            ("Push", "panda"),
            ("Reach", "ur5"),
            ("place_box", "panda"),
        ]
    ),
    st.booleans(),
    st.sampled_from([0.0, 0.01]),
    st.integers(0, 200),
    st.lists(st.tuples(st.sampled_from(FAULTS), st.sampled_from(REQUESTS), st.integers(1, 50)), min_size=3, max_size=6),
)
def test_no_mix_of_faults_breaks_a_limit_or_drops_the_block(bench, reports, sag, first_cycles, script):
    rig = rig_for(*bench, camera="ordinary", reports=reports, sag=sag, speed=SLOW)
    rig.start(UP * [1, 1, bench[0] != "Push"]).run(first_cycles * CYCLE)
    sim, healthy, rng = rig.sim, rig.report_joints, np.random.default_rng(first_cycles)
    for fault, request, cycles in script:
        frozen = sim.positions.tolist()
        rig.report_joints = {
            "frozen": lambda names, _, frozen=frozen: (names, frozen),
            "silent": lambda names, _: ([], []),
        }.get(fault, healthy)
        rig.sees_object, rig.joint_delay = fault != "blind", 0.6 * (fault == "late")
        (rig.camera or rig).faults = replace(
            ORDINARY, outliers=0.3 * (fault == "outliers"), bias=(0, 0, -0.005 * (fault == "biased"))
        )
        sim.arm.scaling, sim.arm.active = 0.2 if fault == "slider" else 1.0, fault != "restart"
        rig.clock_offset += 5.0 * (fault == "clock")
        with suppress(Temd3Error):
            if request in ("disable", "enable", "goal", "home"):
                rig.set_enabled(request != "disable")
            if request == "home":
                rig.executor.home(rig.now)
            elif request in ("goal", "repeat"):
                rig.executor.set_goal(rig.now, rig.goal + (request == "goal") * rng.uniform(-0.1, 0.1, 3) * [1, 1, 0])
        for _ in range(cycles):
            rig.delivers = fault != "lossy" or rng.random() < 0.7
            rig.cycle()
        if fault == "restart":
            sim.arm.activate(sim.arm.command)
    worst, workspace = sim.extremes, rig.arm.profile.workspace
    assert worst.drops == 0 and worst.past_position_limit == 0 and worst.table_force < 80
    assert worst.speed_ratio < 1.1 * SLOW * rig.arm.profile.limits.speed_share
    assert (sim.tool() > workspace.low).all() and (sim.tool() < workspace.high).all()


def test_an_episode_that_the_node_gave_up_is_no_success():
    rig = Rig(always(0, 0, 0, 0), radius=0.001)
    rig.trial.set_up = lambda seed: Goal(rig.sim.tool() + 0.01)
    trial = rig.play([0])
    assert rig.mode is Mode.GAVE_UP and trial.distances[0] < 0.05 and trial.summary()["success_rate"] == 0
