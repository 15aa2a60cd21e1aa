"""The policy node without a policy: a learner takes the decisions, or a person does."""

import time
from collections.abc import Callable

import numpy as np
from rclpy.node import Node

from temd3_ros.control.executor import Executor
from temd3_ros.control.guards.teleop import Person
from temd3_ros.control.learner_link import LearnerLink
from temd3_ros.control.practice import Practice
from temd3_ros.core.deploy_settings import PolicySettings
from temd3_ros.core.transitions import Outcome
from temd3_ros.recording.demonstrations import STEPS, SUBJECT, Subject, as_row
from temd3_ros.ros.nodes.base import BaseNode
from temd3_ros.ros.transport.exchange import BridgeEnd
from temd3_ros.ros.transport.steering import listen_to
from temd3_ros.scene.profile import Profile
from temd3_ros.tasks.deployable import skill_for


class Teaching:
    def __init__(self, node: BaseNode, settings: PolicySettings, profile: Profile) -> None:
        self._node, self._settings, self._profile = node, settings, profile
        self._task = str(settings.learner_task or settings.demonstrate)
        self.skill = skill_for(self._task, profile, steered=settings.demonstrate is not None)
        timeout = None if settings.learner_task is None else settings.learner_timeout
        self.link = LearnerLink(self.skill, timeout, self._answer, time.monotonic, _person(node, profile))
        self._end: BridgeEnd | None = None

    def begin(self, executor: Executor, record: Callable[[str, object], None]) -> None:
        settings, self._record, self._described = self._settings, record, False
        if settings.learner_task is None:
            self.practice = Practice(executor, self.link, lambda: None, None)
            return
        self._end = BridgeEnd(self._node, self._task, self.skill.spaces, self.link.take, on_arm=True)
        rng = np.random.default_rng([settings.noise_seed, 1]) if settings.auto_reset else None
        self.practice = Practice(executor, self.link, self._end.abandon, rng)

    def _answer(self, outcome: Outcome) -> None:
        if self._end is not None:
            self._end.answer(outcome)
            return
        if not self._described:  # only now is a simulation's clock sure to have started
            self._record(SUBJECT, Subject.of(self._task, self._settings.arm, self._profile).model_dump_json())
            self._described = True
        self._record(STEPS, as_row(outcome))


def _person(node: Node, profile: Profile) -> Person | None:
    if profile.teleop is None:
        return None
    person = Person(profile.teleop, profile.base_frame, time.monotonic)  # who lives in real time, whatever /clock says
    listen_to(node, profile.teleop, person)
    return person
