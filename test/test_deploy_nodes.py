import json
import signal
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, PoseStamped, TransformStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rig import Rig, acting, cached_urdf, profile_of
from runs import stored, training
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from temd3_ros import Policy, Temd3Error
from temd3_ros.core.trajectory import Trajectory, Waypoint
from temd3_ros.ros.nodes.base import LATCHED
from temd3_ros.ros.transport.conversions import from_trajectory, to_point, to_time, to_trajectory
from temd3_ros.ros.transport.frames import Frames
from temd3_ros.sim.servo_arm import ServoArm
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.fetch.skill import FetchSkill

# The tests share two cores, so this arm's driver is given longer than a real one to be heard.
MY_BENCH = """
table: {centre: [0.47, 0, 0]}
workspace: {low: [0.25, -0.3, 0], high: [0.8, 0.3, 0.5]}
joint_state_topics: [joint_states, wrist/joint_states]
limits: {command_latency: 0.2, state_timeout: 1, max_latency: 0.6, object_timeout: 2}
"""


def deployed(temd3, *words):
    run = temd3("deploy", *words, "--sim", "--json")
    assert run.finish() == 0 and not run.survivors()
    return json.loads(run.output.splitlines()[-1])


def assert_gentle(result):
    assert result["rejected_messages"] == result["past_position_limit"] == result["guard_stops"] == 0
    assert result["speed_ratio"] < 1 and result["tracking_error"] < 0.1
    assert result["shaking"] < 0.002 and result["table_force"] < 60


@pytest.mark.parametrize(
    "model, arm, latency, controller",
    [
        ("fetch_reach", "fetch", 0.12, "lyrical"),
        ("fetch_reach", "panda", 0, "jazzy"),
        ("fetch_push", "fetch", 0, "jazzy"),
        ("fetch_pick_and_place", "panda", 0, "lyrical"),
        ("fetch_pick_and_place", "fetch", 0.08, "jazzy"),
    ],
)
def test_shipped_policies_work_through_the_topics(temd3, model, arm, latency, controller):
    settings = [f"latency={latency}", f"controller={controller}"]
    result = deployed(temd3, model, "--arm", arm, "--episodes", 5, "--set", *settings)
    assert result["episodes"] == 5 and result["success_rate"] >= (1 if model == "fetch_reach" else 0.8)
    assert model != "fetch_reach" or result["median_distance"] < 0.01
    assert -50 < result["mean_return"] < -1
    assert_gentle(result)


def test_an_untrained_policy_fails():
    untrained = training(task="FetchReach-v4").learner.policy
    assert not any(Rig(acting(untrained)).play(range(5)).successes)


def test_a_simulation_is_silent_on_a_real_robots_topics(temd3, probe):
    commands = probe.listen(JointTrajectory, "/scaled_joint_trajectory_controller/joint_trajectory")
    states = probe.listen(JointState, "/joint_states")
    simulated = probe.listen(JointTrajectory, "/temd3/joint_trajectory")
    run = temd3("deploy", "fetch_reach", "--sim", "--arm", "ur5", "--episodes", 8, "--set", "real_time_factor=0.2")
    probe.until(lambda: simulated and probe.node.count_publishers("/temd3/joint_states"))
    outside = [name for name, _ in probe.node.get_topic_names_and_types() if probe.node.count_publishers(name)]
    probe.release("/temd3/arm_sim")
    probe.until(lambda: run.popen.poll() is not None)
    assert run.finish() == 0 and "success 100%" in run.output
    assert commands == states == []
    assert {name for name in outside if not name.startswith("/temd3/")} <= {
        "/diagnostics",
        "/parameter_events",
        "/rosout",
    }


