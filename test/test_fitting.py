"""`temd3 arm` and `temd3 check`, on arms of our own."""

import shlex
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose, PoseStamped
from rig import arm_of, profile_of, rig_for
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from toy_arms import FINGER, by_command, by_hand, joint, link, one_jaw, robot, second_arm, sliding, turning
from trajectory_msgs.msg import JointTrajectory

from temd3_ros import Client, Temd3Error
from temd3_ros.cli.main import main
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.fitting.driver_checks import check_driver
from temd3_ros.fitting.result import Severity
from temd3_ros.fitting.snapshot import ControllerSample, DriverSnapshot, JointSample, WrenchSample
from temd3_ros.fitting.workspace import get_reach_error
from temd3_ros.ros.nodes.base import LATCHED
from temd3_ros.ros.transport.conversions import to_time
from temd3_ros.ros.transport.detections import get_detection_pose, select_detection
from temd3_ros.scene.profile import load_profile

JOINTS = ["pan", "lift", "elbow", "twist", "flex", "roll"]
HOME = [0.0, 0.65, 1.8, 0.0, 0.69, 0.0]
MOCK_HARDWARE = (
    "<ros2_control><hardware><plugin>mock_components/GenericSystem</plugin></hardware>"
    '<joint name="pan"/></ros2_control>'
)
HANDS = {
    "sliding": (robot(), {"open": 0.04, "closed": 0, "gap": 0.08, "tip_retreat": 0}),
    "with a motor's horn": (
        robot(link("horn", FINGER, "0 0 0.02") + joint("motor", "palm", "horn", kind="continuous")),
        {"joints": ("left",), "gap": 0.08},
    ),
    "opposite": (robot(hand=sliding(opposite=True)), {"open": 0.04, "gap": 0.08, "signs": (1, -1)}),
    "turning": (robot(hand=turning()), {"open": 0, "closed": 0.8, "gap": 0.0789, "tip_retreat": 0.0167}),
    "five joints, one jaw": (robot(hand=one_jaw(), five=True), {"open": 0.07, "gap": 0.07}),
}


@pytest.mark.parametrize("hand", HANDS)
def test_a_written_profile_measures_the_hand_and_places_the_box(hand):
    urdf, expected = HANDS[hand]
    profile = load_profile(path := by_command(urdf), simulated=False)
    assert list(profile.joints) == [name for name in JOINTS if name != "twist" or "five" not in hand]
    assert {key: getattr(profile.gripper, key) for key in expected} == expected
    assert profile.gripper.finger_size == (0.02, 0.01) and bool(profile.gripper.fixed_finger) == ("one jaw" in hand)
    assert main(["check", path, "--episodes", "0"]) == 0
    summary = rig_for("place_box", path, camera="ordinary").play(range(2)).summary()
    assert summary["success_rate"] == 1 and summary["median_distance"] < 0.004


def test_turning_fingers_press_with_the_profiles_force():
    rig = rig_for("place_box", by_command(HANDS["turning"][0]), changes={"gripper": {"force": 25}})
    model, data, force, presses = rig.sim.model, rig.sim.data, np.zeros(6), []
    for _ in rig.trial.play(0):
        rig.cycle()
        if rig.executor.hand.held:
            presses.append(0.0)
            for index in np.flatnonzero(
                (model.geom_bodyid[data.contact.geom] == model.body("left_pad").id).any(axis=1)
            ):
                mujoco.mj_contactForce(model, data, index, force)
                presses[-1] += force[0]
    assert 18 < np.median(presses) < 28 and max(presses) < 60


def test_a_shape_beyond_the_fingertips_is_refused_by_name(refused):
    bubble = link("bubble", '<sphere radius="0.15"/>') + joint("bolt", "palm", "bubble", kind="fixed")
    Path("toy.urdf").write_text(robot(bubble))
    assert "bubble reaches 30 mm beyond" in refused(
        "arm", "--urdf", "toy.urdf", "--table", 0.4, 0, 0, "--out", "a.yaml"
    )


