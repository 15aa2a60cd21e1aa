"""The policy node's state, for the log, the runtime monitor, rqt and rviz."""

import math
from collections.abc import Callable

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Float64
from visualization_msgs.msg import Marker

from temd3_ros.agent.policy import Decision
from temd3_ros.control.desk import Desk
from temd3_ros.control.executor import Executor
from temd3_ros.core.mode import Mode
from temd3_ros.core.requests import Request
from temd3_ros.ros.nodes.base import BaseNode, Diagnostics
from temd3_ros.ros.views import markers
from temd3_ros.ros.views.controls import Controls
from temd3_ros.ros.views.deployment_scene import DeploymentScene
from temd3_ros.ros.views.plot_layout import DEPLOYMENT_PLOTS, list_curves
from temd3_ros.ros.views.status_text import StatusText

_DIAGNOSTIC_LEVELS = {Mode.HELD: DiagnosticStatus.ERROR, Mode.GAVE_UP: DiagnosticStatus.WARN}


class PolicyView:
    """Publishes diagnostics, metrics and markers. The node sets `decision` and `state` after each policy step."""

    def __init__(self, node: BaseNode, diagnostics: Diagnostics, executor: Executor, quiet: bool) -> None:
        """`quiet` logs only warnings, for a simulation that plays many episodes."""
        self._node = node
        self._executor = executor
        self._diagnostics = diagnostics
        self._quiet = quiet
        self._markers = markers.Markers(node, executor.arm.profile.base_frame)
        self._metrics = {
            name: markers.Throttle(node.create_publisher(Float64, f"metrics/{name}", 10), rate=50)
            for name in list_curves(DEPLOYMENT_PLOTS)
        }
        self._scene = DeploymentScene(executor)
        self._text = StatusText(executor)
        self._status = ""
        self._refusal = ""
        self.decision: Decision | None = None
        self.state = np.zeros(0)

    def accept_commands(self, desk: Desk, submit: Callable[[Request, bool], object]) -> None:
        """Offer rviz's buttons and goal handle, and show the results of all requests."""
        skills = {name: skill for name, (skill, _) in self._executor.skills.items()}
        Controls(self._node, self._executor.arm.profile, skills, submit)
        desk.on_request.append(self._text.on_request)
        desk.on_result.append(self._text.on_result)

    def refused(self, what: str, reason: object) -> None:
        refusal = f"refused {what}: {reason}"
        if refusal != self._refusal:
            self._node.get_logger().warning(refusal)
        self._refusal = refusal
        self._text.refusal = refusal

    def publish(self) -> None:
        """Call after each control cycle."""
        self._report_status()
        for name, throttle in self._metrics.items():
            if throttle.is_due() and (value := self._compute_metric(name)) is not None:
                throttle.publisher.publish(Float64(data=value))
        self._scene.update()
        self._markers.show(self._draw)

    def _report_status(self) -> None:
        executor = self._executor
        status = f"{executor.mode.value}: {executor.reason}"
        if status != self._status:
            self._status = status
            self._refusal = ""
            if executor.mode in _DIAGNOSTIC_LEVELS:
                self._node.get_logger().warning(status)
            elif not self._quiet:
                self._node.get_logger().info(status)
        timing = executor.helm.timing
        values = {
            "speed override": executor.speed,
            "skill": executor.skill.name,
            "decisions": executor.decisions,
            "controller_state": "heard" if executor.helm.controller.reports else "none; joint states alone",
            "command latency": "not measured yet" if timing is None else f"{1000 * timing.latency:.0f} ms",
            "collision check": f"off: {executor.envelope.unchecked}" if executor.envelope.unchecked else "on",
        }
        level = _DIAGNOSTIC_LEVELS.get(executor.mode, DiagnosticStatus.WARN if self._refusal else DiagnosticStatus.OK)
        self._diagnostics.report(level, f"{status}; {self._refusal}" if self._refusal else status, values)

    def _compute_metric(self, name: str) -> float | None:
        """None while the node does not measure it: the force and the tracking error only while it commands the arm."""
        executor = self._executor
        helm = executor.helm
        if name in ("goal_distance", "goal_angle"):
            if executor.attempt is None or executor.world is None:
                return None
            achieved = executor.world.achieved
            desired = executor.world.desired(executor.attempt.goal)
            if name == "goal_distance":
                return math.dist(achieved[:3], desired[:3])
            return math.degrees(executor.skill.misses(achieved, desired)[1])
        if helm.stream is None or (executor.attempt is None and executor.mode is not Mode.HOMING):
            return None
        if name == "tracking_error":
            return float(np.abs(helm.stream.commanded - helm.readings.latest).max())
        return None if helm.force is None else float(helm.force.size)

    def _draw(self) -> list[Marker]:
        now = self._node.get_clock().now().nanoseconds / 1e9
        return [*self._scene.draw(now), *self._text.draw(), *self._draw_proposals()]

    def _draw_proposals(self) -> list[Marker]:
        executor = self._executor
        skill = executor.skill
        is_deciding = executor.attempt is not None and executor.decisions and executor.decider.last_action is not None
        if not is_deciding or not executor.world or self.decision is None or len(self.state) != skill.spaces.state_size:
            return markers.erase_proposals()
        return markers.draw_skill_proposals(skill, executor.world, self.state, self.decision)
