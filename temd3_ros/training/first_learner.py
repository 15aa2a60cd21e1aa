"""The learner that a run starts with: new, with a trained policy's weights, or ready for its checkpoint."""

import numpy as np

from temd3_ros.agent.encoder import Inputs
from temd3_ros.agent.policy import Policy
from temd3_ros.tasks.knowledge import Knowledge
from temd3_ros.training.checkpoint import saved_inputs
from temd3_ros.training.demos import demonstrations_for
from temd3_ros.training.learner import Learner
from temd3_ros.training.run_folder import RunFolder


def first_learner(knowledge: Knowledge, resumed: RunFolder | None) -> Learner:
    if resumed is not None:
        return Learner(knowledge, saved_inputs(resumed))
    if (init := knowledge.settings.init) is None:
        learner = Learner(knowledge)
    else:
        trained = Policy.load(init)
        learner = Learner(knowledge, Inputs(trained.encoder.features.numpy(), trained.encoder.fine))
        learner.start_from(trained)
    for episode in demonstrations_for(knowledge.settings):
        learner.demonstrate(episode, np.ones(len(episode), bool))
        if init is None:
            learner.encoder.observe(learner.tensor(episode.states[:, 0]))
    return learner