def test_a_fixed_finger_cannot_push():
    with pytest.raises(Temd3Error, match="one of these is fixed"):
        rig_for("push_box", by_command(robot(hand=one_jaw())))


def test_a_hanging_arm_with_a_bare_tool_reaches_all_of_its_workspace():
    mount = '<link name="world"/>' + joint("mount", "world", "base_link", "0 0 1", kind="fixed", rpy="3.1416 0 0")
    path = by_command(robot(mount, hand=""), table=(0.35, 0, 0.1))
    envelope = Envelope(arm_of(path))
    profile = envelope.arm.profile
    assert (profile.base_frame, profile.tool_offset, profile.gripper) == ("world", 0.05, None)
    assert not any(
        get_reach_error(envelope, point) for point in np.random.default_rng(0).uniform(*envelope.box, (50, 3))
    )
    assert rig_for("Reach", path).play(range(3)).summary()["success_rate"] == 1


def test_the_printed_command_quotes_the_profiles_path(capsys):
    by_command(robot(hand=""), "--out", "my arm; $1.yaml")
    assert shlex.split(capsys.readouterr().out.rpartition("Next: ")[2]) == ["temd3", "check", "my arm; $1.yaml"]


def test_a_missing_speed_limit_is_supplied_and_pointed_out():
    path = by_command(robot().replace('velocity="2"', 'velocity="0"', 1))
    assert arm_of(path).top_speed[:2].tolist() == [1, 2] and "gives pan no speed limit" in Path(path).read_text()


def test_the_command_asks_where_it_must_choose_and_replaces_nothing(refused):
    Path("two.urdf").write_text(robot(second_arm()))
    words = ("arm", "--urdf", "two.urdf", "--out", "two.yaml", "--table")
    assert "--tool b_palm or --tool palm" in refused(*words, 0.42, 0, 0)
    assert "not millimetres" in refused(*words, 420, 0, 0, "--tool", "palm")
    assert "middle of its reach is near --table 0." in refused(*words, 1.5, 0, 0, "--tool", "palm")
    assert main([*words, "0.42", "0", "-0.01", "--tool", "b_palm"]) == 0
    assert (profile_of("two.yaml").base_frame, profile_of("two.yaml").joints[0]) == ("b_base_link", "b_pan")
    assert "--force" in refused(*words, 0.42, 0, 0, "--tool", "palm")


@pytest.mark.parametrize(
    "more, row",
    [
        ("tool_offset: 0.09", "set `tip_length: 0.0300`"),
        ("gripper: {joints: [left], open: 0.04, gap: 0.1, topic: t}", "80 mm apart at `open`"),
        ("gripper: {joints: [left], open: 0, closed: 0.04, gap: 0.08, topic: t}", "swap the two"),
        ("tool_frame: plam", "Did you mean 'palm'"),
    ],
)
def test_check_says_what_to_fix(capsys, more, row):
    assert main(["check", by_hand(robot(), more)]) == 1
    assert any(line.startswith("FIX") and row in line for line in capsys.readouterr().out.splitlines())


def test_check_rehearses_through_the_nodes(capsys):
    assert main(["check", by_hand(robot()), "--model", "fetch_reach", "--episodes", "1"]) == 0
    assert "1 of 1 goals met" in capsys.readouterr().out


def create_snapshot(arm, rate=100, late=0.0, reports=True, scaling=1.0, **changes):
    times, positions = np.arange(100, 102, 1 / rate), dict(zip(JOINTS, arm.home, strict=True)) | {"left": 0.0}
    states = [ControllerSample(time, time, JOINTS, scaling) for time in times if reports]
    values = {
        "joint_states": {"/joint_states": [JointSample(time, time - late, positions) for time in times]},
        "command_topics": ["/joint_trajectory"],
        "controllers": {"/joint_trajectory": states},
        "gripper_actions": ["/hand/grip"],
    }
    return DriverSnapshot("/", 100, 102, **(values | changes))