class Cell:
    """A robot as its own driver would show it: split, shuffled, without velocities, on the wall clock."""

    def __init__(self, probe, name, reliability=ReliabilityPolicy.RELIABLE):
        self.probe, profile = probe, profile_of(name)
        self.arm = ServoArm(profile, cached_urdf(profile.urdf), FetchSkill("FetchReach-v4", profile))
        Path("mine.yaml").write_text(f"extends: {name}{MY_BENCH}")
        qos = QoSProfile(depth=5, reliability=reliability)
        self._states = [
            probe.node.create_publisher(JointState, f"/cell/{topic}joint_states", qos) for topic in ("", "wrist/")
        ]
        self._goals = probe.node.create_publisher(PointStamped, "/cell/goal", 1)
        probe.node.create_publisher(String, "/cell/robot_description", LATCHED).publish(
            String(data=cached_urdf(profile.urdf).text())
        )
        self.commands = []
        probe.node.create_subscription(JointTrajectory, f"/cell/{profile.trajectory_topic}", self._on_command, 1)
        self._reports = probe.listen(DiagnosticArray, "/diagnostics")
        # The controller's clock is its own, and its stamps tell it.
        self._origin, self.reporting = time.monotonic() - self.arm.time, True
        probe.node.create_timer(0.01, self._step)

    @property
    def status(self):
        return self._reports[-1].status[0].message if self._reports else ""

    def wait_for(self, text, meanwhile=None):
        self.probe.until(lambda: text in self.status, meanwhile=meanwhile)

    def enable(self):
        self.probe.until(lambda: self.probe.call(SetBool, "/cell/enable", data=True).success)

    def send_goal(self, position, frame=None):
        goal = PointStamped(point=to_point(position))
        goal.header.frame_id = self.arm.profile.base_frame if frame is None else frame
        self._goals.publish(goal)

    def start(self, position, frame=None):
        self.enable()
        self.wait_for("ready")
        self.wait_for("running", lambda: self.send_goal(position, frame))

    def _on_command(self, message):
        self.commands.append(message)
        self.arm.advance(time.monotonic() - self._origin - self.arm.time)
        self.arm.send(self.arm.arm, from_trajectory(message))

    def _step(self):
        self.arm.advance(time.monotonic() - self._origin - self.arm.time)
        names, positions = self.arm.names[::-1], self.arm.positions[::-1].tolist()
        if self.reporting:
            header = Header(stamp=to_time(self.arm.time))
            self._states[0].publish(JointState(header=header, name=names[3:], position=positions[3:]))
            self._states[1].publish(
                JointState(header=header, name=names[:3], position=positions[:3], velocity=[np.nan] * 3)
            )


def deploy_real(temd3, model="fetch_reach"):
    return temd3("deploy", model, "--arm", "mine.yaml", "--namespace", "cell")


@pytest.mark.parametrize("reliability", [ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT], ids=str)
def test_a_real_arm_moves_only_when_asked_and_slowly_at_first(temd3, probe, reliability):
    cell, goal = Cell(probe, "ur5", reliability), np.array([0.6, 0.15, 0.25])
    run = deploy_real(temd3)
    cell.wait_for("refused a goal: the node is disabled", lambda: cell.send_goal(goal))
    assert not probe.call(Trigger, "/cell/home").success
    cell.enable()
    for position, frame, cause in [
        (goal, "camera", "camera"),
        (goal, "", "no frame_id"),
        (goal * np.nan, None, "not finite"),
        (goal * 3, None, "outside"),
    ]:
        cell.wait_for(cause, lambda position=position, frame=frame: cell.send_goal(position, frame))
    assert cell.commands == []
    cell.start(goal)
    probe.spin(0.8)
    assert 0 < cell.arm.extremes.speed_ratio < 0.11
    assert not probe.set_parameter("/cell/policy", "speed", 2.0).successful
    assert probe.set_parameter("/cell/policy", "speed", 1).successful
    cell.wait_for("at goal")
    assert np.linalg.norm(cell.arm.tool() - goal) < 0.01 and cell.arm.extremes.rejected_messages == 0
    assert probe.set_parameter("/cell/policy", "explore", True).successful
    cell.reporting = False
    cell.wait_for("held: the state of")
    assert "θ" in run.output and "is stale" in run.output and "outside the workspace" in run.output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_mid_motion_leaves_the_arm_at_rest(temd3, probe, number):
    cell, goal = Cell(probe, "ur5"), np.array([0.7, 0.28, 0.45])
    run = deploy_real(temd3)
    cell.start(goal)
    probe.until(lambda: np.abs(cell.arm.velocities).max() > 0.1)
    run.signal(number)
    probe.until(lambda: run.popen.poll() is not None)
    probe.spin(1)
    assert run.finish() == (-number if number == signal.SIGKILL else 130)
    assert np.abs(cell.arm.velocities).max() < 1e-3 and np.linalg.norm(cell.arm.tool() - goal) > 0.1
    assert number == signal.SIGKILL or "disabled: shutting down" in run.output


