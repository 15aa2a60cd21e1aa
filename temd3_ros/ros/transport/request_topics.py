"""Requests as JSON on std_msgs/String topics: the policy node's end."""

import json
import time
from collections.abc import Callable

from rclpy.node import Node
from std_msgs.msg import String

from temd3_ros.control.desk import Desk
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.requests import FEEDBACK_PERIOD, Code, Request, Result, parse_request
from temd3_ros.ros.transport.caller import SUBSCRIPTION_QOS

_HEARTBEAT_TIMEOUT = 1.0  # seconds of wall time without a retransmission, after which a request is cancelled
_MAX_MESSAGE_LENGTH = 4096  # characters


class RequestTopics:
    """Subscribes to `request`, and publishes `result` and `feedback`."""

    def __init__(self, node: Node, desk: Desk, submit: Callable[[Request], Result | None]) -> None:
        self._desk = desk
        self._submit = submit
        self._result_publisher = node.create_publisher(String, "result", 20)
        self._feedback_publisher = node.create_publisher(String, "feedback", 10)
        self._heartbeat_id: str | None = None  # of the latest active request that came on the topic
        self._heartbeat_time = 0.0
        self._feedback_time = 0.0
        self._published_result: Result | None = None
        node.create_subscription(String, "request", self._on_request, SUBSCRIPTION_QOS)
        desk.on_result.append(self._publish_result)

    def update(self, now: float) -> None:
        """Call each cycle."""
        wall_time = time.monotonic()
        request_id = self._desk.active_id
        if request_id and request_id == self._heartbeat_id and wall_time - self._heartbeat_time > _HEARTBEAT_TIMEOUT:
            self._desk.cancel(now, request_id, "the caller has gone silent")
        if wall_time - self._feedback_time > FEEDBACK_PERIOD and (feedback := self._desk.get_feedback(now)):
            self._feedback_time = wall_time
            self._feedback_publisher.publish(String(data=feedback.model_dump_json()))

    def _on_request(self, message: String) -> None:
        self._published_result = None
        result = self._handle_message(message.data)
        if result is not None and result is not self._published_result:  # the answer to an id that is already known
            self._publish_result(result)

    def _handle_message(self, text: str) -> Result | None:
        try:
            values = json.loads(text[:_MAX_MESSAGE_LENGTH])
        except (ValueError, RecursionError):
            values = None
        values = values if isinstance(values, dict) else {}
        # JSON can escape a lone surrogate, which cannot be encoded in a reply.
        request_id = str(values.get("id", "")).encode(errors="backslashreplace").decode()
        # Without an id, a retransmission could not be told from a new request.
        if not request_id and values.get("command") != "disable":
            reason = f"a request is a JSON object with an `id`, in at most {_MAX_MESSAGE_LENGTH} characters"
            return Result(id="", success=False, code=Code.REFUSED, reason=reason)
        try:
            request = parse_request(values)
            result = self._submit(request)
        except Temd3Error as error:
            return self._desk.refuse(request_id, error)
        if request == self._desk.active_request:
            self._heartbeat_id = request.id
            self._heartbeat_time = time.monotonic()
        return result

    def _publish_result(self, result: Result) -> None:
        self._published_result = result
        self._result_publisher.publish(String(data=result.model_dump_json()))
