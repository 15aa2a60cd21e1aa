"""Properties of everything that is sent to a controller, whatever the policy and the sensors do."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import Rig, arm_of, rig_for

from temd3_ros import Temd3Error
from temd3_ros.control.decider import Decider
from temd3_ros.control.executor import Executor
from temd3_ros.control.motion import Motion
from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.core.trajectory import Trajectory
from temd3_ros.sim.controller import TrajectoryController
from temd3_ros.tasks.fetch.skill import FetchSkill

ARMS = {name: arm_of(name, limits={"joint_margin": 0.3}, wrench=None) for name in ("fetch", "panda", "ur5")}
FINE = 0.004
wild = st.floats() | st.floats(-1, 1)
actions = st.lists(st.sampled_from([-1.0, 0.0, 1.0]) | st.floats(-3, 3), min_size=4, max_size=4)
events = st.one_of(
    st.tuples(st.just("act"), actions),
    st.tuples(st.just("act"), actions),
    st.tuples(st.just("act"), st.lists(wild, min_size=4, max_size=4)),
    st.tuples(st.just("misread"), st.tuples(st.integers(0, 5), wild)),
    st.tuples(st.just("speed"), st.floats(0.01, 1)),
    st.tuples(st.sampled_from(["disable", "home", "silence", "stall"]), st.none()),
)


@settings(max_examples=40)
@given(st.sampled_from(list(ARMS)), st.lists(st.tuples(events, st.integers(1, 40)), min_size=2, max_size=8))
def test_no_actions_or_joint_states_yield_a_command_past_a_limit(name, script):
    arm = ARMS[name]
    profile, action = arm.profile, np.ones(4)
    executor = Executor(
        arm, FetchSkill("FetchReach-v4", profile), Decider(lambda _: action, np.inf, holds_at_goal=False), 1.0
    )
    controller = TrajectoryController(profile.joints, arm.continuous, arm.home, FINE)
    path, now = [arm.home], 1.0
    others = {name: 0.0 for name in arm.model.names[1:] if name not in profile.joints} | profile.other_joints

    def cycle(report=lambda joints: joints, ticks=True):
        nonlocal now
        if (joints := report(path[-1].copy())) is not None:
            executor.helm.joints.hear([*profile.joints, *others], [*joints, *others.values()], now)
        if (state := controller.state(path[-1])).stamp:
            executor.helm.controller.hear_state(state, state.stamp)
        if ticks and (trajectory := executor.tick(now).arm) is not None:
            assert controller.receive(trajectory, now) is None and not trajectory.points[-1].velocities.any()
        for _ in range(round(CYCLE / FINE)):
            path.append(controller.update(now, path[-1], 0 * path[-1]))
            now += FINE

    def misread(joints):
        joints[value[0]] += value[1]
        return joints

    for (kind, value), cycles in script:
        if executor.attempt is None and executor.mode is not Mode.HOMING:
            for _ in range(30):
                cycle()
            executor.enable(now)
            executor.set_goal(now, arm.tool(arm.home))
        if kind == "act":
            action = np.array(value)
        elif kind == "speed":
            executor.speed = value
        elif kind in ("disable", "home"):
            executor.disable()
        for _ in range(cycles):
            cycle({"misread": misread, "silence": lambda _: None}.get(kind, lambda joints: joints), kind != "stall")
        if kind == "home":
            with suppress(Temd3Error):
                executor.enable(now)
                executor.home(now)
    commanded = np.array(path)
    assert np.isfinite(commanded).all()
    assert (commanded >= arm.lower - 1e-6).all() and (commanded <= arm.upper + 1e-6).all()
    assert (np.abs(np.diff(commanded, axis=0)) / FINE <= profile.limits.speed_share * arm.top_speed + 1e-6).all()
    assert np.abs(np.diff(commanded, 2, axis=0)).max() / FINE**2 <= profile.limits.acceleration + 1e-3
    assert np.abs(np.diff(commanded, 3, axis=0)).max() / FINE**3 <= 2 * profile.limits.acceleration / CYCLE + 0.1
    tools = np.array([arm.tool(joints) for joints in commanded[::5]])
    assert (tools >= np.subtract(profile.workspace.low, 1e-3)).all() and (
        tools <= np.add(profile.workspace.high, 1e-3)
    ).all()
    assert tools[:, 2].min() > profile.table.centre[2] + profile.tip_length


vectors = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(np.array)


@given(vectors, vectors)
def test_the_controllers_spline_is_the_planned_motion_and_its_points_bound_it(first_target, second_target):
    motion = Motion.at_rest(1.08, np.zeros(3))
    for cycle, target in enumerate([first_target] * 6 + [second_target] * 6):
        kept = motion.committed(1.08 + cycle * CYCLE)
        motion = kept.followed_by(kept.towards(target, np.ones(3), 2.5))
    stamp, points = motion.waypoints(1.0, np.zeros(3))
    controller = TrajectoryController("abc", np.zeros(3), np.zeros(3), FINE)
    assert controller.receive(Trajectory("abc", points, stamp), 1.01) is None
    times = np.linspace(1.01, motion.end + 0.1, 200)
    drawn = np.array([controller.update(time, np.zeros(3), np.zeros(3)) for time in times])
    np.testing.assert_allclose(drawn, [motion.at(time + FINE) for time in times], atol=1e-8)
    assert (drawn > motion.points.min(axis=0) - 1e-8).all() and (drawn < motion.points.max(axis=0) + 1e-8).all()


@pytest.mark.parametrize("arm", ["ur5", "panda"])
@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize("from_desired", [True, False])
@pytest.mark.parametrize("clock_offset", [0.0, 1000.0, -1000.0])
def test_the_command_is_smooth_whatever_the_controllers_settings_and_clock(arm, reports, from_desired, clock_offset):
    rig = rig_for("Reach", arm, reports=reports, from_desired=from_desired, latency=0.04 * reports)
    rig.clock_offset = clock_offset
    assert all(rig.play(range(2)).successes) and rig.sim.extremes.rejected_messages == 0
    assert 1 < rig.sim.extremes.command_acceleration < 1.001 * rig.arm.profile.limits.acceleration


def sent_positions(rig):
    return [point.positions for trajectory in rig.start().run(2).sent for point in trajectory.points]


def test_shuffled_names_give_the_same_commands():
    shuffled, rng = Rig(), np.random.default_rng(0)

    def shuffle(names, positions):
        order = rng.permutation(len(names))
        return [names[index] for index in order], [positions[index] for index in order]

    shuffled.report_joints = shuffle
    np.testing.assert_array_equal(sent_positions(shuffled), sent_positions(Rig()))


@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize("wraps", [False, True])
def test_a_continuous_joint_goes_smoothly_past_pi(wraps, reports):
    home = list(arm_of("fetch").home)
    rig = Rig(changes={"home": [*home[:6], np.pi - 0.05]}, reports=reports)
    if wraps:  # as Kinova's driver wraps its measurements, while its controller does not
        rig.report_joints = lambda names, positions: (names, [(p + np.pi) % (2 * np.pi) - np.pi for p in positions])
    else:
        rig.sim.reset(joints=rig.arm.home + np.array([0, 0, 0, 0, -2 * np.pi, 0, 4 * np.pi]))
    roll = rig.sim.data.joint("wrist_roll_joint").qpos
    start = roll[0]
    assert rig.start((-0.1, 0.15, 0.0)).run(4).mode is Mode.AT_GOAL and 0.1 < roll[0] - start < 1
    assert rig.start((0.1, -0.15, 0.0)).run(4).mode is Mode.AT_GOAL and abs(roll[0] - start) < 0.2
    assert rig.sim.extremes.speed_ratio < 0.8 and rig.sim.extremes.command_acceleration < 5


@pytest.mark.parametrize("from_desired", [True, False])
@pytest.mark.parametrize("latency", [0.0, 0.08])
def test_a_lagging_arm_does_not_snap_back_in_either_start_state_mode(from_desired, latency):
    rig = Rig(latency=latency, from_desired=from_desired).start((0.0, 0.25, 0.0))
    progress = np.diff([rig.run(0.04).sim.tool()[1] for _ in range(120)])
    assert rig.mode is Mode.AT_GOAL and progress.min() > -2e-4
    assert rig.sim.extremes.rejected_messages == 0 and rig.sim.extremes.tracking_error < 0.1


@pytest.mark.parametrize("seed", range(50))
def test_any_fault_at_any_moment_ends_with_the_arm_at_rest_inside_its_limits(seed):
    rng = np.random.default_rng(seed)
    rig = Rig(arm=list(ARMS)[seed % 3], latency=rng.choice([0, 0.08]), from_desired=rng.random() < 0.7)
    rig.start(rng.uniform([-0.1, -0.2, -0.1], [0.2, 0.2, 0.2])).run(rng.uniform(0.1, 1.0))
    fault = ["state stops", "node killed", "all dropped", "some dropped", "clock jumps"][seed % 5]
    if fault == "state stops":
        rig.report_joints = lambda names, positions: ([], [])
    elif fault == "clock jumps":
        rig.clock_offset = rng.choice([-100, -0.1, 0.2, 100])
    for _ in range(125):
        rig.delivers = {"all dropped": False, "some dropped": rng.random() < 0.6}.get(fault, True)
        rig.sim.advance(CYCLE) if fault == "node killed" else rig.cycle()
    worst, profile = rig.sim.extremes, rig.arm.profile
    assert rig.at_rest() and worst.past_position_limit == 0 and worst.speed_ratio < 1 and worst.table_force == 0
    assert (rig.sim.tool() > profile.workspace.low).all() and (rig.sim.tool() < profile.workspace.high).all()


@pytest.mark.parametrize("latency", [0.0, 0.08])
def test_a_controller_that_starts_from_the_measured_state_never_has_to_rush(latency):
    # Towards the body, where the wrist must turn fastest.
    rig = Rig(latency=latency, from_desired=False).start((-0.12, -0.1, 0.15)).run(6)
    assert rig.mode is Mode.AT_GOAL and rig.sim.extremes.speed_ratio < 0.8 and rig.sim.extremes.tracking_error < 0.05
