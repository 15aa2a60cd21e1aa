"""The server side of rviz's interactive marker protocol. It needs only visualization_msgs."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from visualization_msgs.msg import InteractiveMarker, InteractiveMarkerFeedback, InteractiveMarkerUpdate
from visualization_msgs.srv import GetInteractiveMarkers

_QUEUE_DEPTH = 100  # a drag sends feedback with each frame, and a click must not be displaced by it


class MarkerServer:
    """Serves markers in `frame` under `namespace`, and passes feedback that is in that frame to `on_feedback`."""

    def __init__(
        self, node: Node, namespace: str, frame: str, on_feedback: Callable[[InteractiveMarkerFeedback], None]
    ) -> None:
        self._frame = frame
        self._on_feedback = on_feedback
        self._markers: dict[str, InteractiveMarker] = {}
        self._sequence_number = 0
        self._updates = node.create_publisher(InteractiveMarkerUpdate, f"{namespace}/update", _QUEUE_DEPTH)
        node.create_subscription(InteractiveMarkerFeedback, f"{namespace}/feedback", self._on_message, _QUEUE_DEPTH)
        node.create_service(GetInteractiveMarkers, f"{namespace}/get_interactive_markers", self._on_get_markers)

    def set_marker(self, marker: InteractiveMarker) -> None:
        """Add `marker`, or replace the one of its name, in every viewer."""
        marker.header.frame_id = self._frame  # with no stamp, rviz gives feedback in this frame
        self._markers[marker.name] = marker
        self._sequence_number += 1
        self._updates.publish(
            InteractiveMarkerUpdate(
                seq_num=self._sequence_number, type=InteractiveMarkerUpdate.UPDATE, markers=[marker]
            )
        )

    def _on_message(self, feedback: InteractiveMarkerFeedback) -> None:
        if feedback.header.frame_id == self._frame and feedback.marker_name in self._markers:
            self._on_feedback(feedback)

    def _on_get_markers(self, _: Any, response: GetInteractiveMarkers.Response) -> GetInteractiveMarkers.Response:
        response.sequence_number = self._sequence_number
        response.markers = list(self._markers.values())
        return response
