"""The simulated controller keeps joint_trajectory_controller's rules."""

import numpy as np
import pytest

from temd3_ros.core.trajectory import Trajectory, Waypoint
from temd3_ros.sim.controller import TrajectoryController

ZERO, ONE = np.zeros(2), np.ones(2)
PERIOD = 0.002
POINT = Waypoint(1.0, ONE, ZERO)


def controller(from_desired=True, **options):
    return TrajectoryController(["a", "b"], np.array([False, True]), ZERO, PERIOD, from_desired, **options)


@pytest.mark.parametrize(
    "trajectory, cause",
    [
        (Trajectory(["a"], [POINT]), "number of joints"),
        (Trajectory([], [POINT]), "no joint names"),
        (Trajectory("ab", []), "no points"),
        (Trajectory("ac", [POINT]), "c is not one"),
        (Trajectory("ab", [POINT._replace(velocities=ONE * 2e-7)]), "velocity is not zero"),
        (Trajectory("ab", [POINT], stamp=3.0), "in the past"),
        (Trajectory("ab", [POINT, POINT]), "do not increase"),
        (Trajectory("ab", [POINT._replace(velocities=np.zeros(3))]), "do not match"),
        (Trajectory("ab", [POINT._replace(effort=ZERO)]), "efforts"),
    ],
)
def test_a_rejected_message_leaves_the_last_one_running(trajectory, cause):
    jtc = controller()
    assert jtc.receive(Trajectory("ab", [POINT]), 5.0) is None
    jtc.update(5.0, ZERO, ZERO)
    assert cause in jtc.receive(trajectory, 5.0)
    assert jtc.update(9.0, ONE, ZERO).tolist() == [1, 1]


def test_an_inactive_controller_is_silent_drops_messages_and_comes_back_holding():
    jtc = controller()
    jtc.active = False
    assert jtc.receive(Trajectory("ab", [POINT]), 0.0) is None and jtc.state(ZERO) is None
    jtc.activate(ONE / 10)
    assert jtc.update(2.0, ZERO, ZERO).tolist() == [0.1, 0.1]


@pytest.mark.parametrize("extras, expected", [((), 0.25), ((ZERO,), 0.15625), ((ZERO, ZERO), 0.103515625)])
def test_it_interpolates_by_what_the_points_carry_and_sorts_by_name(extras, expected):
    jtc = controller()
    jtc.receive(Trajectory("ba", [Waypoint(1.0, np.array([2.0, 1.0]), *extras)]), 0.0)
    jtc.update(0.0, ZERO, ZERO)
    assert jtc.update(0.25 - PERIOD, ZERO, ZERO) == pytest.approx([expected, 2 * expected])


@pytest.mark.parametrize("from_desired, expected", [(True, 0.0), (False, 0.1)])
def test_a_message_starts_from_the_chosen_state(from_desired, expected):
    jtc = controller(from_desired)
    jtc.receive(Trajectory("ab", [POINT]), 0.0)
    assert jtc.update(0.0, ONE / 10, ZERO) == pytest.approx([expected] * 2, abs=1e-4)


def test_a_continuous_joints_start_is_shifted_by_whole_turns():
    jtc = controller()
    jtc.receive(Trajectory("ab", [Waypoint(1.0, ONE * 6, ZERO, ZERO)]), 0.0)
    assert jtc.update(0.0, ZERO, ZERO) == pytest.approx([0, 2 * np.pi], abs=1e-6)


def test_past_the_path_tolerance_it_holds_the_measured_position():
    jtc = controller(path_tolerance=0.2)
    jtc.receive(Trajectory("ab", [POINT]), 0.0)
    commands = [jtc.update(time, ONE / 100, ZERO)[0] for time in (0.0, 0.2 - PERIOD, 0.5, 1.0)]
    assert commands == pytest.approx([0, 0.104, 0.01, 0.01], abs=1e-4)


def line(stamp=0.0):
    return Trajectory("ab", [Waypoint(0.0, ZERO), Waypoint(1.0, ONE)], stamp)


