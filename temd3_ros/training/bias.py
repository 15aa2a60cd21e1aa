"""How far the critics' estimates lie from the returns that the policy really gets."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from temd3_ros.agent.rules import TARGET_RULES, choose
from temd3_ros.tasks.task import Task
from temd3_ros.training.learner import Learner

_TAIL = 0.01  # the share of the discount's weight that a rollout may leave out


def value_bias(learner: Learner, task: Task, seeds: Sequence[int], between_steps: Callable[[], None]) -> float:
    """The mean of estimate minus discounted return, over the states of the policy's own episodes.

    The critics bootstrap through the time limit, so each rollout goes on well past it.
    """
    settings, policy = learner.settings, learner.policy
    tail = math.ceil(math.log(_TAIL) / math.log(max(settings.gamma, _TAIL)))
    errors = []
    for seed in seeds:
        outcome = task.reset(seed)
        states, rewards = [], []
        overtime = 0
        while not outcome.terminated and overtime < tail:
            between_steps()
            action = policy.decide(outcome.state[None]).action[0]
            if outcome.truncated or overtime:
                overtime += 1
            else:
                states.append(outcome.state)
            outcome = task.step(task.spaces.to_task_action(action))
            rewards.append(outcome.reward)
        discounts = settings.gamma ** np.arange(len(rewards))
        returns = [discounts[: len(rewards) - start] @ rewards[start:] for start in range(len(states))]
        inputs = learner.encoder(learner.tensor(np.array(states))).to(learner.device)
        actions = choose(policy.actors, policy.critics, inputs)[0]  # in the networks' own frame
        values = learner.agent.critics.exact(torch.cat([inputs, actions], 1))
        errors += list(TARGET_RULES[settings.target](values)[:, 0].cpu().numpy() - returns)
    return float(np.mean(errors))
