"""Clients that subscribe as the bundled rviz layout does, and send the feedback that rviz sends."""

import numpy as np
import yaml
from geometry_msgs.msg import PointStamped
from rclpy.qos import DurabilityPolicy, QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from visualization_msgs.msg import InteractiveMarkerFeedback, InteractiveMarkerUpdate, Marker, MarkerArray
from visualization_msgs.srv import GetInteractiveMarkers

from temd3_ros.core.resources import share_directory
from temd3_ros.ros.transport.conversions import seconds, to_pose
from temd3_ros.scene.urdf import MOVING, Urdf
from temd3_ros.scene.world import Pose

LAYOUT = yaml.safe_load((share_directory() / "config/temd3.rviz").read_text())["Visualization Manager"]
MESSAGE_TYPES = {"RobotModel": String, "MarkerArray": MarkerArray, "PublishPoint": PointStamped}


def list_layout_topics(section):
    for item in LAYOUT[section]:
        if topic := item.get("Topic") or item.get("Description Topic"):
            qos = QoSProfile(
                depth=topic["Depth"],
                reliability=ReliabilityPolicy[topic["Reliability Policy"].upper().replace(" ", "_")],
                durability=DurabilityPolicy[topic["Durability Policy"].upper().replace(" ", "_")],
            )
            yield MESSAGE_TYPES[item["Class"].split("/")[1]], f"/temd3/{topic['Value']}", qos


class SceneClient:
    """`visible` holds the markers that rviz would show now, by namespace; `history` all that were ever added."""

    def __init__(self, probe):
        self._probe = probe
        self.visible = {}
        self.history = []
        for kind, topic, qos in list_layout_topics("Displays"):
            if kind is MarkerArray:
                probe.node.create_subscription(kind, topic, self._on_markers, qos)
            else:
                self._descriptions = probe.listen(kind, topic, qos)
        self.joint_states = probe.listen(JointState, "/temd3/joint_states")

    def get_text(self, name):
        return " ".join(self.visible[name].text.split()) if name in self.visible else ""

    def wait_for_text(self, name, text, **options):
        self._probe.until(lambda: text in self.get_text(name), **options)

    def check_scene(self, frame, expected_names):
        self._probe.until(lambda: self._descriptions and {marker.ns for marker in self.history} == expected_names)
        for _, topic, qos in list_layout_topics("Displays"):
            for publisher in self._probe.node.get_publishers_info_by_topic(topic):
                assert qos_check_compatible(publisher.qos_profile, qos)[0] != QoSCompatibility.ERROR
        assert {marker.header.frame_id for marker in self.history} == {frame}
        assert all(0 < marker.scale.x < marker.scale.z for marker in self.history if marker.text)  # a space's width
        urdf = Urdf(self._descriptions[0].data, "the topic")
        assert urdf.root.find(f"link[@name='{frame}']") is not None
        moving_joints = {name for name, joint in urdf.joints.items() if joint.get("type") in MOVING}
        assert set(self.joint_states[-1].name) == moving_joints
        assert (np.diff([seconds(state.header.stamp) for state in self.joint_states]) >= 0).all()

    def compute_joint_travel(self):
        return np.ptp([state.position for state in self.joint_states], axis=0).max() if self.joint_states else 0.0

    def _on_markers(self, message):
        assert len({(marker.ns, marker.id) for marker in message.markers}) == len(message.markers)
        for marker in message.markers:
            if marker.action == Marker.ADD:
                self.visible[marker.ns] = marker
                self.history.append(marker)
            else:
                self.visible.pop(marker.ns, None)


class ControlsClient:
    """The client side of the interactive marker protocol."""

    def __init__(self, probe):
        self._probe = probe
        key = "Interactive Markers Namespace"
        self._namespace = next(f"/temd3/{display[key]}" for display in LAYOUT["Displays"] if key in display)
        self.updates = probe.listen(InteractiveMarkerUpdate, f"{self._namespace}/update")
        self._feedback = probe.publisher(InteractiveMarkerFeedback, f"{self._namespace}/feedback")
        self.frame = self.get_markers()["goal"].header.frame_id

    def get_markers(self):
        response = self._probe.call(GetInteractiveMarkers, f"{self._namespace}/get_interactive_markers")
        return {marker.name: marker for marker in response.markers}

    def click_button(self, name):
        for event in ("MOUSE_DOWN", "BUTTON_CLICK", "MOUSE_UP"):
            self.send_feedback(name, event)

    def drag_goal(self, position, yaw, frame=None):
        for event in ("MOUSE_DOWN", "POSE_UPDATE", "MOUSE_UP"):
            self.send_feedback("goal", event, frame, pose=to_pose(Pose.upright(np.array(position), yaw)))

    def send_feedback(self, name, event, frame=None, **fields):
        feedback = InteractiveMarkerFeedback(
            marker_name=name, event_type=getattr(InteractiveMarkerFeedback, event), **fields
        )
        feedback.header.frame_id = frame or self.frame
        self._feedback.publish(feedback)
