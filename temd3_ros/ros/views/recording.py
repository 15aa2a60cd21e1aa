"""What the policy node records, and when that counts as a failure."""

import json
from collections.abc import Callable
from pathlib import Path

from rclpy.node import Node
from std_msgs.msg import Float64

from temd3_ros.control.desk import Desk
from temd3_ros.control.executor import Executor
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Code, Request, Result
from temd3_ros.recording.recorder import Recorder
from temd3_ros.ros.nodes.base import SENSOR

_NON_FAILURE_CODES = (Code.SUCCESS, Code.CANCELLED, Code.REPLACED, Code.REFUSED, Code.EPISODE_OVER)


class Recording:
    """Samples the executor each cycle. `error` is set once a recording that the user asked for has failed."""

    def __init__(
        self, node: Node, executor: Executor, desk: Desk, now: Callable[[], float], directory: Path | None, quiet: bool
    ) -> None:
        profile = executor.arm.profile
        self._node = node
        self._executor = executor
        self._desk = desk
        self._now = now
        self._directory = directory
        header = {"joints": list(profile.joints), "frame": profile.base_frame, "quiet": quiet}
        self._recorder = Recorder(directory, header)
        self._status: tuple[Mode, str] | None = None
        self._action: object = None
        self._warned = False
        desk.on_request.append(self._on_request)
        desk.on_result.append(self._on_result)
        node.create_subscription(Float64, "metrics/table_force", self._on_force, SENSOR)

    @property
    def error(self) -> str | None:
        if self._directory is None or self._recorder.error is None:
            return None
        return f"cannot record in {self._directory}: {self._recorder.error}. What was written until then can be read"

    def add(self, kind: str, value: object) -> None:
        self._recorder.add(kind, self._now(), value)

    def sample(self) -> None:
        """Call at the end of each cycle."""
        executor = self._executor
        readings = executor.helm.readings
        stream = executor.helm.stream
        hand = executor.hand
        if (status := (executor.mode, executor.reason)) != self._status:
            self._status = status
            self.add("status", json.dumps({"mode": executor.mode.value, "reason": executor.reason}))
            if executor.mode is Mode.HELD:
                self.add("failure", None)
        if (action := executor.decider.last_action) is not None and action is not self._action:
            self._action = action
            self.add("action", action.tolist())
        if readings:
            tool, yaw = executor.arm.place(readings.latest)
            part, goal = hand and hand.camera.last_pose, executor.attempt and executor.attempt.goal
            values = (
                readings.latest.tolist(),
                stream and stream.commanded.tolist(),
                [*tool.tolist(), yaw],
                part and [*part.position.tolist(), part.yaw],
                goal and [*goal.position.tolist(), float(goal.yaw or 0.0)],
                hand and float(hand.fingers.opening),
                executor.helm.force and executor.helm.force.size,
            )
            self.add("cycle", values)
        self._recorder.flush(force=executor.attempt is None)
        if self._directory is None and self._recorder.error and not self._warned:
            self._warned = True
            self._node.get_logger().error(f"failures are no longer saved: {self._recorder.error}")

    def close(self) -> None:
        self._recorder.close()

    def _on_force(self, message: Float64) -> None:
        self.add("table_force", message.data)

    def _on_request(self, request: Request) -> None:
        self.add("request", request.model_dump_json())
        self.add("open", True)

    def _on_result(self, result: Result) -> None:
        self.add("result", result.model_dump_json())
        self.add("open", self._desk.active_id is not None)
        if result.code not in _NON_FAILURE_CODES and result.seconds:
            self.add("failure", None)
