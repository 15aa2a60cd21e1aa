"""A real node in the test's own process, to talk to the nodes under test."""

import time

import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions


class Probe:
    def __enter__(self):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("probe", context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self._clients = {}
        return self

    def __exit__(self, *_):
        self._executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()

    def listen(self, kind, topic, qos=100):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def publisher(self, kind, topic, qos=10):
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def until(self, condition, timeout=60, meanwhile=None):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            if meanwhile is not None:
                meanwhile()
            self.spin(0.1 if meanwhile else 0.005)
        return result

    def spin(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._executor.spin_once(0.005)

    def call(self, kind, service, **fields):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
            self.until(self._clients[service].service_is_ready)
            self.spin(0.3)  # the reply's direction matches a little later
        future = self._clients[service].call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def set_parameter(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]

    def release(self, node):
        """Let a run that was started at a crawl go at full speed.

        DDS can take 3 s to introduce a new node to this one, and at full speed a whole run may be over sooner.
        """
        assert self.set_parameter(node, "real_time_factor", 0.0).successful
