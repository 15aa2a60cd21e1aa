"""After a run, the learner node stays up for as long as a viewer is open, and plays the trained policy."""

import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from temd3_ros.agent.policy import Policy
from temd3_ros.core.resources import POLICY_FILE
from temd3_ros.ros.nodes.base import BaseNode
from temd3_ros.ros.views.training import TopicMonitor
from temd3_ros.tasks.task import Task
from temd3_ros.training.environments import Environments
from temd3_ros.training.evaluation import Evaluator
from temd3_ros.training.monitor import Phase

_VIEWER_NODES = ("rviz", "rqt_gui_py_node")  # prefixes of their node names
_VIEWER_START_TIMEOUT = 60.0  # s from the learner's start
_GRAPH_POLL_PERIOD = 0.5  # s
_POLL_PERIOD = 0.005  # s


class _PlaybackEndedError(Exception):
    """Unwinds from an episode when the node is stopped or the last viewer has closed."""


class Playback:
    """Tracks the viewers in the node's namespace from its construction on."""

    def __init__(self, node: BaseNode, monitor: TopicMonitor) -> None:
        self._node = node
        self._monitor = monitor
        self._is_viewer_expected = True
        self._start_deadline = time.monotonic() + _VIEWER_START_TIMEOUT
        self._step_time = 0.0
        node.create_timer(_GRAPH_POLL_PERIOD, self._check_viewers)

    def run(self, summary: Mapping[str, Any], task: Task, environments: Environments | None) -> None:
        """Play episodes on `environments`. With None, as for an arm, nothing moves."""
        monitor = self._monitor
        monitor.phase = Phase.FINISHED
        monitor.step_count = summary["steps"]
        rate = summary["success_rate"]
        monitor.conclusion = summary["status"] + ("" if rate is None else f": {rate:.0%} success in a fresh test")
        monitor.say("The viewers stay open. Close them, or press Ctrl-C, to end.")
        with suppress(_PlaybackEndedError):
            while environments is None:
                self._wait_for_step(task.period)
            monitor.conclusion += "\nplaying the trained policy"
            policy = Policy.load(Path(summary["out"], POLICY_FILE))
            for _ in Evaluator(task, environments, lambda: self._wait_for_step(task.period)).play(policy, count()):
                self._wait_for_step(task.period)

    def _wait_for_step(self, period: float) -> None:
        """Wait until `period` has passed in real time, or at the node's `real_time_factor` if that is set."""
        monitor = self._monitor
        while True:
            monitor.poll()
            if monitor.stop_requested or not self._is_viewer_expected:
                raise _PlaybackEndedError
            if not monitor.paused and time.monotonic() >= self._step_time + period / (monitor.real_time_factor or 1):
                break
            time.sleep(_POLL_PERIOD)
        self._step_time = time.monotonic()

    def _check_viewers(self) -> None:
        is_viewer_open = any(
            name.startswith(_VIEWER_NODES) and namespace == self._node.get_namespace()
            for name, namespace in self._node.get_node_names_and_namespaces()
        )
        if is_viewer_open:
            self._start_deadline = 0.0
        self._is_viewer_expected = is_viewer_open or time.monotonic() < self._start_deadline
