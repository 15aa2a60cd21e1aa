"""Choosing how the wrist turns: of all the ways that grasp a part and set it down alike, the shortest that fits."""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

from temd3_ros.control.guards.envelope import WORKSPACE_EDGE, Envelope
from temd3_ros.control.violation import Violation
from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import about_z, wrapped

_FURTHEST = 1.5 * math.pi


class Turns(NamedTuple):
    to_grasp: float
    to_goal: float
    short_by: float  # of the goal's angle; the part must be set down and grasped again for that


class TurnFailure(NamedTuple):
    """Why no wrist rotation works: a violation at the goal pose, or else at the grasp pose."""

    violation: Violation
    is_at_goal: bool

    def __str__(self) -> str:
        action = "brought to its goal" if self.is_at_goal else "grasped where it lies"
        return f"the part cannot be {action}: {self.violation}"


def plan_turns(
    envelope: Envelope,
    joints: Array,
    grasp: tuple[Array, float, int] | None,
    goal: tuple[Callable[[float], Array], float, int],
    held_at: float = 0.0,
) -> Generator[None, None, Turns | TurnFailure]:
    """Or why there is no way. It yields between tries, to keep each control cycle short.

    `grasp` is the tool's position there, a turn to it and the grasp's symmetry; None if the part is held already.
    `goal` is the same from the grasp on, with the tool's position as a function of the turn.
    The grasp will shift the part to `held_at` along the tool's y, as a fixed finger does.
    """
    place, wanted, symmetry = goal
    firsts = [0.0] if grasp is None else _alike(*grasp[1:])
    options = sorted(
        (Turns(first, second, 0.0) for first in firsts for second in _alike(wanted, symmetry)),
        key=lambda turns: abs(turns.to_grasp) + abs(turns.to_goal),
    )
    half = wrapped(wanted, symmetry) / 2
    options += [Turns(first, half, half) for first in firsts if abs(half) > 0.4]
    grasps: dict[float, Array | Violation] = {}
    faults = []
    for turns in options:
        if turns.to_grasp not in grasps:
            grasps[turns.to_grasp] = joints if grasp is None else envelope.reach(grasp[0], turns.to_grasp, joints)
        if isinstance(there := grasps[turns.to_grasp], Violation):
            faults.append(TurnFailure(there, is_at_goal=False))
            continue
        aside = about_z(envelope.arm.place(there)[1] + turns.to_goal)[:, 1] * held_at
        tool = place(turns.to_goal) - aside
        # The policy's last steps need room, and one that is stopped at the edge gets no nearer.
        inside = (envelope.clamp(tool) == tool)[:2].all()
        there = envelope.reach(tool, turns.to_goal, there) if inside else WORKSPACE_EDGE
        if not isinstance(there, Violation):
            return turns
        faults.insert(0, TurnFailure(there, is_at_goal=True))
        yield
    return next((fault for fault in faults if fault.violation.is_obstruction), faults[0])


def _alike(turn: float, symmetry: int) -> list[float]:
    """The turns that do the same, shortest first. For what is round, some that may avoid an obstacle."""
    period, least = 2 * math.pi / (symmetry or 8), wrapped(turn, symmetry)
    return sorted((turn for index in range(-8, 9) if abs(turn := least + index * period) < _FURTHEST), key=abs)[:5]
