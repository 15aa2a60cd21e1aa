"""The rig without a policy: a learner takes the decisions, or whoever holds the controls does."""

import numpy as np
from rig import Rig
from scripted_operator import joy

from temd3_ros.control.guards.teleop import Person
from temd3_ros.control.learner_link import LearnerLink
from temd3_ros.control.practice import Practice
from temd3_ros.core.protocol import Request
from temd3_ros.recording.bag import write_bag
from temd3_ros.recording.demonstrations import STEPS, SUBJECT, Subject, as_row


class TeachingRig(Rig):
    """With a `learner`, it is the training loop's environment too, and its operator gives whatever goals are due."""

    def __init__(self, skill="place_box", arm="panda", learner=False, seed=0, auto_reset=True, **options):
        self.answers, self.learner, self.task, self.arm_name, self.seed = [], learner, skill, arm, seed
        super().__init__(arm=arm, skill=skill, **{"camera": "ordinary", "latency": 0.04} | options)
        rng = np.random.default_rng(seed) if learner and auto_reset else None
        self.practice = Practice(self.executor, self.link, lambda: self.answers.append(None), rng)
        self.controls = lambda: joy(held=False)
        self.trial.timeout, self.goals_given = None, 0
        self._operator = self._operate()

    def make_decider(self, decide):
        self.person = Person(self.arm.profile.teleop, self.arm.profile.base_frame, lambda: self.now)
        timeout = 5.0 if self.learner else None
        self.link = LearnerLink(self.skill, timeout, self.answers.append, lambda: self.now, self.person)
        return self.link.decider

    def cycle(self):
        if (message := self.controls()) is not None:
            self.person.hear_joy(*message)
        super().cycle()

    def after_tick(self):
        self.practice.follow(self.now)

    def save_demonstrations(self, folder):
        subject = Subject.of(self.task, self.arm_name, self.arm.profile).model_dump_json()
        steps = [(STEPS, 2.0 + index, as_row(outcome)) for index, outcome in enumerate(filter(None, self.answers))]
        write_bag(folder, {}, [(SUBJECT, 1.0, subject), *steps])
        return folder

    def reset(self, number, seed):
        self.link.take(Request(0, 0, seed, np.zeros(0)))

    def step(self, number, action):
        self.link.take(Request(0, 0, None, action))

    def receive(self, wait=True):
        while wait and not self.answers:
            next(self._operator)
            self.cycle()
        return [(0, self.answers.pop(0))] if self.answers else []

    def _operate(self):
        while True:
            self.goals_given += 1
            yield from self.trial.play(1000 * self.seed + self.goals_given)