def test_a_node_whose_launcher_is_killed_disables_itself_and_ends(temd3, probe):
    cell = Cell(probe, "ur5")
    run = deploy_real(temd3)
    cell.start(np.array([0.7, 0.28, 0.45]))
    run.children()
    run.popen.kill()
    probe.until(lambda: not run.survivors())
    assert "disabled: shutting down" in run.output


def test_a_second_policy_node_cannot_enable_and_other_software_takes_the_controller(temd3, node, probe):
    cell = Cell(probe, "ur5")
    deploy_real(temd3)
    names = ["__ns:=/cell", "__node:=second", "enable:=enable_second", "goal:=other_goal", "/diagnostics:=/other"]
    node("policy", *(word for name in names for word in ("-r", name)), model="fetch_reach", arm="mine.yaml")
    cell.start(np.array([0.7, 0.28, 0.45]))
    probe.until(lambda: probe.node.count_subscribers(f"/cell/{cell.arm.profile.trajectory_topic}_policy") == 2)
    probe.spin(2)
    assert "another policy node" in probe.call(SetBool, "/cell/enable_second", data=True).message
    other = probe.publisher(JointTrajectory, f"/cell/{cell.arm.profile.trajectory_topic}")
    probe.spin(2)
    home = to_trajectory(Trajectory(cell.arm.profile.joints, [Waypoint(3.0, np.array(cell.arm.profile.home))]))
    cell.wait_for("held: other software", lambda: other.publish(home))
    probe.spin(3.5)
    np.testing.assert_allclose(cell.arm.positions, cell.arm.profile.home, atol=1e-3)


@pytest.mark.skipif(find_spec("tf2_ros") is None, reason="tf2_ros is not installed")
def test_a_pose_is_placed_where_its_camera_was_when_it_was_seen(probe):
    from tf2_ros import TransformBroadcaster

    frames, broadcaster = Frames(probe.node, "base_link"), TransformBroadcaster(probe.node)

    def place(stamp):
        for second in (10.0, 11.0):
            camera = TransformStamped(header=Header(stamp=to_time(second), frame_id="base_link"), child_frame_id="eye")
            camera.transform.translation.x = second
            broadcaster.sendTransform(camera)
        probe.spin(0.3)
        return frames.to_base("eye", np.zeros(3), np.array([0.0, 0, 0, 1]), stamp)[0][0]

    probe.spin(1)
    assert place(10.25) == pytest.approx(10.25)
    with pytest.raises(Temd3Error, match="not known at its stamp"):
        place(12.0)


@pytest.mark.skipif(find_spec("tf2_ros") is None, reason="tf2_ros is not installed")
def test_a_goal_may_come_in_any_frame_that_tf2_knows(temd3, probe):
    from tf2_ros import StaticTransformBroadcaster

    cell, camera = Cell(probe, "ur5"), TransformStamped(child_frame_id="camera")
    camera.header.frame_id, camera.transform.translation.x = "base_link", 0.5
    camera.transform.rotation.z = camera.transform.rotation.w = 0.5**0.5
    StaticTransformBroadcaster(probe.node).sendTransform(camera)
    deploy_real(temd3)
    cell.start(np.array([0.1, -0.05, 0.2]), "camera")
    cell.wait_for("at goal")
    assert np.linalg.norm(cell.arm.tool() - [0.55, 0.1, 0.2]) < 0.01


