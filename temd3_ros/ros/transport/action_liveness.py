"""Detecting that an action's client has died, which ROS 2 actions do not report. All times are monotonic."""

import time
from functools import partial
from posixpath import join
from typing import Any

from rcl_interfaces.srv import GetParameterTypes
from rclpy.duration import Duration
from rclpy.node import Node

_PROBE_PERIOD = 0.2  # seconds
_LIVENESS_TIMEOUT = 1.5  # seconds


class ActionClientMonitor:
    """Watches the subscribers of an action's feedback topic, which every action client is.

    DDS keeps a killed process matched for its whole lease, 20 s by default. But a live process acknowledges a
    reliable message even while it does not spin, and a dead one does not. So this publishes probes: feedback for
    the nil goal id, which clients ignore.

    rclpy reports only whether all subscribers have acknowledged. So while a dead one is still matched, the others
    are pinged instead.
    """

    def __init__(self, node: Node, action_type: Any, action_name: str) -> None:
        self._probe = action_type.Impl.FeedbackMessage()
        self._publisher = node.create_publisher(type(self._probe), f"{action_name}/_action/feedback", 1)
        self._pinger = _SubscriberPinger(node, self._publisher.topic_name)
        self._probe_time = time.monotonic()  # of the first probe since all subscribers last acknowledged one
        self._send_time = self._probe_time
        self._goal_time = self._probe_time
        self._had_client = False

    def start_goal(self) -> None:
        self._goal_time = time.monotonic()
        self._had_client = self._publisher.get_subscription_count() > 0

    def poll(self) -> str | None:
        """Return why the latest goal's client counts as dead, or None. Call each cycle, with or without a goal."""
        if not self._publisher.get_subscription_count():
            self._pinger.reset()
            return "the caller has gone" if self._had_client else None
        self._had_client = True
        now = time.monotonic()
        if self._publisher.wait_for_all_acked(Duration()):
            self._pinger.reset()
            if now - self._probe_time > _PROBE_PERIOD:
                self._probe_time = now
                self._send_probe(now)
            return None
        if now - self._probe_time < _LIVENESS_TIMEOUT:
            return None
        if now - self._send_time > _PROBE_PERIOD:
            self._send_probe(now)  # or a client that dies meanwhile would miss its first probe during a later goal
        # A client that stopped responding before the goal came is not the one that sent it.
        earliest_time = self._goal_time - _PROBE_PERIOD
        response_times = [self._probe_time, *self._pinger.ping(now)]
        if any(earliest_time < response_time < now - _LIVENESS_TIMEOUT for response_time in response_times):
            return f"an action client has not responded for {_LIVENESS_TIMEOUT:g} s"
        return None

    def _send_probe(self, now: float) -> None:
        self._send_time = now
        self._publisher.publish(self._probe)
        self._publisher.wait_for_all_acked(Duration())  # makes Fast DDS request the acknowledgement at once


class _SubscriberPinger:
    """Calls a parameter service of each node that subscribes to `topic`. A node responds only while it spins."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node = node
        self._topic = topic
        self._clients: dict[str, Any] = {}  # by node name
        self._response_times: dict[str, float] = {}
        self._ping_time = 0.0

    def ping(self, now: float) -> list[float]:
        """Send requests if they are due. Return when each current subscriber last responded, if it ever did."""
        if now - self._ping_time > _PROBE_PERIOD:
            self._ping_time = now
            subscribers = self._node.get_subscriptions_info_by_topic(self._topic)
            # A subscriber whose node is not discovered yet has a placeholder for its namespace.
            names = {
                join(info.node_namespace, info.node_name) for info in subscribers if info.node_namespace[:1] == "/"
            }
            self._response_times = {name: at for name, at in self._response_times.items() if name in names}
            for name in names:
                if name not in self._clients:
                    self._clients[name] = self._node.create_client(GetParameterTypes, f"{name}/get_parameter_types")
                future = self._clients[name].call_async(GetParameterTypes.Request())
                future.add_done_callback(partial(self._on_response, name))
        return list(self._response_times.values())

    def reset(self) -> None:
        self._response_times.clear()
        while self._clients:
            self._node.destroy_client(self._clients.popitem()[1])

    def _on_response(self, name: str, _: Any) -> None:
        self._response_times[name] = time.monotonic()
