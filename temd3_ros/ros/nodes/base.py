"""What every node shares: its context, its executor and its diagnostics."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import pairwise
from threading import Event
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from temd3_ros.core.errors import Temd3Error
from temd3_ros.jobs.job import claim
from temd3_ros.jobs.parameter_file import check_node_keys

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SENSOR = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)  # hears a publisher of either reliability
MOMENT = 0.05  # seconds: the longest wait before a stop request is seen


@contextmanager
def ros_context() -> Iterator[None]:
    try:
        # rclpy's own handlers shut the context down, after which no last message can be sent.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise Temd3Error(f"cannot start ROS: {error}") from None
    try:
        yield
    finally:
        rclpy.try_shutdown()


class BaseNode(Node):
    needs_teardown = True  # of the interpreter, which closes the files that a user's task has left open

    def __init__(self, name: str, stop: Event, namespace: str = "") -> None:
        super().__init__(name, namespace=namespace, automatically_declare_parameters_from_overrides=True)
        self.stop = stop
        self.path = self.get_fully_qualified_name()
        self._claim = claim(self.path)
        if self._claim is None:
            raise Temd3Error(f"{self.path} is already running on this machine; give this one another namespace")
        for flag, file in pairwise(sys.argv):
            if flag == "--params-file":
                check_node_keys(file, self.path)
        self._spinner = _new_executor()
        self._spinner.add_node(self)

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        """Store an integer that is given for a double as a double. The parameter services call this."""
        return super().set_parameters_atomically([self._convert_integer(parameter) for parameter in parameter_list])

    def spin(self, seconds: float = MOMENT) -> None:
        """Wait at most this long for something to come, and handle it."""
        self._spinner.spin_once(timeout_sec=seconds)

    def run(self) -> None:
        while not self.stop.is_set():
            self.spin()

    def close(self) -> None:
        self._spinner.shutdown()
        self.destroy_node()

    def _convert_integer(self, parameter: Parameter) -> Parameter:
        declared = self.get_parameter_or(parameter.name)
        if (parameter.type_, declared.type_) == (Parameter.Type.INTEGER, Parameter.Type.DOUBLE):
            return Parameter(parameter.name, value=float(parameter.value))
        return parameter


def _new_executor() -> Any:
    # The events executor costs less than half as much for each message. Humble lacks it.
    if find_spec("rclpy.experimental") is None:
        return SingleThreadedExecutor()
    from rclpy.experimental import EventsExecutor

    return EventsExecutor()


class Diagnostics:
    """One row of the runtime monitor."""

    def __init__(self, node: BaseNode) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._sent = (0.0, "")

    def report(self, level: bytes, message: str, values: Mapping[str, object]) -> None:
        """Publishes at once if the message is new, and otherwise once a second."""
        if time.monotonic() - self._sent[0] < 1 and message == self._sent[1]:
            return
        self._sent = (time.monotonic(), message)
        pairs = [KeyValue(key=key, value=f"{v:.6g}" if isinstance(v, float) else str(v)) for key, v in values.items()]
        status = DiagnosticStatus(level=level, name=self._node.path, message=message, values=pairs)
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