@pytest.mark.parametrize(
    "changes, subject, words",
    [
        ({}, None, None),
        ({"reports": False}, "controller", "not active"),
        ({"scaling": 0.5}, "controller", "50%"),
        ({"command_topics": ["/arm/joint_trajectory"]}, "controller", "the driver has arm/joint_trajectory"),
        ({"gripper_actions": []}, "gripper's driver", "nothing serves the action /hand/grip"),
        ({"active": {"/hand": False}}, "gripper's driver", "not active"),
        ({"rate": 5}, "rate", "5 Hz"),
        ({"late": 0.4}, "clock", "0.40 s late"),
        ({"description": robot().replace("0 0 0.33", "0 0 0.35")}, "driver's URDF", "20 mm"),
        ({"camera_ages": [0.6] * 20}, "camera", "0.60 s old"),
    ],
)
def test_each_fault_of_a_driver_is_found_and_no_other(changes, subject, words):
    arm = arm_of(by_hand(robot(), "gripper: {joints: [left], open: 0.04, gap: 0.08, action: hand/grip}"))
    failed = [
        row for row in check_driver(Envelope(arm), create_snapshot(arm, **changes)) if row.severity is Severity.FIX
    ]
    assert [row.subject for row in failed] == [subject] * bool(subject) and all(words in row.text for row in failed)


@contextmanager
def run_driver(probe, state_topics=("arm/states",), urdf="", delay=0.5, pose_frame="lens", simulated=False):
    """Publish joint states that are `delay` seconds late, and object poses. Yield the list of commands received."""
    commands, done, node = probe.listen(JointTrajectory, "/cell/arm/joint_trajectory"), Event(), probe.node
    node.create_publisher(String, "/cell/robot_description", LATCHED).publish(String(data=robot(urdf, hand="")))
    state_publishers = [node.create_publisher(JointState, f"/cell/{topic}", 1) for topic in state_topics]
    poses = node.create_publisher(PoseStamped, "/cell/object_pose", 1)
    clock = node.create_publisher(Clock, "/clock", 1)
    start_time = time.time()

    def publish():
        while not done.is_set():
            now = 10 + (time.time() - start_time) / 2 if simulated else time.time()
            clock.publish(Clock(clock=to_time(now if simulated else 5.0)))
            state, pose = JointState(name=JOINTS, position=HOME), PoseStamped()
            state.header.stamp = to_time(now - delay)
            pose.header.frame_id, pose.header.stamp = pose_frame, to_time(now - 0.2)
            for publisher in state_publishers:
                publisher.publish(state)
            poses.publish(pose)
            probe.spin(0.02)

    thread = Thread(target=publish)
    thread.start()
    try:
        yield commands
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize(
    "topic, frame, noise, severity, words",
    [
        ("/wrench", "tool0", 0.2, "ok", "125 Hz"),
        ("/wrench", "tool0", 2.0, "note", "`insert` needs"),
        ("/wrench", "tool0", 0.0, "FIX", "exactly zero"),
        ("/wrench", "forearm_link", 0.2, "FIX", "mislabelled"),
        ("/wrench", "tool0_controller", 0.2, "FIX", "`wrench.frame`"),
        ("/sensor/wrench", "tool0", 0.2, "FIX", "the driver has sensor/wrench"),
    ],
)
def test_each_fault_of_a_force_sensor_is_found(topic, frame, noise, severity, words):
    values = np.random.default_rng(0).normal(0, noise, (125, 6)).tolist()
    samples = [WrenchSample(row, frame, 1 + index / 125, 1 + index / 125) for index, row in enumerate(values)]
    results = check_driver(Envelope(arm_of("ur5")), DriverSnapshot("/", 1.0, 2.0, wrenches={topic: samples}))
    result = next(result for result in results if result.subject == "wrench")
    assert result.severity.value == severity and words in result.text


def test_a_running_driver_is_described_and_checked_without_a_command(probe, capsys):
    with run_driver(probe) as commands:
        assert main(["arm", "--table", "0.42", "0", "0", "--out", "live.yaml", "--namespace", "/cell"]) == 0
        assert main(["check", "live.yaml", "--live", "--namespace", "/cell"]) == 1
    profile, (table, error) = profile_of("live.yaml"), capsys.readouterr()
    assert (profile.trajectory_topic, profile.joint_state_topics) == ("arm/joint_trajectory", ("arm/states",))
    assert "clock" in error and "camera" in error and "controller" not in error and "'lens'" in table and not commands


