"""Pose estimators, grippers and joint states as real drivers deliver them."""

import itertools
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from rig import Rig, rig_for
from test_guards import assert_held
from test_restart import PLACE_GOAL, start_place

from temd3_ros.core.mode import CYCLE, Mode
from temd3_ros.core.requests import Code
from temd3_ros.scene.world import Pose, about_z, from_rpy
from temd3_ros.sim.camera import CAMERAS

ORDINARY = CAMERAS["ordinary"]
UNOCCLUDED = replace(ORDINARY, occlusion=False)
AIR_GOAL = {"position": [0.5, 0.15, 0.15], "degrees": 0}


def transform_frames(rig, transform):
    get_frames = rig.camera.frames
    rig.camera.frames = lambda now: [transform(pose, stamp) for pose, stamp in get_frames(now)]
    return rig


def filter_joint_states(rig, is_published):
    def report_joints(names, positions):
        indices = [index for index, name in enumerate(names) if is_published(name)]
        return [names[index] for index in indices], [positions[index] for index in indices]

    rig.report_joints = report_joints
    return rig


@pytest.mark.parametrize("height_error, cause", [(0.02, "20 mm in the air"), (0.04, "in the air"), (-0.03, "inside")])
def test_a_part_that_is_reported_off_its_support_is_refused_before_moving(height_error, cause):
    rig = start_place(camera=replace(CAMERAS["ideal"], bias=(0, 0, height_error)))
    result = rig.call(**PLACE_GOAL)
    assert result.code is Code.OBJECT_LOST and cause in result.reason and "object_offset" in result.reason
    assert rig.sent == []


def test_a_part_that_comes_to_be_reported_in_the_air_stops_the_arm():
    rig = start_place(camera=ORDINARY)
    rig.call(lambda: len(rig.sent) > 5, **PLACE_GOAL)
    rig.camera.faults = replace(ORDINARY, bias=(0, 0, 0.03))
    assert_held(rig.run(1), "in the air")
    assert rig.sim.extremes.table_force < 5


@pytest.mark.parametrize("tilt, period, burst_length", [(0.7, 20, 1), (0.7, 10, 3), (0.3, 5, 1)])
def test_mirrored_tag_solutions_are_ignored(tilt, period, burst_length):
    frame_indices = itertools.count()

    def mirror(pose, stamp):
        is_mirrored = next(frame_indices) % period < burst_length
        return Pose(pose.position, from_rpy([0, tilt * is_mirrored, 0]) @ pose.rotation), stamp

    rig = transform_frames(start_place(camera=ORDINARY), mirror)
    assert rig.call(**PLACE_GOAL).success and np.linalg.norm(rig.sim.achieved() - PLACE_GOAL["position"]) < 0.01


def test_flips_between_symmetric_poses_are_ignored():
    rng = np.random.default_rng(0)

    def flip(pose, stamp):
        symmetry = about_z(np.pi * rng.integers(2)) @ from_rpy([np.pi / 2 * rng.integers(4), 0, 0])
        return Pose(pose.position, pose.rotation @ symmetry), stamp

    assert transform_frames(start_place(camera=ORDINARY), flip).call(**PLACE_GOAL).success


@pytest.mark.parametrize("camera", ["ideal", UNOCCLUDED], ids=["ideal", "noisy"])
@pytest.mark.parametrize("slip", [(0.025, 0, 0), (-0.012, 0, 0), (0, 0, -0.014)])
def test_a_slip_in_view_is_compensated(camera, slip):
    rig = start_place(camera=camera)
    rig.call(lambda: rig.sim.achieved()[2] > 0.06, **AIR_GOAL)
    rig.sim.data.joint("temd3_part").qpos[:3] += slip
    rig.until_done().run(CYCLE)
    assert rig.result.success and np.linalg.norm(rig.sim.achieved() - AIR_GOAL["position"]) < 0.01


@pytest.mark.parametrize("fault", ["late stamps", "frozen"])
def test_a_late_or_frozen_view_of_a_held_part_is_no_slip(fault):
    rig = start_place(camera=UNOCCLUDED)
    start = rig.sim.part_pose()

    def corrupt(pose, stamp):
        if fault == "frozen":
            return start if rig.executor.hand.held else pose, stamp
        return pose, stamp + ORDINARY.delay * rig.executor.hand.held

    assert transform_frames(rig, corrupt).call(**AIR_GOAL).success
    assert np.linalg.norm(rig.sim.achieved() - AIR_GOAL["position"]) < 0.005


