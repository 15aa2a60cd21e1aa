"""Requests as JSON on std_msgs/String topics: the caller's end.

A caller retransmits its request until the result arrives. That recovers lost messages, and is its heartbeat.
"""

import time
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import ValidationError
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from temd3_ros.core.requests import Feedback, Request, Result

_RETRANSMISSION_PERIOD = 0.1  # seconds
# A reliable reader that missed a message would hold back all later ones for seconds.
SUBSCRIPTION_QOS = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
Response = TypeVar("Response", bound=Feedback)


@dataclass
class Call:
    """One request and the responses to it. Times are monotonic."""

    request: Request
    feedback: Feedback | None = None  # the latest
    result: Result | None = None
    send_time: float = 0.0
    response_time: float = field(default_factory=time.monotonic)  # of the node's last response, or else of the start


class Caller:
    """Sends requests, and matches responses to them by id."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(String, "request", 10)
        self._result_topic = node.create_subscription(String, "result", self._on_result, SUBSCRIPTION_QOS).topic_name
        node.create_subscription(String, "feedback", self._on_feedback, SUBSCRIPTION_QOS)
        self._node = node
        self._calls: dict[str, Call] = {}

    @property
    def connected(self) -> bool:
        return self._publisher.get_subscription_count() > 0 and self._node.count_publishers(self._result_topic) > 0

    @property
    def result(self) -> Result | None:
        """Of the request that was last passed to `send`."""
        return next((call.result for call in self._calls.values()), None)

    def send(self, request: Request) -> None:
        """Start `request`, and end every other call."""
        self._calls.clear()
        self.start_call(request)

    def start_call(self, request: Request) -> Call:
        """Retransmit `request` until it has a result, or until `end_call`."""
        self._calls[request.id] = call = Call(request)
        self._publish(call)
        return call

    def end_call(self, call: Call) -> None:
        self._calls.pop(call.request.id, None)

    def repeat(self) -> None:
        """Retransmit the requests that are due. Call often."""
        for call in list(self._calls.values()):
            if call.result is None and time.monotonic() - call.send_time > _RETRANSMISSION_PERIOD:
                self._publish(call)

    def _publish(self, call: Call) -> None:
        call.send_time = time.monotonic()
        self._publisher.publish(String(data=call.request.model_dump_json(exclude_none=True)))

    def _on_result(self, message: String) -> None:
        if (result := _parse_response(Result, message)) and (call := self._calls.get(result.id)):
            call.result = call.result or result

    def _on_feedback(self, message: String) -> None:
        if (feedback := _parse_response(Feedback, message)) and (call := self._calls.get(feedback.id)):
            call.feedback = feedback
            call.response_time = time.monotonic()


def _parse_response(model: type[Response], message: String) -> Response | None:
    """Return None for another program's message on a topic of the same name."""
    try:
        return model.model_validate_json(message.data)
    except ValidationError:
        return None