@pytest.mark.skipif(find_spec("control_msgs") is None, reason="control_msgs is not installed")
@pytest.mark.parametrize("kind", ["GripperCommand", "ParallelGripperCommand"])
def test_a_gripper_action_gets_one_goal_for_each_change_and_a_stall_is_a_grasp(temd3, probe, kind):
    from control_msgs import action
    from rclpy.action import ActionServer

    cell, asked = Cell(probe, "panda"), []

    def execute(handle):
        command = handle.request.command
        position, effort = (
            (command.position, command.max_effort) if kind[0] == "G" else (*command.position, *command.effort)
        )
        asked.append((round(position, 4), effort))
        cell.arm.gripper.hold(np.array([max(position, 0.025)]))  # stalls on the block
        handle.abort()
        return getattr(action, kind).Result(stalled=True)

    ActionServer(probe.node, getattr(action, kind), "/cell/panda_gripper/gripper_action", execute)
    block = PoseStamped()
    block.header.frame_id, block.pose.position = "panda_link0", to_point([0.51, 0.0, 0.025])
    poses = probe.node.create_publisher(PoseStamped, "/cell/object_pose", 1)
    probe.node.create_timer(0.05, lambda: poses.publish(block))
    deploy_real(temd3, "fetch_pick_and_place")
    cell.start(np.array([0.5, 0.0, 0.3]))
    probe.set_parameter("/cell/policy", "speed", 1)
    probe.until(lambda: (0.039, 40.0) in asked and asked[-1] == (0.0235, 40.0))  # by width, as Franka's hand needs
    count = len(cell.commands)
    probe.until(lambda: len(cell.commands) > count + 25)
    assert cell.status.startswith("running") and all(a != b for a, b in pairwise(asked))


def test_training_through_the_arm_stores_the_actions_that_were_taken(temd3):
    run = temd3(
        "train",
        "--transport",
        "arm",
        "--init",
        "fetch_reach",
        "--steps",
        150,
        "--out",
        "run",
        "--set",
        "test_episodes=4",
        "eval_episodes=4",
    )
    assert run.finish() == 0 and "θ" in run.output and not run.survivors()
    rows = stored("run", state_size=16)
    assert len(rows) == 150 and rows.steps_left.tolist() == [*range(49, -1, -1)] * 3
    moves = (rows.states[:, 1] - rows.states[:, 0])[:, at.GRIPPER]
    fits = [np.corrcoef(moves.ravel(), np.roll(rows.action[:, :3], shift, 0).ravel())[0, 1] for shift in (-1, 0, 1)]
    assert np.argmax(fits) == 1, fits  # each move goes with its own row's action
    noise = rows.action - Policy.load("fetch_reach").decide(rows.states[:, 0]).action
    assert 0.02 < noise[:, :3].std() < 0.4
    assert rows.reward[-1] == 0 and rows.reward.min() == -1


def test_a_learner_on_a_real_arm_waits_for_the_operator_and_a_guard_stays_held(temd3, probe):
    cell, goal = Cell(probe, "ur5"), np.array([0.6, 0.15, 0.25])
    settings = ["real_arm=true", "arm=mine.yaml", "arm_namespace=cell"]
    run = temd3("train", "--transport", "arm", "--init", "fetch_reach", "--out", "run", "--set", *settings)
    probe.until(lambda: "Waiting for the policy node" in run.output)
    assert cell.commands == []
    cell.start(goal)
    probe.until(lambda: len(cell.commands) > 10)
    run.child("learner").suspend()
    cell.wait_for("held: the learner has")
    run.child("learner").resume()
    probe.until(lambda: "is dropped" in run.output)
    probe.spin(1)
    count = len(cell.commands)
    cell.wait_for("refused a goal", lambda: cell.send_goal(goal))
    assert len(cell.commands) == count and cell.status.startswith("held")
