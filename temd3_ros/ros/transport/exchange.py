"""The `action` and `observation` topics, from the learner's side and from a bridge's."""

import time
from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.protocol import (
    REPLY_FIELDS,
    REQUEST_FIELDS,
    Reply,
    Request,
    Responder,
    Status,
    new_identity,
    task_code,
)
from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.core.transitions import Outcome
from temd3_ros.jobs.job import bridge_subspace
from temd3_ros.ros.nodes.base import MOMENT, BaseNode
from temd3_ros.tasks.skills.definition import task_identity

_RESEND_SECONDS = 0.1
_PATIENCE_SECONDS = 3.0  # before the learner says what it is waiting for
_DEPTH = 10
# The exchange repeats what is lost. A reliable reader that missed a message, as one does while the two ends find each
# other, would hold back all later ones until the writer's next heartbeat, 3 s on.
_LISTENING = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)


class _Sender:
    def __init__(self, node: BaseNode, topic: str, head: Sequence[str], parts: Mapping[str, int]) -> None:
        self._publisher = node.create_publisher(Float64MultiArray, topic, _DEPTH)
        self._message = Float64MultiArray()  # reused: building the layout costs more than sending it
        sizes = dict.fromkeys(head, 1) | dict(parts)
        self._message.layout.dim = [MultiArrayDimension(label=name, size=size) for name, size in sizes.items()]

    def send(self, values: Array) -> None:
        self._message.data = array("d", values.tobytes())
        self._publisher.publish(self._message)


class BridgeEnd:
    """Hands each new request to `carry_out`, which calls `answer`, at once or later."""

    def __init__(
        self, node: BaseNode, task: str, spaces: Spaces, carry_out: Callable[[Request], None], on_arm: bool = False
    ) -> None:
        self._node = node
        self._carry_out = carry_out
        self._responder = Responder(task_identity(task), spaces.state_size, spaces.action_size)
        taken = {"action": spaces.action_size, "steered": 1} if on_arm else {}
        self._sender = _Sender(node, "observation", REPLY_FIELDS, spaces.parts | taken)
        node.create_subscription(Float64MultiArray, "action", self._on_action, _LISTENING)

    def answer(self, outcome: Outcome) -> None:
        self._sender.send(self._responder.answer(outcome).encode())

    def abandon(self) -> None:
        self._responder.abandon()

    def _on_action(self, message: Float64MultiArray) -> None:
        request = Request.decode(np.array(message.data))
        verdict = None if request is None else self._responder.screen(request)
        if isinstance(verdict, Request):
            self._carry_out(verdict)
            return
        if verdict is not None:
            self._sender.send(verdict.encode())
        if request is None or (verdict is not None and verdict.status == Status.REFUSED):
            self._node.get_logger().warning(
                "refused an action that is not finite or has the wrong length", throttle_duration_sec=1.0
            )


class _Link:
    """The learner's open request to one bridge."""

    def __init__(self, sender: _Sender, topic: str) -> None:
        self.sender = sender
        self.topic = topic
        self.sequence = 0
        self.bridge = 0  # the identity that answered the episode's reset
        self.pending: Request | None = None
        self.sent = 0.0

    def transmit(self, request: Request) -> None:
        self.pending, self.sent = request, time.monotonic()
        self.sender.send(request.encode())


class TopicEnvironments:
    """Environments at the far end of topics. A request is repeated until it is answered."""

    def __init__(self, node: BaseNode, settings: Settings, spaces: Spaces, say: Callable[[str], None]) -> None:
        self._node = node
        self._settings = settings
        self._spaces = spaces
        self._say = say
        self._run = new_identity()
        self._task = task_code(task_identity(settings.task))
        self._links: list[_Link] = []
        self._replies: list[tuple[int, Reply]] = []
        self.waited = 0.0  # seconds in `receive` since any answer; evaluations and pauses do not count
        for number in range(settings.bridges):
            prefix = f"{bridge_subspace(number)}/".lstrip("/")
            sender = _Sender(node, f"{prefix}action", REQUEST_FIELDS, {"action": spaces.action_size})
            callback = partial(self._on_observation, number)
            heard = node.create_subscription(Float64MultiArray, f"{prefix}observation", callback, _LISTENING)
            self._links.append(_Link(sender, heard.topic_name))

    def reset(self, number: int, seed: int) -> None:
        self._request(number, seed, np.zeros(self._spaces.action_size))

    def step(self, number: int, action: Array) -> None:
        self._request(number, None, action)

    def receive(self, wait: bool = True) -> list[tuple[int, Outcome | None]]:
        start = time.monotonic()
        if not self._replies:
            self._node.spin(MOMENT * wait)
        # Take all that has come, so that one pass of the policy serves every ready bridge.
        taken = 0
        while taken < len(self._replies) < len(self._links):
            taken = len(self._replies)
            self._node.spin(0)
        now = time.monotonic()
        for link in self._links:
            if link.pending is not None and now - link.sent > _RESEND_SECONDS:
                link.transmit(link.pending)
        replies, self._replies = self._replies, []
        self._count_wait(0.0 if replies else self.waited + min(now - start, 1.0))
        return [(number, self._outcome(self._links[number], reply)) for number, reply in replies]

    def _request(self, number: int, seed: int | None, action: Array) -> None:
        link = self._links[number]
        link.sequence += 1
        link.transmit(Request(self._run, link.sequence, seed, action))

    def _on_observation(self, number: int, message: Float64MultiArray) -> None:
        link, spaces = self._links[number], self._spaces
        reply = Reply.decode(np.array(message.data), spaces.state_size, spaces.action_size)
        if link.pending is None or reply is None or (reply.run, reply.sequence) != (self._run, link.sequence):
            return
        if link.pending.seed is not None:
            link.bridge = reply.bridge
        if reply.bridge == link.bridge or reply.status != Status.OK:
            link.pending = None
            self._replies.append((number, reply))

    def _outcome(self, link: _Link, reply: Reply) -> Outcome | None:
        outcome, spaces = reply.outcome, self._spaces
        fits = len(outcome.state) == spaces.state_size and (
            outcome.action is None or len(outcome.action) == spaces.action_size
        )
        if reply.task != self._task or not fits:
            raise Temd3Error(f"the bridge on {link.topic} runs another task than {self._settings.task}")
        if reply.status == Status.NO_EPISODE:
            self._say(f"The episode on {link.topic} is dropped: its bridge restarted, or a guard ended it.")
            return None
        if reply.status != Status.OK:
            raise Temd3Error(f"the bridge on {link.topic} refused an action")
        return outcome

    def _count_wait(self, waited: float) -> None:
        limit, topic = self._settings.bridge_timeout, self._links[0].topic
        peer = "the policy node" if self._settings.transport == "arm" else "sim_bridge"
        if self.waited <= min(_PATIENCE_SECONDS, limit / 2) < waited:
            self._say(f"Waiting for {peer} to answer on {topic}; giving up after {limit:g} s (bridge_timeout).")
        self.waited = waited
        if waited > limit:
            raise Temd3Error(
                f"{peer} did not answer on {topic} for {limit:g} s. Start it in the same namespace and "
                f"ROS_DOMAIN_ID, and resume the run in {self._settings.out}"
            )
