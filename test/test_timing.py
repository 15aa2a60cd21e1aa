"""The command stays within the acceleration limit at any controller version, latency, clock and speed scaling."""

import numpy as np
import pytest
from rig import Rig, always

from temd3_ros.control.history import History
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.core.requests import Code

OFFSET = (0.05, 0.1, 0.05)
both_versions = pytest.mark.parametrize("version", ["jazzy", "lyrical"])
both_feedbacks = pytest.mark.parametrize("reports", [True, False], ids=["controller_state", "joint states alone"])


def make_rig(version, reports=True, **options):
    return Rig(arm="ur5", reports=reports, controller_version=version, **options)


def wait_until_moving(rig):
    while np.abs(rig.sim.velocities).max() < 0.15:
        assert rig.run(CYCLE).mode is Mode.RUNNING, rig.reason
    return rig


def reset_peak_acceleration(rig):
    rig.sim.extremes.command_acceleration = 0.0


def assert_within_acceleration_limit(rig):
    assert rig.sim.extremes.command_acceleration < 1.01 * rig.arm.profile.limits.acceleration
    assert rig.sim.extremes.rejected_messages == 0


def assert_goal_met_smoothly(rig):
    assert rig.until_done().mode is Mode.AT_GOAL, rig.reason
    assert np.linalg.norm(rig.sim.tool() - rig.goal) < 0.05
    assert_within_acceleration_limit(rig)


@both_versions
@both_feedbacks
@pytest.mark.parametrize("latency", [0.0, 0.032, 0.12, 0.22])
def test_latency_is_measured_and_adapted_to(version, reports, latency):
    rig = make_rig(version, reports, latency=latency).start(OFFSET)
    assert_goal_met_smoothly(rig)
    timing = rig.executor.helm.timing
    assert timing.latency == pytest.approx(latency, abs=0.004)
    assert timing.blends == (version == "lyrical")


@both_versions
@both_feedbacks
@pytest.mark.parametrize("latency", [0.4, 2.0])
def test_excessive_latency_is_named_before_the_tool_moves(version, reports, latency):
    rig = make_rig(version, reports, latency=latency).start(OFFSET)
    position = rig.sim.tool()
    assert rig.until_done().executor.outcome is Code.GUARD_CONTROLLER and "latency" in rig.reason
    assert np.linalg.norm(rig.run(latency + 0.2).sim.tool() - position) < 0.001


@both_versions
@both_feedbacks
def test_latency_that_changes_between_goals_is_measured_again(version, reports):
    rig = make_rig(version, reports)
    for latency, sign in [(0.0, 1), (0.14, -1), (0.02, 1)]:
        rig.sim._latency = latency
        assert_goal_met_smoothly(rig.start(sign * np.array(OFFSET)))


@pytest.mark.parametrize("version, latency", [("jazzy", 0.12), ("lyrical", 0.04)])
def test_latency_that_rises_in_mid_motion_is_adapted_to_after_a_stop(version, latency):
    rig = wait_until_moving(make_rig(version, speed=0.2).start((0.1, 0.25, 0.1)))
    rig.sim._latency = latency
    reset_peak_acceleration(rig.run(latency + 0.3))  # messages that were already sent cannot be recalled
    assert_goal_met_smoothly(rig)
    assert rig.executor.helm.timing.latency == pytest.approx(latency, abs=0.004)


@both_versions
def test_repeated_message_loss_stops_the_arm_and_is_named(version):
    rig = make_rig(version, speed=0.1).start((0.1, 0.25, 0.2))
    for index in range(250):
        rig.delivers = index % 10 < 7
        rig.cycle()
    assert rig.executor.outcome is Code.GUARD_CONTROLLER and "lost or late" in rig.reason


@both_feedbacks
def test_a_delay_during_the_probe_is_not_taken_for_the_latency(reports):
    rig = make_rig("lyrical", reports, latency=0.028).start(OFFSET)
    while len(rig.sent) < 2:
        rig.cycle()
    rig.sim._latency = 0.0
    assert_goal_met_smoothly(rig)
    assert rig.executor.helm.timing.latency < 0.004


