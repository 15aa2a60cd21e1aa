"""Running means of a run's metrics, published against the step count."""

import math
import time
from array import array
from collections import deque
from statistics import fmean

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from temd3_ros.ros.views.plot_layout import LEARNING_CURVES_DEPTH, LEARNING_CURVES_TOPIC
from temd3_ros.training.metrics import MEASURES, Row

WINDOW_SIZE = 20  # episodes
_MIN_PERIOD = 0.25  # s between rows of episodes
_COLUMNS = ("steps", *MEASURES)


class LearningCurves:
    """A row holds `steps` and each of MEASURES: an evaluation's values, or means over the last WINDOW_SIZE episodes.

    The other columns are NaN. The topic is transient-local, so a viewer that starts late still plots the run.
    """

    def __init__(self, node: Node) -> None:
        qos = QoSProfile(depth=LEARNING_CURVES_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(Float64MultiArray, LEARNING_CURVES_TOPIC, qos)
        self._message = Float64MultiArray()
        self._message.layout.dim = [MultiArrayDimension(label=name, size=1) for name in _COLUMNS]
        self._episodes: deque[Row] = deque(maxlen=WINDOW_SIZE)
        self._publish_time = -math.inf

    @property
    def episode_count(self) -> int:
        """In the window."""
        return len(self._episodes)

    def compute_mean(self, name: str) -> float:
        """NaN if no episode in the window has the metric."""
        return fmean([row[name] for row in self._episodes if name in row] or [math.nan])

    def add_row(self, row: Row) -> None:
        if "return" in row:
            self._episodes.append(row)
            if time.monotonic() - self._publish_time >= _MIN_PERIOD:
                self._publish_means()
        elif not row.keys().isdisjoint(MEASURES):
            if self._episodes:  # a run ends with an evaluation, so its last episodes are always published
                self._publish_means()
            self._publish(row)

    def _publish_means(self) -> None:
        self._publish_time = time.monotonic()
        self._publish({name: self.compute_mean(name) for name in MEASURES} | {"steps": self._episodes[-1]["steps"]})

    def _publish(self, row: Row) -> None:
        self._message.data = array("d", [row.get(name, math.nan) for name in _COLUMNS])
        self._publisher.publish(self._message)
