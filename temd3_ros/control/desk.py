"""The lifecycle of requests: one is active at a time, and each ends in exactly one result, whatever its transport."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from temd3_ros.control.executor import BusyError, Executor
from temd3_ros.control.guards.joint_states import GuardError
from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import RESPONSE_TIMEOUT, Code, CodedError, Feedback, Request, Result
from temd3_ros.scene.world import Goal

_MAX_STORED_IDS = 1000
_START_TIMEOUT = 2.0  # seconds that a request waits for the arm to settle, or for a first measurement


@dataclass
class _ActiveRequest:
    """The request that has no result yet."""

    request: Request
    start_time: float  # s
    keeps_holding: bool  # its goal outlives its result, and the arm returns to it
    is_pending: bool = False  # the executor has not accepted it yet


class Desk:
    """Starts requests on the executor, and stores their results by id so that a retransmission never runs twice."""

    def __init__(self, executor: Executor, resolve_goal: Callable[[Request], Goal] | None = None) -> None:
        """`resolve_goal` transforms a request's goal into the base frame."""
        self._executor = executor
        self._resolve_goal = resolve_goal or convert_to_goal
        self._active: _ActiveRequest | None = None
        # By id, least recently received first: the request, and when it was last received.
        self._received: dict[str, tuple[Request | None, float]] = {}
        self._last_started_id: str | None = None
        self.results: dict[str, Result] = {}
        self.on_request: list[Callable[[Request], None]] = []  # called once for each request, before its result
        self.on_result: list[Callable[[Result], None]] = []

    @property
    def active_request(self) -> Request | None:
        return None if self._active is None else self._active.request

    @property
    def active_id(self) -> str | None:
        return None if self._active is None else self._active.request.id

    def submit(self, now: float, request: Request, unattended: bool = False) -> Result | None:
        """Return the request's result, or None while it runs. A refusal leaves the active request running.

        An `unattended` request, from a topic or a service, has no waiting caller, and may repeat the last goal.
        """
        if request.command == "cancel":
            self.cancel(now, request.id, "the caller cancelled it")
            return self.results[request.id]
        if request.id in self._received:
            return self._answer_known_id(now, request)
        self.update(now)
        progress = self._get_progress(now)
        try:
            if not self._start(now, request, unattended):
                return None
        except Temd3Error as error:
            self._register(now, request)
            if isinstance(error, GuardError | BusyError) and self._active is None and not unattended:
                self._active = _ActiveRequest(request, now, False, is_pending=True)
            else:
                self._publish(_create_refusal(request.id, error))
            return self.results.get(request.id)
        self._preempt(progress, request)
        self._register(now, request)
        self._active = _ActiveRequest(request, now, unattended)
        self.update(now)
        return self.results.get(request.id)

    def refuse(self, request_id: str, error: Temd3Error) -> Result:
        """Answer a message that is no valid request. An id that is already in use keeps its own result."""
        refusal = _create_refusal(request_id, error)
        if request_id not in self._received:
            self._store(request_id, None, -math.inf)
            self._publish(refusal)
        return refusal

    def cancel(self, now: float, request_id: str, reason: str) -> None:
        """An unknown id is cancelled too, since its request may only be delayed."""
        self.update(now)
        cancellation = CodedError(reason, Code.CANCELLED)
        if self._active is None or request_id != self.active_id:
            self.refuse(request_id, cancellation)
        elif self._active.is_pending:
            self._active = None
            self._publish(_create_refusal(request_id, cancellation))
        else:
            self._executor.drop_goal(Mode.READY, reason, Code.CANCELLED)
            self.update(now)

    def update(self, now: float) -> None:
        """Call after each of the executor's cycles."""
        executor = self._executor
        active = self._active
        if active is None or (active.is_pending and not self._retry_start(now, active)):
            return
        if executor.outcome is None and now - active.start_time > (timeout := active.request.timeout or math.inf):
            executor.drop_goal(Mode.GAVE_UP, f"it is not done after {timeout:g} s", Code.TIMED_OUT)
        if executor.outcome is not None:
            if executor.mode is Mode.AT_GOAL and not active.keeps_holding:
                executor.drop_goal(Mode.AT_GOAL, "done", Code.SUCCESS)
            self._finish(self._get_progress(now), executor.outcome)

    def get_feedback(self, now: float) -> Feedback | None:
        return None if self._active is None else Feedback(**self._get_progress(now))

    def _answer_known_id(self, now: float, request: Request) -> Result | None:
        """Return the stored result for a retransmission, and refuse any other use of the id. `disable` always runs."""
        original, receive_time = self._received[request.id]
        result = self.results.get(request.id)
        if request.command == "disable":
            progress = self._get_progress(now)
            self._start(now, request, False)
            self._preempt(progress, request)
            if result is None:  # the id was the active request's, whose caller must not read a success
                return self.results[request.id]
            return Result(id=request.id, success=True, code=Code.SUCCESS, reason=self._executor.reason)
        if original is None and result is not None and result.code is Code.CANCELLED:
            return result
        if request != original:
            return _create_refusal(request.id, Temd3Error("this `id` belongs to a different request; use a new one"))
        # No caller retransmits after RESPONSE_TIMEOUT, so this is a restarted program that reuses its ids.
        is_outdated = request.id != self._last_started_id and now - receive_time > RESPONSE_TIMEOUT
        if is_outdated and result is not None and result.success:
            return _create_refusal(request.id, Temd3Error("this `id` was used by an earlier request; use a new one"))
        self._store(request.id, request, now)
        return result

    def _retry_start(self, now: float, active: _ActiveRequest) -> bool:
        try:
            self._start(now, active.request, False)
            active.is_pending = False
        except Temd3Error as error:
            if not (isinstance(error, GuardError | BusyError) and 0 <= now - active.start_time < _START_TIMEOUT):
                self._active = None
                self._publish(_create_refusal(active.request.id, error))
        return not active.is_pending

    def _start(self, now: float, request: Request, unattended: bool) -> bool:
        """Pass `request` to the executor. Return False if it only repeats the last goal."""
        executor = self._executor
        if request.command == "run":
            if not (request.skill or unattended or len(executor.skills) == 1):
                raise Temd3Error(f"name the skill: {', '.join(executor.skills)}")
            if (name := request.skill or next(iter(executor.skills))) not in executor.skills:
                raise unknown("skill", name, executor.skills)
            if not executor.set_goal(now, *self._resolve_goal(request), name, may_repeat=unattended):
                return False
        elif request.command == "disable":
            executor.disable()
        else:
            getattr(executor, request.command)(now)
        if request.command in ("enable", "disable"):
            executor.outcome = Code.SUCCESS
        self._last_started_id = request.id
        return True

    def _preempt(self, progress: dict[str, Any], successor: Request) -> None:
        if self._active is None:
            return
        if successor.command in ("enable", "disable"):
            self._finish(progress | {"reason": f"the node was {successor.command}d"}, Code.CANCELLED)
        else:
            self._finish(progress | {"reason": "another request replaced it"}, Code.REPLACED)

    def _get_progress(self, now: float) -> dict[str, Any]:
        """Return the active request's `Feedback` fields."""
        executor = self._executor
        active = self._active
        if active is None:
            return {}
        progress = {"id": active.request.id, "reason": executor.reason, "seconds": max(now - active.start_time, 0.0)}
        if active.request.command == "run" and not active.is_pending and (errors := executor.misses()) is not None:
            progress |= {"distance": errors[0], "degrees": math.degrees(errors[1]), "decisions": executor.decisions}
        return progress

    def _register(self, now: float, request: Request) -> None:
        self._store(request.id, request, now)
        for listener in self.on_request:
            listener(request)

    def _store(self, request_id: str, request: Request | None, receive_time: float) -> None:
        self._received.pop(request_id, None)
        self._received[request_id] = request, receive_time
        if len(self._received) > _MAX_STORED_IDS:
            oldest_id = next(stored_id for stored_id in self._received if stored_id != self.active_id)
            del self._received[oldest_id]
            self.results.pop(oldest_id, None)

    def _finish(self, progress: dict[str, Any], code: Code) -> None:
        self._active = None
        is_held = self._executor.mode is Mode.HELD
        self._publish(Result(**progress, success=code is Code.SUCCESS, code=code, held=is_held))

    def _publish(self, result: Result) -> None:
        self.results[result.id] = result
        for listener in self.on_result:
            listener(result)


def _create_refusal(request_id: str, error: Temd3Error) -> Result:
    code = error.code if isinstance(error, CodedError) else Code.REFUSED
    return Result(id=request_id, success=False, code=code, reason=str(error))


def convert_to_goal(request: Request) -> Goal:
    return Goal(np.array(request.position), None if request.degrees is None else math.radians(request.degrees))
