"""Scripted openings for Fetch's training episodes. None of them pushes, strikes, lifts or carries the object."""

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.tasks.fetch import layout as at
from temd3_ros.tasks.knowledge import Guide

_STEP = 0.04  # m of remaining distance that a guide answers with a full action
_HOVER = 0.06  # m above the object's centre, until the gripper is over its place
_OVER = 0.025  # m from that place
_BEHIND = 0.06  # m from the object's centre
_NOISE = 0.2  # of a full action
_CLOSING_STEPS = 3


def approach_anywhere(spread: float, rng: np.random.Generator) -> Guide:
    """Bring the open gripper, from above, to a point within about `spread` of the object."""
    aside = rng.normal(0, spread, 2)
    steps = iter(range(rng.integers(6, 14)))

    def guide(state: Array) -> Array | None:
        return None if next(steps, None) is None else _descend(state[at.OBJECT_OFFSET], aside)

    return guide


def close_on_object(rng: np.random.Generator) -> Guide:
    """Bring the open gripper down around the object, and close it."""
    aside, closing = rng.normal(0, 0.006, 2), 0

    def script(state: Array) -> Array | None:
        nonlocal closing
        offset = state[at.OBJECT_OFFSET]
        if not closing and max(np.linalg.norm(offset[:2] + aside), abs(offset[2])) > 0.012:
            return _descend(offset, aside)
        closing += 1
        return np.array([0, 0, 0, -1.0]) if closing <= _CLOSING_STEPS else None

    return _roughly(script, rng)


def get_behind_object(rng: np.random.Generator) -> Guide:
    """Bring the gripper to the side of the object that faces away from the goal, over the top if need be."""
    aside = rng.normal(0, 0.01)

    def script(state: Array) -> Array | None:
        offset, (goal_x, goal_y, _) = state[at.OBJECT_OFFSET], state[at.GOAL] - state[at.ACHIEVED]
        ahead = np.array([goal_x, goal_y]) / (np.hypot(goal_x, goal_y) + 1e-9)
        left = np.array([-ahead[1], ahead[0]])
        along, side = offset[:2] @ ahead, offset[:2] @ left + aside
        if along > 0.02 and abs(side) < 0.02 and offset[2] > -0.02:
            return None
        across = (along - _BEHIND) * ahead + side * left
        crosses = np.linalg.norm(across) > _OVER and along < 0.045
        rises_first = crosses and offset[2] > -0.045 and np.linalg.norm(offset[:2]) < 0.08
        move = np.zeros(2) if rises_first else across / max(_STEP, np.abs(across).max())
        return np.clip([*move, (offset[2] + 0.07 * crosses) / _STEP, 0], -1, 1)

    return _roughly(script, rng)


def _descend(offset: Array, aside: Array) -> Array:
    across = offset[:2] + aside
    hover = _HOVER * (np.linalg.norm(across) > _OVER)
    return np.clip([*(across / _STEP), (offset[2] + hover) / _STEP, 1.0], -1, 1)


def _roughly(script: Guide, rng: np.random.Generator) -> Guide:
    """With noise, and for a few steps only. Once it has handed over, it stays out."""
    left = int(rng.integers(8, 25))

    def guide(state: Array) -> Array | None:
        nonlocal left
        action = script(state) if left > 0 else None
        left = 0 if action is None else left - 1
        return None if action is None else (action + rng.normal(0, _NOISE, 4)).clip(-1, 1)

    return guide
