"""The `learner` node: the training loop, with topics for its environments and its monitor."""

from contextlib import ExitStack
from threading import Event

from std_srvs.srv import SetBool, Trigger

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import Settings
from temd3_ros.jobs.job import SIMULATION_NAMESPACE
from temd3_ros.jobs.training_viewers import WAIT_FOR_VIEWERS
from temd3_ros.ros.nodes.base import BaseNode
from temd3_ros.ros.nodes.parameters import declare, given_parameters
from temd3_ros.ros.nodes.playback import Playback
from temd3_ros.ros.transport.exchange import TopicEnvironments
from temd3_ros.ros.views.training import TopicMonitor
from temd3_ros.tasks.hangs import escaping_hangs
from temd3_ros.tasks.opening import OpenTasks
from temd3_ros.training.environments import Environments, without_ros
from temd3_ros.training.loop import Training
from temd3_ros.training.planning import plan_run
from temd3_ros.training.run_folder import with_folder


class LearnerNode(BaseNode):
    """With the parameter `wait_for_viewers`, it stays up after the run until rviz and rqt have closed."""

    def __init__(self, stop: Event) -> None:
        super().__init__("learner", stop, SIMULATION_NAMESPACE)
        tasks = OpenTasks()
        given = given_parameters(self)
        waits_for_viewers = given.pop(WAIT_FOR_VIEWERS, False)
        with escaping_hangs():
            settings = plan_run(given, tasks)
            self._task = task = tasks[settings.task]
        self.needs_teardown = task.runs_users_code
        settings = with_folder(settings)
        self._monitor = TopicMonitor(self, settings, task)
        declare(self, settings, live=["real_time_factor"], changed=self._on_change)
        self._held = ExitStack()
        if settings.transport == "direct":
            environments: Environments = self._held.enter_context(without_ros(task, settings))
        else:
            environments = TopicEnvironments(self, settings, task.spaces, self._monitor.say)
        self._training = Training(settings, task, environments, self._monitor)
        self._playback = Playback(self, self._monitor) if waits_for_viewers else None
        self._simulators = environments if settings.transport == "ros" else None  # an arm never moves unasked
        self.create_service(Trigger, "save", self._on_save)
        self.create_service(SetBool, "pause", self._on_pause)

    def run(self) -> None:
        with self._held, self._monitor:
            summary = self._training.run()
        self._monitor.conclude(summary)
        if self._playback is not None and summary["status"] != "interrupted":
            self._playback.run(summary, self._task, self._simulators)

    def _on_change(self, settings: Settings) -> None:
        self._monitor.real_time_factor = settings.real_time_factor

    def _on_save(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            response.success, response.message = True, f"saved the checkpoint of step {self._training.save()}"
        except Temd3Error as error:
            response.success, response.message = False, str(error)
        return response

    def _on_pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._monitor.paused = request.data
        response.success, response.message = True, "paused" if request.data else "training"
        return response


NODE = LearnerNode
