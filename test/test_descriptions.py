"""Descriptions as vendors and exporters write them: each works as the plain one does, or is refused by name."""

import os
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pinocchio as pin
import pytest
from rig import Rig, always, arm_of, rig_for
from toy_arms import FINGER, INERTIAL, MIMIC, PALM, box_mesh, by_hand, joint, link, robot, second_arm, sliding

from temd3_ros import Temd3Error
from temd3_ros.control.arm import build_model
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.mode import Mode
from temd3_ros.scene.solids import hull, solids_of
from temd3_ros.scene.urdf import load_urdf
from temd3_ros.scene.world import from_rpy

PLAIN = robot()
GRIPPER = "gripper: {{joints: {}, open: {}, gap: {}, finger_size: [0.02, 0.01], topic: fingers{}}}".format
CONTROL = '<ros2_control><joint name="pan"><command_interface name="{}">{}</command_interface></joint></ros2_control>'


def create_same_named_meshes():
    return PLAIN.replace(PALM, box_mesh("a/m.stl", (0.05, 0.11, 0.02))).replace(FINGER, box_mesh("b/m.stl"))


def create_text_mesh(text):
    Path("pad.stl").write_text(text)
    return PLAIN.replace(FINGER, '<mesh filename="pad.stl"/>')


def create_mounted_robot(rpy, at="0 0 0"):
    return robot('<link name="world"/>' + joint("mount", "world", "base_link", at, kind="fixed", rpy=rpy))


def create_quaternion_robot(text, version="1.1"):
    origin = f'<origin quat_xyzw="{text}"/>'
    mount = f'<joint name="mount" type="fixed"><parent link="palm"/><child link="camera"/>{origin}</joint>'
    camera = f'<link name="camera"><collision>{origin}<geometry>{PALM}</geometry></collision></link>'
    return robot(camera + mount).replace("<robot", f'<robot version="{version}"')


ACCEPTED = {
    "plain": lambda: PLAIN,
    "collada in millimetres": lambda: PLAIN.replace(FINGER, box_mesh("pad.dae", unit=0.001)),
    "mirrored mesh": lambda: PLAIN.replace(FINGER, box_mesh("pad.obj").replace("/>", ' scale="1 -1 1"/>')),
    "two meshes of one name": create_same_named_meshes,
    "flat mesh": lambda: PLAIN.replace(PALM, box_mesh("palm.stl", (0.05, 0.11, 0))),
    "no efforts": lambda: PLAIN.replace('effort="80"', 'effort="0"').replace('effort="70"', 'effort="0"'),
    "no inertials": lambda: PLAIN.replace(INERTIAL, ""),
    "impossible inertia": lambda: PLAIN.replace('ixy="0"', 'ixy="0.002"', 1),
    "namespaces": lambda: robot("<gazebo><sensor:ray/></gazebo>").replace("<robot", '<robot xmlns="http://ros.org"'),
    "dashes in comments": lambda: robot("<!-- ---- wrist ---- --><!----- a -- b ----->"),
    "floating base": lambda: robot('<link name="odom"/>' + joint("free", "odom", "base_link", kind="floating")),
    "floating prop": lambda: robot(link("prop", PALM) + joint("free", "base_link", "prop", kind="floating")),
    "bench": lambda: robot(
        link("bench", '<box size="1.5 1 0.05"/>', "0.3 0 -0.025") + joint("bolt", "base_link", "bench", kind="fixed")
    ),
}


@pytest.mark.parametrize("quirk", ACCEPTED)
def test_a_quirky_description_places_the_box(quirk):
    summary = rig_for("place_box", by_hand(ACCEPTED[quirk]())).play([0]).summary()
    assert summary["success_rate"] == 1 and summary["median_distance"] < 0.004


