"""Which steps replay draws more often than the rest."""

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.knowledge import Knowledge
from temd3_ros.training.shaping.goal_motion import moves


def pool_members(episode: Transitions, knowledge: Knowledge, above_mean_return: bool) -> Array | bool:
    """Whether an episode's steps join replay's second pool: one answer for all, or one for each."""
    spaces, settings = knowledge.task.spaces, knowledge.settings
    joins = knowledge.moved(episode) if settings.moved_pool else above_mean_return
    if joins and settings.trim_pool and spaces.has_goal:  # after the last move, hindsight makes every step trivial
        return np.logical_or.accumulate(moves(episode, spaces)[::-1])[::-1]
    return joins
