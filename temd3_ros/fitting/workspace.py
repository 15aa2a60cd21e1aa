"""The region in which an arm can hold its tool upright without tripping a guard."""

from itertools import product

import numpy as np

from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.spaces import Array
from temd3_ros.fitting.posture import solve_upright_ik

_GROWTH_STEP = 0.02  # m
_FACES = [(axis, side) for axis in (0, 1) for side in (0, 1)]
_TOP = (2, 1)


def get_reach_error(envelope: Envelope, point: Array) -> str | None:
    """Return why the upright TCP cannot reach `point` from home, or None."""
    arm = envelope.arm
    if (joints := solve_upright_ik(arm, envelope.clamp(point), arm.home)) is None:
        return "the end of the upright tool's reach"
    if arm.condition(joints) > arm.profile.limits.singularity_stop:
        return "a singularity"
    violation = envelope.start_fault(joints)
    return None if violation is None else violation.message


def create_grid(low: Array, high: Array, counts: tuple[int, int, int]) -> Array:
    return np.array(list(product(*map(np.linspace, low, high, counts))))


def grow_workspace(envelope: Envelope) -> tuple[Array, Array]:
    """Grow a box from the TCP's home position, one face at a time, while that face is reachable.

    Return its low and high corners. It stays inside `envelope.box`, and shares its floor.
    """
    arm, bounds = envelope.arm, np.array(envelope.box)
    box = np.array([arm.tool(arm.home)] * 2).round(3)
    box[0, 2] = bounds[0, 2]
    first = arm.base.actInv(arm.data.oMi[arm.model.getJointId(arm.profile.joints[0])]).translation
    steps = dict.fromkeys([*_FACES, _TOP], _GROWTH_STEP) | {_TOP: _GROWTH_STEP / 2}
    while steps:
        for (axis, side), step in list(steps.items()):
            candidate = box.copy()
            candidate[side, axis] = np.clip(box[side, axis] + (step if side else -step), *bounds[:, axis])
            # Test the face's corners, and its point nearest to the arm's first joint.
            coordinates = [
                {low, high, float(np.clip(near, low, high))} for low, high, near in zip(*candidate, first, strict=True)
            ]
            coordinates[axis] = {candidate[side, axis]}
            if (candidate != box).any() and not any(
                get_reach_error(envelope, np.array(point)) for point in product(*coordinates)
            ):
                box = candidate
            elif step > _GROWTH_STEP / 2:
                steps[axis, side] = step / 2
            else:
                del steps[axis, side]
    return box[0], box[1]
