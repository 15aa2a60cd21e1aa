"""`temd3_ros.Client`: calling the policy node's skills from a program."""

import secrets
import time
from collections.abc import Callable, Sequence
from threading import Event, Lock, Thread
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.requests import RESPONSE_TIMEOUT, Code, Feedback, Request, Result
from temd3_ros.core.validation import validate
from temd3_ros.ros.transport.caller import Call, Caller

_POLL_PERIOD = 0.02  # seconds
_CANCEL_TIMEOUT = 1.0  # seconds
_DISCOVERY_TIMEOUT = 6.0  # seconds that a new node may need to discover its arm's driver
_UNDISCOVERED_CODES = (Code.GUARD_JOINT_STATES, Code.GUARD_CONTROLLER, Code.GUARD_FORCE)


class Client:
    """Each call blocks until its result. Calls may overlap, from other threads or from a `feedback` callback.

    It has a ROS context of its own, so it fits beside a program's own nodes.
    """

    def __init__(self, namespace: str = "/", wait: float = 60.0) -> None:
        """Wait at most `wait` seconds for the policy node in `namespace`, which is /temd3 in simulation."""
        self._context = rclpy.Context()
        self._namespace = namespace
        self._spin_lock = Lock()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        try:
            self._connect(wait)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._context.try_shutdown()

    def enable(self) -> Result:
        """Raises Temd3Error if the node refuses, since nothing else would work."""
        deadline = time.monotonic() + _DISCOVERY_TIMEOUT
        while not (result := self._send_request({"command": "enable"})).success:
            if result.code not in _UNDISCOVERED_CODES or time.monotonic() > deadline:
                raise Temd3Error(f"the policy node did not enable: {result.reason}")
        return result

    def disable(self) -> Result:
        return self._send_request({"command": "disable"})

    def run(
        self,
        skill: str = "",
        position: Sequence[float] | None = None,
        degrees: float | None = None,
        *,
        frame: str = "",
        timeout: float | None = None,
        feedback: Callable[[Feedback], None] | None = None,
    ) -> Result:
        """Bring the part, the tool or the peg to a position in metres, and to an angle if one is given."""
        values = {"skill": skill, "degrees": degrees, "frame": frame, "timeout": timeout}
        return self._send_request(values | {"position": None if position is None else list(position)}, feedback)

    def home(self) -> Result:
        return self._send_request({"command": "home"})

    def release(self) -> Result:
        """Open the fingers, wherever they are."""
        return self._send_request({"command": "release"})

    def _connect(self, wait: float) -> None:
        name = f"temd3_client_{secrets.token_hex(4)}"
        try:
            node = rclpy.create_node(
                name, namespace=self._namespace, context=self._context, start_parameter_services=False
            )
        except rclpy.exceptions.NameValidationException:
            raise Temd3Error(f"{self._namespace!r} is not a ROS namespace; use letters, digits, _ and /") from None
        self._caller = Caller(node)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        call = self._caller.start_call(Request(command="cancel"))  # a no-op that tests both directions
        if not self._wait_for_result(call, wait):
            raise Temd3Error(f"no policy node answered in {self._namespace} for {wait:g} s; check ROS_DOMAIN_ID too")

    def _send_request(self, values: dict[str, Any], feedback: Callable[[Feedback], None] | None = None) -> Result:
        request = validate(Request, values)
        try:
            if (result := self._wait_for_result(self._caller.start_call(request), RESPONSE_TIMEOUT, feedback)) is None:
                raise Temd3Error(f"the policy node in {self._namespace} has not answered for {RESPONSE_TIMEOUT:g} s")
            return result
        except BaseException:  # Ctrl-C, or whatever `feedback` raises
            stop_request = request if request.command == "disable" else Request(id=request.id, command="cancel")
            self._wait_for_result(self._caller.start_call(stop_request), _CANCEL_TIMEOUT)
            raise

    def _wait_for_result(
        self, call: Call, timeout: float, feedback: Callable[[Feedback], None] | None = None
    ) -> Result | None:
        """Return None once the node has not responded for `timeout` seconds."""
        try:
            while call.result is None and time.monotonic() - call.response_time < timeout:
                self._spin_once()
                if feedback is not None and (latest := call.feedback) is not None:
                    call.feedback = None
                    self._run_callback(feedback, latest)
        finally:
            self._caller.end_call(call)
        return call.result

    def _spin_once(self) -> None:
        """Whichever thread has the lock serves every call."""
        if self._spin_lock.acquire(timeout=_POLL_PERIOD):
            try:
                self._caller.repeat()
                self._executor.spin_once(_POLL_PERIOD)
            finally:
                self._spin_lock.release()

    def _run_callback(self, callback: Callable[[Feedback], None], feedback: Feedback) -> None:
        """Spin in a thread meanwhile, so that a slow callback does not stop the heartbeat."""
        finished = Event()

        def spin_until_finished() -> None:
            while not finished.wait(_POLL_PERIOD):
                self._spin_once()

        thread = Thread(target=spin_until_finished, daemon=True)
        thread.start()
        try:
            callback(feedback)
        finally:
            finished.set()
            thread.join()