def test_a_driver_on_simulated_time_is_checked_on_that_clock(probe):
    from temd3_ros.ros.snapshot import capture_driver_snapshot

    with run_driver(probe, delay=0, pose_frame="base_link", simulated=True):
        snapshot = capture_driver_snapshot("/cell", "base_link")
    assert snapshot.simulated_clock and np.median(snapshot.camera_ages) == pytest.approx(0.2, abs=0.05)
    assert 10 < snapshot.start_time < snapshot.joint_states["/cell/arm/states"][-1].arrival <= snapshot.end_time < 60


def test_mock_hardware_is_pointed_out_when_a_profile_is_written_and_checked():
    path = by_command(robot(MOCK_HARDWARE))
    assert "mock hardware" in Path(path).read_text()
    arm = arm_of(path)
    [row] = [row for row in check_driver(Envelope(arm), create_snapshot(arm)) if row.subject == "joint states"]
    assert row.severity is Severity.NOTE and "mock hardware" in row.text


def test_a_mock_that_a_real_arm_follows_is_never_taken_for_its_measurements(probe, node, capsys):
    topics = ("joint_states", "joint_ctrl", "joint_states_single", "joint_states_feedback")  # as in piper_ros
    path = by_hand(robot(hand=""), "gripper: null\ntrajectory_topic: arm/joint_trajectory\ntool_offset: 0.05")
    policy = node("policy", "-r", "__ns:=/cell", model="fetch_reach", arm=path)
    with run_driver(probe, topics, MOCK_HARDWARE, delay=0) as commands:
        assert main(["arm", "--table", "0.42", "0", "0", "--out", "live.yaml", "--namespace", "/cell"]) == 0
        assert main(["check", path, "--live", "--namespace", "/cell"]) == 1
        policy.wait_until(lambda: probe.node.count_subscribers("/cell/joint_states_feedback"))
        with Client("/cell") as client, pytest.raises(Temd3Error, match=r"mock hardware.*/cell/joint_states_feedback"):
            client.enable()
    assert profile_of("live.yaml").joint_state_topics == ("joint_states_feedback",) and not commands
    assert "replace it with /cell/joint_states_feedback" in capsys.readouterr().out


def create_detection(class_id=None, x=0.0, centre_x=0.0, detection_id=""):
    """With the fields of a vision_msgs/Detection3D; it has no `results` if `class_id` is None."""
    hypothesis = SimpleNamespace(class_id=class_id, score=1.0)
    result = SimpleNamespace(hypothesis=hypothesis, pose=SimpleNamespace(pose=Pose(position=Point(x=x))))
    bbox = SimpleNamespace(center=Pose(position=Point(x=centre_x)))
    return SimpleNamespace(results=[] if class_id is None else [result], bbox=bbox, id=detection_id)


@pytest.mark.parametrize(
    "detections, expected",
    [
        ([("mug", 1.0), ("box", 2.0, 3.0)], 2.0),
        ([("", 1.0)], 1.0),
        ([("box", 0.0, 3.0)], 3.0),
        ([(None, 0.0, 3.0)], 3.0),
        ([("", 1.0, 0.0, "mug"), ("", 2.0, 0.0, "box")], 2.0),
        ([("", 1.0), ("", 2.0)], "2 objects without a class_id"),
        ([("box", 1.0), ("box", 2.0)], "2 objects of class"),
        ([("", 1.0), ("mug", 2.0)], "no detection has the class"),
        ([("box",)], "a position in neither"),
    ],
)
def test_a_detection_may_lack_its_class_or_its_pose_but_is_never_guessed(detections, expected):
    detections = [create_detection(*fields) for fields in detections]
    if isinstance(expected, str):
        with pytest.raises(Temd3Error, match=expected):
            get_detection_pose(select_detection(detections, "box"))
    else:
        assert get_detection_pose(select_detection(detections, "box")).position.x == expected


