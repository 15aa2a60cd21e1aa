"""Commanding a simulated arm through the interactive markers, with no viewer."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped
from std_msgs.msg import Float64
from viewer_clients import ControlsClient, SceneClient, list_layout_topics

from temd3_ros.ros.transport.conversions import from_point, to_point
from temd3_ros.ros.views.plot_layout import DEPLOYMENT_PLOTS, list_curves
from temd3_ros.scene.world import wrapped

COMMON_MARKERS = {"table", "workspace", "guards", "result", "tool_axes", "goal", "trail"}


def start_deployment(temd3, probe, model):
    scene = SceneClient(probe)
    temd3("deploy", model, "--sim", "--episodes", 0)
    controls = ControlsClient(probe)
    probe.until(lambda: "tool_axes" in scene.visible and scene.joint_states)
    return scene, controls


def enable_arm(scene, controls):
    controls.click_button("enable")
    scene.wait_for_text("guards", "ready")


def compute_yaw(marker):
    return 2 * math.atan2(marker.pose.orientation.z, marker.pose.orientation.w)


def is_green(marker):
    return marker.color.g > marker.color.r


def test_a_part_is_placed_at_an_angle_by_mouse_events_and_only_once_enabled(temd3, probe):
    curves = [probe.listen(Float64, f"/temd3/metrics/{name}") for name in list_curves(DEPLOYMENT_PLOTS)]
    scene, controls = start_deployment(temd3, probe, "place_box")
    assert controls.get_markers().keys() == {"enable", "disable", "home", "release", "run place_box", "goal"}
    probe.until(lambda: {"block", "observed_part", "part_axes"} <= scene.visible.keys())  # while idle

    position = [0.55, -0.12, 0.02]
    controls.drag_goal(position, 0.7)
    for button, subject in (("run place_box", "a goal"), ("home", "to home"), ("release", "to release")):
        controls.click_button(button)
        scene.wait_for_text("refusal", f"refused {subject}: the node is disabled")
    enable_arm(scene, controls)
    assert "refusal" not in scene.visible

    controls.drag_goal(position, 0.7)
    controls.drag_goal([0.4, 0.2, 0.02], 0.0, frame="another_frame")
    controls.drag_goal([math.nan, 0.2, 0.02], 0.0)
    controls.send_feedback("run place_box", "MOUSE_DOWN")
    controls.click_button("no such button")
    probe.spin(0.5)
    assert scene.compute_joint_travel() < 0.002 and scene.get_text("guards").startswith("ready")
    assert from_point(controls.get_markers()["goal"].pose.position) == pytest.approx(position)
    assert set(np.diff([update.seq_num for update in controls.updates])) == {1}

    controls.click_button("run place_box")
    probe.until(lambda: "goal" in scene.visible)
    assert not is_green(scene.visible["goal"])
    scene.wait_for_text("result", "last attempt: success")
    probe.spin(0.3)
    part = scene.visible["block"]
    assert math.dist(from_point(part.pose.position), position) < 0.01
    assert abs(wrapped(compute_yaw(part) - 0.7, 2)) < math.radians(10)
    assert is_green(scene.visible["goal"]) and "trail" in scene.visible
    assert all(np.isfinite(values := [message.data for message in curve]).all() and max(values) > 0 for curve in curves)
    names = {"refusal", "block", "observed_part", "part_axes", "actor1", "actor2"}
    scene.check_scene("panda_link0", COMMON_MARKERS | names)

    controls.click_button("home")
    scene.wait_for_text("guards", "homing")
    controls.click_button("disable")
    scene.wait_for_text("guards", "disabled")


def test_the_handle_starts_at_the_simulated_hole_and_the_peg_is_drawn_in_it(temd3, probe):
    scene, controls = start_deployment(temd3, probe, "insert_peg")
    probe.until(lambda: "fixture" in scene.visible)
    mouth = from_point(scene.visible["fixture"].pose.position)
    probe.until(lambda: math.dist(from_point(controls.get_markers()["goal"].pose.position), mouth) < 0.004)
    enable_arm(scene, controls)
    controls.click_button("run insert_peg")
    scene.wait_for_text("result", "last attempt: success")
    probe.spin(0.3)
    assert math.dist(from_point(scene.visible["goal"].pose.position), mouth) < 0.004
    assert math.dist(from_point(scene.visible["peg"].pose.position), mouth) < 0.003  # half of it is inside


def test_publish_point_sets_a_goal_and_its_refusal_is_shown(temd3, probe):
    scene, controls = start_deployment(temd3, probe, "fetch_reach")
    (tool,) = (probe.publisher(*topic) for topic in list_layout_topics("Tools"))
    goal = PointStamped(point=to_point([0.6, 0.2, 0.4]))  # a click on the table
    goal.header.frame_id = controls.frame
    scene.wait_for_text("refusal", "the node is disabled", meanwhile=lambda: tool.publish(goal))
    enable_arm(scene, controls)
    tool.publish(goal)
    scene.wait_for_text("guards", "at goal")
    scene.check_scene("base_link", COMMON_MARKERS | {"refusal", "actor1", "actor2"})
    assert is_green(scene.visible["goal"]) and scene.visible["goal"].pose.position.y == pytest.approx(0.2)