REFUSED = {
    "Git LFS pointer": (lambda: create_text_mesh("version https://git-lfs.github.com/spec/v1\n"), ""),
    "pad.stl cannot be read": (lambda: create_text_mesh("solid"), ""),
    "70 m long": (lambda: PLAIN.replace(FINGER, box_mesh("pad.stl", unit=0.001)), ""),
    "not on this machine": (lambda: PLAIN.replace(FINGER, '<mesh filename="package://absent/pad.stl"/>'), ""),
    "right mimics 'lft'": (lambda: PLAIN.replace(MIMIC, '<mimic joint="lft"/>'), ""),
    'velocity="${v}">, which should be a number': (lambda: PLAIN.replace('velocity="2"', 'velocity="${v}"'), ""),
    "should be 3 numbers": (lambda: PLAIN.replace("0 0 0.18", "0 0 0,18"), ""),
    'add version="1.1"': (lambda: create_quaternion_robot("0 0 1 1", version="1.0"), ""),
    "not all zero": (lambda: create_quaternion_robot("0 0 0 0"), ""),
    "give only one of them": (lambda: create_quaternion_robot('0 0 0 1" rpy="0 0 0'), ""),
    "two links named palm": (lambda: robot(link("palm")), ""),
    "joint_limits: {pan: {velocity": (lambda: PLAIN.replace('velocity="2"', 'velocity="0"'), ""),
    "tilted 30° from world": (lambda: create_mounted_robot("0 0.5236 0"), ""),
    "signs: [1, -1]": (lambda: robot(hand=sliding(opposite=True)), GRIPPER("[left, right]", 0.04, 0.08, "")),
    "puts left at 40": (lambda: PLAIN, GRIPPER("[left]", 40, 0.08, "")),
    "gripper.gap is 80, but that is beyond 0.5 m": (lambda: PLAIN, GRIPPER("[left]", 0.04, 80, "")),
    "not millimetres": (lambda: PLAIN, "table: {centre: [0.42, 0, -20]}"),
    "2 m below the `workspace`": (lambda: PLAIN, "table: {centre: [0.42, 0, -2]}"),
    "at most 3 values": (lambda: PLAIN, "table: {centre: [0,42, 0, 0]}"),
    "table.centre has too few values": (lambda: PLAIN, "table: {centre: [0.42, 0]}"),
    "radians, not degrees": (lambda: PLAIN, "home: [0, 37, 103, 0, 40, 0]"),
    "turret is inside the table": (
        lambda: PLAIN.replace(link("turret"), link("turret", '<sphere radius="0.05"/>', "0.2 0.2 -0.33")),
        "",
    ),
    "a collision between post and fore": (
        lambda: robot(
            link("post", '<sphere radius="0.02"/>') + joint("bolt", "base_link", "post", "0.33 0 0.48", kind="fixed")
        ),
        "",
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_work_is_refused_in_one_line(cause):
    urdf, more = REFUSED[cause]
    with pytest.raises(Temd3Error) as refusal:
        rig_for("place_box", by_hand(urdf(), more))
    message = str(refusal.value).replace("fore and post", "post and fore")
    assert cause in message and "\n" not in message


@pytest.mark.parametrize(
    "urdf, more",
    [
        (PLAIN.replace("<!--pan-->", '<safety_controller soft_lower_limit="-0.2" soft_upper_limit="0.2"/>'), ""),
        (robot(CONTROL.format("position", '<param name="min">-0.2</param><param name="max">0.2</param>')), ""),
        (PLAIN, "joint_limits: {pan: {lower: -0.2, upper: 0.2}}"),
    ],
    ids=["soft", "ros2_control", "profile"],
)
def test_a_joint_keeps_to_the_tightest_of_its_limits(urdf, more):
    rig = Rig(arm=by_hand(urdf, more)).start((0, 0.2, 0)).run(4)
    assert 0.14 < rig.sim.positions[rig.sim.names.index("pan")] < 0.151


def test_a_profile_supplies_a_missing_limit_but_loosens_none():
    urdf = robot(CONTROL.format("velocity", '<param name="max">0.7</param>')).replace('velocity="2"', 'velocity="0"', 2)
    arm = arm_of(by_hand(urdf, "joint_limits: {lift: {velocity: 0.5}, elbow: {velocity: 9, upper: 9}}"))
    assert arm.top_speed[:3].tolist() == [0.7, 0.5, 2] and arm.upper[2] == 2.95


@pytest.mark.parametrize("quaternion", [(0, 0, 1, 1), (0, 1, 0, 1), (0.5, -0.5, 0.5, 0.5), (0.1, -0.7, 0.3, -0.2)])
def test_quat_xyzw_rotates_joints_and_collision_shapes(quaternion):
    expected = pin.Quaternion(np.array(quaternion, float)).normalized().matrix()
    urdf = load_urdf(create_quaternion_robot(" ".join(map(str, quaternion))))
    model = build_model(urdf)
    palm, camera = (model.frames[model.getFrameId(name)].placement for name in ("palm", "camera"))
    np.testing.assert_allclose(palm.actInv(camera).rotation, expected, atol=1e-9)
    [solid] = [solid for solid in solids_of(urdf) if solid.link == "camera"]
    np.testing.assert_allclose(np.ptp(solid.corners, axis=0), np.abs(expected) @ (0.05, 0.11, 0.02), atol=1e-9)


@pytest.mark.parametrize("attribute, limit", [("acceleration", 0.5), ("deceleration", 0.5), ("jerk", 10)])
def test_commands_keep_to_the_acceleration_and_jerk_limits_of_urdf_1_2(attribute, limit):
    def measure_peak(urdf, name):
        rig = Rig(arm=by_hand(urdf, name=name)).start((0, 0.1, 0)).until_done()
        assert rig.mode is Mode.AT_GOAL
        if attribute != "jerk":
            return rig.sim.extremes.command_acceleration
        peaks = []
        for points in (message.points for message in rig.sent if all(len(p.accelerations) for p in message.points)):
            changes = np.diff([point.accelerations for point in points], axis=0)
            peaks.append(np.abs(changes / np.diff([point.time for point in points])[:, None]).max())
        return max(peaks)

    limited = PLAIN.replace('velocity="2"', f'velocity="2" {attribute}="{limit}"', 1)
    assert measure_peak(limited.replace("<robot", '<robot version="1.2"'), "limited") <= 1.001 * limit
    assert measure_peak(PLAIN, "plain") > 2 * limit


def test_a_comment_may_hold_bytes_of_another_encoding():
    Path("arm.urdf").write_bytes(robot("<!-- 90° -->").encode("cp1252"))
    assert load_urdf("arm.urdf").text() == load_urdf(PLAIN).text()


def test_a_second_arm_must_be_reported_or_placed():
    def omit_second_arm(names, positions):
        return zip(*[pair for pair in zip(names, positions, strict=True) if not pair[0].startswith("b_")], strict=True)

    rig = Rig(arm=by_hand(robot(second_arm())))
    rig.report_joints = omit_second_arm
    with pytest.raises(Temd3Error, match=r"no joint state has named b_pan.*other_joints"):
        rig.start()
    rig.report_joints = lambda names, positions: (names, positions)
    assert rig.start().run(3).mode is Mode.AT_GOAL


def test_links_that_are_only_near_at_home_are_still_guarded():
    post = link("post", '<sphere radius="0.02"/>') + joint("bolt", "base_link", "post", "0.33 0.052 0.48", kind="fixed")
    envelope = Envelope(arm := arm_of(by_hand(robot(post))))
    assert "post" in envelope.path_fault(arm.home, arm.home + np.eye(6)[0] * 0.2).message
    assert envelope.path_fault(arm.home, arm.home - np.eye(6)[0] * 0.2) is None


def test_the_simulator_and_the_guard_have_every_mesh_at_its_size():
    urdf = create_same_named_meshes().replace(
        '<cylinder radius="0.025" length="0.24"/>', box_mesh("r.dae", (0.04, 0.04, 0.2), 0.01)
    )
    rig = Rig(always(0, 0, 0, 0), arm=by_hand(urdf))
    sizes = {solid.link: np.ptp(solid.corners, axis=0) for solid in solids_of(rig.arm.urdf)}
    for name, size in {"fore": (0.04, 0.04, 0.2), "palm": (0.05, 0.11, 0.02)}.items():
        geom = rig.sim.model.body(name).geomadr[0]
        assert rig.sim.model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH
        np.testing.assert_allclose(sizes[name], size, atol=1e-6)
        np.testing.assert_allclose(np.sort(2 * rig.sim.model.geom_aabb[geom, 3:]), np.sort(size), atol=1e-4)


def test_a_finely_cut_cone_has_a_hull():
    turns = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    cone = np.vstack([[0, 0, 0.1], 0.05 * np.transpose([np.cos(turns), np.sin(turns), 0 * turns])])
    np.testing.assert_allclose(np.ptp(hull(cone).points(), axis=0), 0.1, atol=0.001)


def test_roll_pitch_and_yaw_are_those_of_ros():
    np.testing.assert_allclose(from_rpy([0.3, -0.7, 2.0]), pin.rpy.rpyToMatrix(0.3, -0.7, 2.0), atol=1e-12)


@pytest.mark.parametrize("sourced", [False, True], ids=["checkout", "sourced"])
def test_xacro_is_expanded_with_its_arguments_and_packages(monkeypatch, sourced):
    package = Path("prefix/share/toy_description" if sourced else "checkout").absolute()
    box_mesh(package / "pad.stl")
    (package / "package.xml").write_text("<package><name>toy_description</name></package>")
    (package / "parts.xacro").write_text(PLAIN.replace(FINGER, '<mesh filename="package://toy_description/pad.stl"/>'))
    top = (Path.cwd() if sourced else package) / "toy.xacro"
    top.write_text(
        '<robot name="toy" xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="$(arg stand)"/>'
        '<xacro:include filename="$(find toy_description)/parts.xacro"/>'
        + joint("mount", "$(arg stand)", "base_link", "0 0 ${1/4}", kind="fixed")
        + "</robot>"
    )
    if sourced:
        with pytest.raises(Temd3Error, match="needs the package toy_description"):
            load_urdf(f"{top} stand:=desk")
        index = Path("prefix/share/ament_index/resource_index/packages")
        index.mkdir(parents=True)
        (index / "toy_description").touch()
        monkeypatch.setenv("AMENT_PREFIX_PATH", str(Path("prefix").absolute()))
    urdf = load_urdf(f"{top} stand:=desk")
    assert urdf.root_link == "desk" and sum(solid.mesh is not None for solid in solids_of(urdf)) == 2
    with pytest.raises(Temd3Error, match=r"stand.*NAME:=VALUE"):
        load_urdf(str(top))


def test_a_pinocchio_that_ros_has_on_its_paths_does_not_shadow_ours():
    Path("ros/pinocchio").mkdir(parents=True)
    Path("ros/pinocchio/__init__.py").write_text("raise ImportError('built for numpy 1')")
    for name in ("libeigenpy.so", "libcoal.so", "libpinocchio_default.so", "liboctomap.so.1.10"):
        Path("ros", name).write_text("another build")
    paths = {key: f"{Path('ros').absolute()}:{os.environ.get(key, '')}" for key in ("PYTHONPATH", "LD_LIBRARY_PATH")}

    def can_import(code):
        return subprocess.run([sys.executable, "-c", code], env=os.environ | paths, capture_output=True).returncode == 0

    assert (
        not can_import("import coal")
        and not can_import("import pinocchio")
        and can_import("import temd3_ros.control.arm")
    )
