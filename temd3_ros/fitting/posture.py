"""IK solutions that hold the tool upright at a point, ranked by cost."""

from typing import NamedTuple

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.urdf import Urdf

_MAX_IK_ATTEMPTS = 8
_MAX_NULL_SPACE_STEPS = 25
_DUPLICATE_THRESHOLD = 0.3  # rad
_MIN_STEP = 0.01  # rad
_IK_TOLERANCE = 0.001  # m and rad


class Posture(NamedTuple):
    """An IK solution: joint positions in rad or m, in the profile's order."""

    joints: Array
    is_flipped: bool  # it uses another tool rotation than the first
    cost: float


def find_postures(profile: Profile, urdf: Urdf, rotations: list[Array], point: Array, seed_count: int) -> list[Posture]:
    """Return solutions by rising cost, ignoring collisions. `profile.home` must be the joints' midpoints."""
    rng, found = np.random.default_rng(0), []
    spreads = np.linspace(0.2, 1, seed_count)[:, None]
    for index, rotation in enumerate(rotations):
        arm = Arm(profile, urdf, rotation)
        low, high = np.maximum(arm.lower, arm.home - np.pi), np.minimum(arm.upper, arm.home + np.pi)
        solutions: list[Array] = []
        for start in arm.home + (rng.uniform(low, high, (seed_count, len(low))) - arm.home) * spreads:
            joints = solve_upright_ik(arm, point, start)
            if joints is not None and all(
                np.abs(_unwrap_to_home(arm, joints) - old).max() > _DUPLICATE_THRESHOLD for old in solutions
            ):
                solutions.append(_unwrap_to_home(arm, joints))
        for joints in sorted(solutions, key=lambda joints: _compute_cost(arm, joints))[:4]:
            joints = _optimize_null_space(arm, point, joints)
            found.append(Posture(joints, index > 0, _compute_cost(arm, joints)))
    distinct: list[Posture] = []
    for posture in sorted(found, key=lambda posture: posture.cost):
        if all(np.abs(posture.joints - other.joints).max() > _DUPLICATE_THRESHOLD for other in distinct):
            distinct.append(posture)
    return distinct


def solve_upright_ik(arm: Arm, point: Array, joints: Array) -> Array | None:
    """Return joint positions near `joints` with the upright TCP at `point`, or None if IK does not converge."""
    for _ in range(_MAX_IK_ATTEMPTS):
        joints = arm.solve(point, joints)
        tool, yaw = arm.place(joints)
        if max(np.abs(tool - point).max(), arm.tilt(joints), abs(yaw)) < _IK_TOLERANCE:
            return joints
    return None


def _unwrap_to_home(arm: Arm, joints: Array) -> Array:
    """Shift each joint by whole revolutions towards `home`, within its limits."""
    unwrapped = joints - 2 * np.pi * np.rint((joints - arm.home) / (2 * np.pi))
    return np.where((arm.lower < unwrapped) & (unwrapped < arm.upper), unwrapped, joints)


def _optimize_null_space(arm: Arm, point: Array, joints: Array) -> Array:
    """Minimize the cost over a redundant arm's null space."""
    step, cost = _DUPLICATE_THRESHOLD, _compute_cost(arm, joints)
    for _ in range(_MAX_NULL_SPACE_STEPS * (len(joints) > 6)):
        null_space = np.linalg.svd(arm.jacobian(joints))[2][6:]
        candidates = [
            solve_upright_ik(arm, point, (joints + step * direction).clip(arm.lower, arm.upper))
            for direction in (*null_space, *-null_space)
        ]
        best = min(
            (each for each in candidates if each is not None), key=lambda each: _compute_cost(arm, each), default=joints
        )
        if (lower := _compute_cost(arm, best)) < cost:
            joints, cost = best, lower
        elif (step := step / 2) < _MIN_STEP:
            break
    return joints


def _compute_cost(arm: Arm, joints: Array) -> float:
    """The cost is low with the elbow up, and far from joint limits and singularities."""
    offsets = (joints - arm.home) / np.minimum((arm.upper - arm.lower) / 2, np.pi)
    tool = arm.tool(joints)
    origins = np.array([arm.base.actInv(arm.data.oMi[arm.model.getJointId(n)]).translation for n in arm.profile.joints])
    height = (origins[:, 2] - tool[2]).mean() / np.linalg.norm(origins - tool, axis=1).max()
    return float(offsets @ offsets - 10 * height + 2 * arm.condition(joints) / arm.profile.limits.singularity_slow)