def create_object_poses(probe, **source):
    from temd3_ros.core.deploy_settings import PoseSource
    from temd3_ros.ros.transport.clock import NodeClock
    from temd3_ros.ros.transport.frames import Frames
    from temd3_ros.ros.transport.object_poses import ObjectPoses

    class Camera(list):
        def hear(self, *view):
            self.append(view)

    camera, refusals, node = Camera(), [], probe.node
    frames, refused = Frames(node, "base_link"), lambda _, why: refusals.append(str(why))
    return ObjectPoses(node, frames, NodeClock(node), camera, refused, PoseSource(**source)), camera, refusals


def test_a_goal_pose_is_that_of_the_model_whichever_axis_points_up(probe):
    from temd3_ros.ros.transport.frames import Frames

    frames = Frames(probe.node, "base_link")
    y_up = np.array([0.5, 0.5, 0.5, 0.5])  # a quarter turn about x, then one about z
    assert frames.transform_goal("base_link", np.zeros(3), y_up, (0, 1, 0)).yaw == pytest.approx(np.pi / 2)
    with pytest.raises(Temd3Error, match="z axis does not point up"):
        frames.transform_goal("base_link", np.zeros(3), y_up)


def test_an_offset_is_in_the_frame_that_is_reported(probe):
    _, camera, _ = create_object_poses(probe, object_topic="tag", object_offset="0.01, 0, -0.02, 0, 0, -1.5708")
    message = PoseStamped()
    message.header.frame_id, message.pose.position.x = "base_link", 0.5
    message.pose.orientation.z = message.pose.orientation.w = 0.5**0.5
    publisher = probe.publisher(PoseStamped, "tag")
    probe.until(lambda: camera, meanwhile=lambda: publisher.publish(message))
    np.testing.assert_allclose(np.append(*camera[0][:2]), [0.5, 0.01, -0.02, 0, 0, 0, 1], atol=1e-5)


@pytest.mark.skipif(find_spec("tf2_ros") is None, reason="tf2_ros is not installed")
def test_a_tag_is_seen_once_for_each_stamp_and_not_after_it_is_lost(probe):
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    poses, camera, _ = create_object_poses(probe, object_frame="tag", object_offset=(0, 0, -0.02))
    tag, publisher = TransformStamped(child_frame_id="tag"), probe.publisher(TFMessage, "/tf")
    tag.header.frame_id, tag.header.stamp, tag.transform.translation.z = "base_link", to_time(time.time()), 0.04
    probe.until(lambda: poses.retry() or camera, meanwhile=lambda: publisher.publish(TFMessage(transforms=[tag])))
    probe.spin(0.2)
    poses.retry()
    assert len(camera) == 1 and camera[0][0].tolist() == [0, 0, 0.02]


@pytest.mark.skipif(find_spec("vision_msgs") is None, reason="vision_msgs is not installed")
def test_the_one_detection_of_the_class_is_taken_and_two_are_refused(probe):
    from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose

    def detections(*classes):
        message = Detection3DArray()
        message.header.frame_id = "base_link"
        for index, name in enumerate(classes):
            result = ObjectHypothesisWithPose()
            result.hypothesis.class_id, result.pose.pose.position.x = name, float(index)
            message.detections.append(Detection3D(results=[result]))
        return message

    _, camera, refusals = create_object_poses(probe, object_class="box")
    publisher = probe.publisher(Detection3DArray, "detections")
    probe.until(lambda: refusals, meanwhile=lambda: publisher.publish(detections("box", "box")))
    assert "2 objects" in refusals[0] and not camera
    probe.until(lambda: camera, meanwhile=lambda: publisher.publish(detections("mug", "box")))
    assert camera[0][0].tolist() == [1, 0, 0]


def test_no_parameter_has_a_range_that_stops_rqt(probe):
    from temd3_ros.core.deploy_settings import ArmSimSettings
    from temd3_ros.ros.nodes.parameters import declare

    declare(probe.node, ArmSimSettings())
    assert not probe.node.describe_parameter("seed").integer_range
    assert probe.node.describe_parameter("episodes").integer_range[0].to_value == 10**9
