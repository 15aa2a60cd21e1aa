"""Requests as the `run_skill` action, where temd3_interfaces is built."""

import math
import time
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from temd3_interfaces.action import RunSkill

from temd3_ros.control.desk import Desk
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.requests import FEEDBACK_PERIOD, Feedback, Request, Result, parse_request
from temd3_ros.ros.transport.action_liveness import ActionClientMonitor

_ACTION_NAME = "run_skill"


class _DeferredActionServer(ActionServer):
    """Runs a goal's execute callback only on `finish_goal`, so that an executing goal never blocks the node.

    A coroutine could wait instead, but the events executor runs none before rclpy 7.1.11.
    """

    def notify_execute(self, goal_handle: Any, execute_callback: Any = None) -> None:
        """Called by `goal_handle.execute`, after the goal's state has changed to EXECUTING."""

    def finish_goal(self, goal_handle: Any) -> None:
        super().notify_execute(goal_handle, None)


class RequestAction:
    """Submits each action goal as a request, whose id is the goal's UUID."""

    def __init__(self, node: Node, desk: Desk, submit: Callable[[Request], Result | None]) -> None:
        self._desk = desk
        self._submit = submit
        self._handles: dict[str, Any] = {}
        self._feedback_time = 0.0
        self._client_monitor = ActionClientMonitor(node, RunSkill, _ACTION_NAME)
        self._server = _DeferredActionServer(
            node,
            RunSkill,
            _ACTION_NAME,
            self._create_result,
            handle_accepted_callback=self._on_goal,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def update(self, now: float) -> None:
        """Call each cycle."""
        desk = self._desk
        client_error = self._client_monitor.poll()
        for request_id, handle in list(self._handles.items()):
            if handle.is_cancel_requested or client_error:
                desk.cancel(now, request_id, client_error or "the caller cancelled it")
            if request_id in desk.results:
                self._server.finish_goal(self._handles.pop(request_id))
            elif time.monotonic() - self._feedback_time > FEEDBACK_PERIOD and (feedback := desk.get_feedback(now)):
                self._feedback_time = time.monotonic()
                handle.publish_feedback(RunSkill.Feedback(**_get_progress_fields(feedback)))

    def close(self) -> None:
        self._server.destroy()

    def _on_goal(self, handle: Any) -> None:
        goal = handle.request
        request_id = _get_request_id(handle)
        self._handles[request_id] = handle
        handle.execute()  # from Lyrical on, rclpy drops the feedback of a goal that is not EXECUTING
        values = {"id": request_id, "command": goal.command, "skill": goal.skill, "frame": goal.frame}
        values |= {"position": [goal.position.x, goal.position.y, goal.position.z], "timeout": goal.timeout or None}
        try:
            self._submit(parse_request(values | {"degrees": goal.degrees if goal.use_degrees else None}))
        except Temd3Error as error:
            self._desk.refuse(request_id, error)
        if request_id == self._desk.active_id:
            self._client_monitor.start_goal()

    def _create_result(self, handle: Any) -> Any:
        result = self._desk.results[_get_request_id(handle)]
        if result.success:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return RunSkill.Result(success=result.success, code=result.code.value, **_get_progress_fields(result))


def _get_request_id(handle: Any) -> str:
    return bytes(handle.goal_id.uuid).hex()


def _get_progress_fields(progress: Feedback) -> dict[str, Any]:
    distance, degrees = (math.nan if value is None else value for value in (progress.distance, progress.degrees))
    return {"reason": progress.reason, "distance": distance, "degrees": degrees, "seconds": progress.seconds}
