"""The `sim_bridge` node: a Gymnasium task that steps when a learner asks."""

from threading import Event

from temd3_ros.core.protocol import Request
from temd3_ros.core.settings import Settings
from temd3_ros.core.validation import Declared, validate
from temd3_ros.jobs.job import SIMULATION_NAMESPACE
from temd3_ros.ros.nodes.base import BaseNode
from temd3_ros.ros.nodes.parameters import declare, given_parameters
from temd3_ros.ros.transport.exchange import BridgeEnd
from temd3_ros.ros.views.hand import HandView
from temd3_ros.ros.views.task import TaskView
from temd3_ros.tasks.fetch.layout import fetch_skill
from temd3_ros.tasks.hangs import escaping_hangs
from temd3_ros.tasks.task import Task


class BridgeSettings(Declared):
    task: str = Settings.model_fields["task"]  # type: ignore[assignment]


class SimBridge(BaseNode):
    def __init__(self, stop: Event) -> None:
        super().__init__("sim_bridge", stop, SIMULATION_NAMESPACE)
        # One parameter file may serve both nodes, so the learner's settings are no error here.
        learner_only = Settings.model_fields.keys() - BridgeSettings.model_fields.keys()
        given = {key: value for key, value in given_parameters(self).items() if key not in learner_only}
        settings = validate(BridgeSettings, given)
        declare(self, settings)
        with escaping_hangs():
            self._task = Task(settings.task)
        self.needs_teardown = self._task.runs_users_code
        self._view: TaskView | None = None
        if self._task.skill is not None:
            self._view = HandView(self, self._task)
        elif fetch_skill(settings.task):
            from temd3_ros.ros.views.fetch import FetchView  # other tasks need no MuJoCo

            self._view = FetchView(self, self._task)
        self._end = BridgeEnd(self, settings.task, self._task.spaces, self._carry_out)

    def run(self) -> None:
        with escaping_hangs():
            while not self.stop.is_set():
                self.spin()
                if self._view is not None:
                    self._view.publish()

    def _carry_out(self, request: Request) -> None:
        outcome = self._task.step(request.action) if request.seed is None else self._task.reset(request.seed)
        self._end.answer(outcome)
        if self._view is not None:
            self._view.follow(outcome, new_episode=request.seed is not None)


NODE = SimBridge