@both_versions
def test_a_restart_during_the_handshake_is_within_the_acceleration_limit(version):
    rig = make_rig(version, reports=False, latency=0.04).start(OFFSET).run(0.2)
    rig.restart_node()
    assert_goal_met_smoothly(rig.start(OFFSET))


def test_a_lost_probe_message_is_sent_again():
    rig = make_rig("lyrical", latency=0.02).start(OFFSET)
    rig.delivers = False
    rig.run(CYCLE).delivers = True
    assert_goal_met_smoothly(rig)
    assert rig.executor.helm.timing.latency == pytest.approx(0.02, abs=0.004)


@both_versions
def test_a_higher_latency_does_not_lengthen_the_stopping_distance(version):
    distances = []
    for latency in (0.0, 0.2):
        rig = make_rig(version, speed=0.1, latency=latency).start((0.1, 0.25, 0.2)).run(2.4)
        command = rig.sim.arm.command
        rig.set_enabled(False)
        distances.append(np.abs(rig.run(1).sim.arm.command - command).max())
    assert 0 < distances[1] < 1.1 * distances[0]


@both_versions
def test_the_first_home_without_controller_state_is_within_the_acceleration_limit(version):
    rig = make_rig(version, reports=False, latency=0.008)
    rig.sim.reset(joints=rig.arm.home + 0.1)
    rig.run(0.6).set_enabled(True)
    rig.executor.home(rig.now)
    assert rig.until_done().reason == "at home"
    assert_within_acceleration_limit(rig)


@pytest.mark.parametrize("seed", range(3))
def test_irregular_control_cycles_keep_a_blended_command_smooth(seed):
    rng = np.random.default_rng(seed)
    rig = make_rig("lyrical", speed=0.3).start((0.1, 0.2, 0.1))
    while rig.mode is Mode.RUNNING:
        rig.cycle()
        if rng.random() < 0.1:
            rig.sim.advance(0.004 * rng.integers(1, 10))
    assert_goal_met_smoothly(rig)


@pytest.mark.parametrize("slider", [0.7, 0.25])
def test_a_blending_controller_follows_the_speed_slider(slider):
    rig = make_rig("lyrical", speed=0.2)
    rig.sim.arm.scaling = slider
    assert_goal_met_smoothly(rig.start(OFFSET))
    assert 0.5 * slider * 0.2 * 0.8 < rig.sim.extremes.speed_ratio < 1.05 * slider * 0.2 * 0.8


def test_the_speed_slider_is_followed_when_it_moves_in_mid_motion():
    rig = wait_until_moving(make_rig("lyrical", speed=0.2).start((0.1, 0.25, 0.1)))
    rig.sim.arm.scaling = 0.5
    reset_peak_acceleration(rig.run(CYCLE))  # the step in velocity is the slider's own
    assert_goal_met_smoothly(rig)


def test_a_slider_that_a_replacing_controller_reports_stops_the_first_goal_before_it_moves():
    rig = make_rig("jazzy")
    rig.sim.arm.scaling = 0.5
    assert rig.start(OFFSET).until_done().executor.outcome is Code.GUARD_SPEED_SCALING
    assert np.abs(rig.sim.arm.command - rig.arm.home).max() < 1e-6


@both_feedbacks
@pytest.mark.parametrize("version", ["jazzy", "lyrical", "ur_humble"])
def test_a_dip_in_speed_scaling_does_not_end_the_goal(version, reports):
    rig = wait_until_moving(make_rig(version, reports, speed=0.2).start((0.1, 0.25, 0.1)))
    rig.sim.arm.scaling = 0.8
    rig.run(2 * CYCLE).sim.arm.scaling = 1.0
    reset_peak_acceleration(rig.run(CYCLE))
    assert_goal_met_smoothly(rig)


