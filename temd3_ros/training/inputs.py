"""What a new run's networks are shown of a state."""

import numpy as np

from temd3_ros.agent.encoder import Inputs
from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.tasks.knowledge import Knowledge
from temd3_ros.training.shaping.contact import Contact, position_size


def choose_inputs(knowledge: Knowledge) -> Inputs:
    spaces, settings = knowledge.task.spaces, knowledge.settings
    if knowledge.task.skill is not None:
        return Inputs(np.eye(knowledge.task.skill.input_size))
    features = knowledge.features() if settings.relative_inputs else None
    if features is None:
        features = _plain_features(spaces, settings.goal_offset)
    if settings.fine_scale and (offsets := knowledge.offsets()) is not None:
        return Inputs(np.hstack([features, offsets / settings.fine_scale]), fine=offsets.shape[1])
    if finds_offsets(knowledge):  # zeros keep the places of `found_features`
        size = position_size(spaces)
        return Inputs(np.hstack([features, np.zeros((spaces.state_size, 3 * size))]), fine=2 * size)
    return Inputs(features)


def finds_offsets(knowledge: Knowledge) -> bool:
    settings = knowledge.settings
    known = settings.fine_scale and knowledge.offsets() is not None
    viewed = knowledge.task.skill or knowledge.frame()
    return settings.find_offsets and knowledge.task.spaces.has_goal and not known and not viewed


def found_features(contact: Contact, spaces: Spaces) -> Array:
    """The last inputs: the tool's offset, and then that and the goal's at the scale of a contact."""
    offset = contact.offset(spaces)
    return np.hstack([offset, offset / contact.reach, _goal_offset(spaces)[:, : offset.shape[1]] / contact.reach])


def _plain_features(spaces: Spaces, goal_offset: bool) -> Array:
    pick = np.eye(spaces.state_size)
    if not spaces.has_goal:
        return pick
    columns = [pick[:, part] for name, part in spaces.columns.items() if name != "achieved_goal"]
    return np.hstack([*columns, _goal_offset(spaces)] if goal_offset else columns)


def _goal_offset(spaces: Spaces) -> Array:
    pick = np.eye(spaces.state_size)
    return pick[:, spaces.columns["desired_goal"]] - pick[:, spaces.columns["achieved_goal"]]
