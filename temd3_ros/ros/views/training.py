"""A training run, as the learner node publishes it for rviz and rqt."""

import math
import time

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Float64
from visualization_msgs.msg import Marker

from temd3_ros.agent.policy import Decision
from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array
from temd3_ros.jobs.viewpoint import compute_arm_viewpoint, get_task_viewpoint
from temd3_ros.ros.nodes.base import BaseNode, Diagnostics
from temd3_ros.ros.views import markers
from temd3_ros.ros.views.learning_curves import LearningCurves
from temd3_ros.scene.profile import load_profile
from temd3_ros.scene.world import World
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.skills.definition import task_name
from temd3_ros.tasks.skills.insert import Insert
from temd3_ros.tasks.skills.loose_part import TOOL
from temd3_ros.tasks.skills.own_part import ACHIEVED
from temd3_ros.tasks.task import Task
from temd3_ros.training.display import Display
from temd3_ros.training.metrics import MEASURES, Row
from temd3_ros.training.monitor import Phase

_POLL_PERIOD = 0.02  # s
_TEXT_CORNER = (21, 20)  # text heights right of, and above, the screen's centre
_ARM_TEXT_CORNER = (-22, 20)  # the policy node's buttons are on the right


class TopicMonitor(Display):
    """Adds metrics, diagnostics and markers to the display, and spins the node."""

    def __init__(self, node: BaseNode, settings: Settings, task: Task) -> None:
        super().__init__(settings, node.stop)
        self._node = node
        self._task = task
        self._poll_time = 0.0
        self._diagnostics = Diagnostics(node)
        self._metrics = {name: node.create_publisher(Float64, f"metrics/{name}", 10) for name in MEASURES}
        self._curves = LearningCurves(node)
        self._title = task_name(settings.task)
        self._decision: tuple[Array, Decision] | None = None
        self._is_on_arm = settings.transport == "arm"
        if self._is_on_arm:
            profile = load_profile(settings.arm, not settings.real_arm)
            self._markers = markers.Markers(node, profile.base_frame)
            self._viewpoint = compute_arm_viewpoint(profile, [task.skill])
        else:
            self._markers = markers.Markers(node)
            self._viewpoint = get_task_viewpoint(task.skill.definition.skill if task.skill else None)
        self.conclusion = ""  # shown once the run has ended

    def poll(self) -> None:
        super().poll()
        if time.monotonic() - self._poll_time > _POLL_PERIOD:
            self._poll_time = time.monotonic()
            self._node.spin(0)
            self._diagnostics.report(DiagnosticStatus.OK, "paused" if self.paused else self.phase.value, self.latest)
            self._markers.rate = markers.MARKER_RATE if self.real_time_factor else markers.FULL_SPEED_MARKER_RATE
            self._markers.show(self._draw)

    def measured(self, row: Row) -> None:
        super().measured(row)
        self._curves.add_row(row)
        for name, publisher in self._metrics.items():
            if name in row and publisher.get_subscription_count():
                publisher.publish(Float64(data=float(row[name])))

    def decided(self, state: Array, decision: Decision) -> None:
        self._decision = state, decision

    def _draw(self) -> list[Marker]:
        lines = [f"{self._title}, step {self.step_count:,}"]
        if math.isfinite(success_rate := self._curves.compute_mean("success")):
            lines.append(f"training success: {success_rate:.0%} (last {self._curves.episode_count})")
        if "eval_success" in self.latest:
            lines.append(f"evaluation success: {self.latest['eval_success']:.0%}")
        is_training = self.phase is Phase.TRAINING and not self.paused
        paragraphs = [
            ("progress", "\n".join(lines), markers.WHITE),
            ("phase", self._describe_phase(), markers.GREEN if is_training or self.conclusion else markers.AMBER),
        ]
        corner = _ARM_TEXT_CORNER if self._is_on_arm else _TEXT_CORNER
        text = markers.draw_paragraphs(paragraphs, self._viewpoint, *corner)
        return text if self._is_on_arm else [*text, *self._draw_proposals()]

    def _describe_phase(self) -> str:
        if self.paused:
            return "paused"
        if self.phase is Phase.FINISHED:
            return self.conclusion
        if self.phase is Phase.TRAINING:
            pace = f"{self.real_time_factor:g}x real time" if self.real_time_factor else "full speed"
            return f"training at {pace}"
        return self.phase.value + ("" if self._is_on_arm else " on copies of the scene; this one waits")

    def _draw_proposals(self) -> list[Marker]:
        skill = self._task.skill
        if self._decision is None or self.phase is not Phase.TRAINING:
            return markers.erase_proposals()
        state, decision = self._decision
        if skill is not None:
            tool = state[ACHIEVED if isinstance(skill, Insert) else TOOL]
            return markers.draw_skill_proposals(skill, World(tool[:3], tool[3]), state, decision)
        if not at.fetch_skill(self._task.name):
            return []
        from temd3_ros.ros.views.fetch import base_position  # other tasks need no MuJoCo

        tool = state[at.GRIPPER] - base_position(self._task)
        return markers.draw_proposals(tool, decision.proposals[:, 0], decision.first_won[0])