def test_a_message_that_begins_in_the_past_is_jumped_onto():
    jtc = controller()
    jtc.receive(line(stamp=4.5), 5.0)
    assert jtc.update(5.0, ZERO, ZERO) == pytest.approx([0.5 + PERIOD] * 2)


def test_from_the_desired_state_a_new_message_makes_a_step_of_double_length():
    jtc, commands = controller(), []
    for index in range(6):
        now = 5 + index * PERIOD
        if index in (0, 4):
            jtc.receive(Trajectory("ab", [Waypoint(6 - now, ONE)]), now)
        commands.append(jtc.update(now, ZERO, ZERO)[0])
    assert np.diff(commands) / PERIOD == pytest.approx([1, 1, 1, 2, 1], abs=0.01)


def test_scaling_slows_a_trajectory_until_the_next_message_puts_it_back_on_the_clock():
    jtc = controller()
    jtc.scaling = 0.2
    jtc.receive(line(stamp=5.0), 5.0)
    jtc.update(5.0, ZERO, ZERO)
    assert jtc.update(5.5, ZERO, ZERO)[0] == pytest.approx(0.1 + PERIOD)
    jtc.receive(line(stamp=5.0), 5.5)
    assert jtc.update(5.5, ZERO, ZERO)[0] == pytest.approx(0.5 + PERIOD)


def start_line(version):
    """Return a controller that is halfway along `line` at time 5.5."""
    jtc = controller(from_desired=False)
    jtc.version = version
    jtc.receive(line(stamp=5.0), 5.0)
    jtc.update(5.0, ZERO, ZERO)
    jtc.update(5.5 - PERIOD, ZERO, ZERO)
    return jtc


def make_line(stamp):
    """Return a message that agrees with `line(stamp=5.0)`, with times relative to `stamp`."""
    return Trajectory("ab", [Waypoint(5.0 - stamp, ZERO), Waypoint(6.0 - stamp, ONE)], stamp)


@pytest.mark.parametrize(
    "version, stamp, expected",
    [
        ("jazzy", 5.0, 0.5 + PERIOD),
        ("jazzy", 5.7, 0.5 + PERIOD),
        ("lyrical", 5.0, PERIOD),  # a past stamp restarts it
        ("lyrical", 5.7, 0.5 + PERIOD),
        ("lyrical", 6.2, 0.1),  # the active message has a point before the stamp, so it starts from the measurement
    ],
)
def test_the_stamp_decides_how_a_message_replaces_the_active_one(version, stamp, expected):
    jtc = start_line(version)
    jtc.receive(make_line(stamp), 5.5)
    assert jtc.update(5.5, ONE / 10, ZERO)[0] == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("version, expected", [("jazzy", 0.1), ("lyrical", 0.5)])
def test_stamp_0_starts_from_the_measurement_unless_it_is_blended(version, expected):
    jtc = start_line(version)
    jtc.receive(Trajectory("ab", [Waypoint(1e8, ZERO)]), 5.5)
    assert jtc.update(5.5, ONE / 10, ZERO)[0] == pytest.approx(expected, abs=0.004)


def test_an_older_ur_controller_stays_behind_after_a_pause():
    jtc = start_line("ur_humble")
    jtc.scaling = 0.0
    jtc.update(5.8 - PERIOD, ZERO, ZERO)
    assert jtc.state(ZERO).scaling == 1
    jtc.scaling = 1.0
    jtc.receive(line(stamp=5.0), 5.8)
    assert jtc.update(5.8, ZERO, ZERO)[0] == pytest.approx(0.5 + PERIOD)


def test_after_the_goal_time_a_moving_joint_makes_it_hold_the_measured_position():
    jtc = start_line("lyrical")
    samples = [(15.9, ONE), (16.1, ZERO), (16.2, ONE)]
    assert [jtc.update(time, ONE / 2, velocities)[0] for time, velocities in samples] == [1, 1, 0.5]