def pause_controller(rig, seconds):
    """Pause at rest. The simulation's clock is advanced without simulating the interval."""
    rig.run(0.2).sim.arm.scaling = 0.0
    rig.sim.data.time += seconds
    rig.run(0.2).sim.arm.scaling = 1.0
    return rig


@pytest.mark.parametrize("reports, pause", [(True, 0.1), (True, 3.0), (True, 40_000.0), (False, 0.1)])
def test_an_older_ur_controller_works_with_its_clock_behind(reports, pause):
    rig = pause_controller(make_rig("ur_humble", reports), pause)
    assert_goal_met_smoothly(rig.start(OFFSET))
    assert rig.executor.helm.timing.clock_lag == pytest.approx(pause + 0.2, abs=0.008)


def test_without_controller_state_a_large_clock_lag_is_named_and_nothing_is_played_later():
    rig = pause_controller(make_rig("ur_humble", reports=False), 2.0)
    assert rig.start(OFFSET).until_done().executor.outcome is Code.GUARD_CLOCK and "Reactivate" in rig.reason
    command = rig.run(0.2).sim.arm.command
    assert np.abs(rig.run(3).sim.arm.command - command).max() < 1e-6


@both_versions
@both_feedbacks
def test_a_blocked_arm_is_relieved(version, reports):
    rig = Rig(always(0, 0, -1, 0), changes={"wrench": None}, reports=reports, controller_version=version)
    rig.raise_table(0.06).start().until_done().run(2)
    assert rig.executor.outcome is Code.BLOCKED
    peak_force = rig.sim.extremes.table_force
    rig.sim.extremes.table_force = 0.0
    assert rig.run(0.2).sim.extremes.table_force < peak_force / 3


@pytest.mark.parametrize("period_cycles, age", [(1, 0.02), (1, 0.039), (2, 0.01)])
def test_a_low_controller_state_rate_does_not_slow_the_motion(period_cycles, age):
    reference_rig = make_rig("jazzy", speed=0.2).start(OFFSET).until_done()
    rig = make_rig("jazzy", speed=0.2)
    hear_state = rig.controller.hear_state

    def hear_old_state(state, arrival):
        if round(rig.now / CYCLE) % period_cycles == 0:
            hear_state(old_states[-1], old_states[-1].stamp)

    def advance_and_sample(seconds):
        delay = 0.004 * round(age / 0.004)
        advance(seconds - delay + 0.004)
        old_states.append(rig.sim.controller_state())
        advance(delay - 0.004)

    old_states = [rig.run(CYCLE).sim.controller_state()]
    advance = rig.sim.advance
    rig.sim.advance = advance_and_sample
    rig.controller.hear_state = hear_old_state
    assert_goal_met_smoothly(rig.start(OFFSET))
    assert rig.now < reference_rig.now + 0.3


@both_feedbacks
def test_an_arm_with_coarse_encoders_meets_goals_and_homes(reports):
    count = 2 * np.pi / 4096  # rad, as on the SO-101
    rng = np.random.default_rng(0)
    rig = make_rig("jazzy", reports, speed=0.3)

    def quantize(names, positions):
        counts = np.round(np.array(positions) / count) + rng.integers(-1, 2, len(positions))
        return names, (count * counts).tolist()

    rig.report_joints = quantize
    for sign in (1, -1, 1):
        assert rig.start(sign * np.array(OFFSET)).until_done().mode is Mode.AT_GOAL, rig.reason
    rig.run(0.4).set_enabled(True)
    rig.executor.home(rig.now)
    assert rig.until_done().reason == "at home"


@pytest.mark.parametrize("resolution, is_still", [(2 * np.pi / 4096, True), (1e-5, False)])
def test_the_tolerance_for_rest_follows_the_encoder_resolution(resolution, is_still):
    history = History(0.25)
    for index, position in enumerate([resolution, 0.0] + [4 * np.pi / 4096, 0.0] * 5):
        history.add(index * CYCLE, np.array([position]))
    assert history.still == is_still