@pytest.mark.parametrize("degrees", [0, 70])
def test_a_calibration_error_is_named_with_its_size_after_two_releases(degrees):
    bias = 0.012 * about_z(np.radians(degrees))[:, 1]
    rig = start_place(camera=replace(CAMERAS["ideal"], bias=tuple(bias)))
    result = rig.call(position=[0.5, 0.1, 0.02], degrees=degrees)
    assert result.code is Code.MISCALIBRATED and "offset of 12 mm" in result.reason
    assert sum(grip.position < 0.02 for grip in rig.grips) == 2 and not rig.sim.holds_part()


@pytest.mark.parametrize("height", [0.75, 1.2])
def test_an_overhead_obstacle_is_passed_under(height):
    rig = start_place(changes={"obstacles": [{"box": [0.05, 0.8, 0.05], "centre": [0.5, 0, height]}]})
    assert rig.call(**PLACE_GOAL).success and rig.sim.extremes.obstacle_touches == 0


def test_uncommanded_joints_go_stale():
    rig = Rig().start((0.15, 0.2, 0.2)).run(0.4)
    assert_held(filter_joint_states(rig, lambda name: "head" not in name).run(0.3), "head_pan_joint is stale")


def test_uncommanded_joints_may_be_published_slowly():
    rig = Rig()
    filter_joint_states(rig, lambda name: "head" not in name or round(rig.now / CYCLE) % 25 == 0)
    assert rig.run(1).start().until_done().mode is Mode.AT_GOAL


def test_finger_states_that_come_only_during_motion_are_enough():
    rig = rig_for("place_box", "panda", camera=ORDINARY)
    recent_positions = deque(maxlen=4)
    rig.after_tick = lambda: recent_positions.append(rig.sim.data.joint("panda_finger_joint1").qpos[0])

    def is_published(name):
        cycle_index = round(rig.now / CYCLE)
        if "finger" not in name:
            return True
        return cycle_index % 2 == 0 and np.ptp(recent_positions) > 1e-4 if rig.grips else cycle_index % 12 == 0

    assert all(filter_joint_states(rig, is_published).play(range(2)).successes)


def test_periodic_finger_states_that_stop_hold_the_arm():
    rig = start_place().run(1)
    rig.call(lambda: rig.sim.achieved()[2] > 0.05, **AIR_GOAL)
    assert_held(filter_joint_states(rig, lambda name: "finger" not in name).run(0.3), "panda_finger_joint1 is stale")


def test_release_makes_a_silent_gripper_report():
    rig = rig_for("place_box", "panda")
    filter_joint_states(rig, lambda name: "finger" not in name or bool(rig.grips)).run(0.6).call(command="enable")
    assert "call release" in rig.call(**PLACE_GOAL).reason
    assert rig.call(command="release").success and rig.call(**PLACE_GOAL).success


class FrankaGripperRig(Rig):
    """franka_gripper executes any goal that is narrower than the present width as a grasp."""

    def route(self, profile):
        return profile

    def grip(self, grip):
        is_grasp = not grip.stop and grip.position < self.sim.data.joint("panda_finger_joint1").qpos[0]
        super().grip(replace(grip, position=0.0) if is_grasp else grip)


@pytest.mark.parametrize("request_fields", [{"command": "release"}, PLACE_GOAL], ids=["release", "place"])
def test_an_open_franka_hand_stays_open(request_fields):
    rig = rig_for("place_box", "panda", kind=FrankaGripperRig)
    rig.sim.gripper.hold(np.array([0.04]))
    rig.run(1).call(command="enable")
    assert rig.call(**request_fields).success
    assert rig.run(1).sim.data.joint("panda_finger_joint1").qpos[0] > 0.038


def test_the_trajectory_of_a_grip_does_not_end_so_goal_time_cannot_release_it():
    rig = start_place()
    assert rig.call(**AIR_GOAL).success
    *_, closed, last = rig.grips[-1].trajectory(["finger"]).points
    assert last.time > 365 * 86400 and last.positions == closed.positions == 0
