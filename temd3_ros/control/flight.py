"""A long move through free space: up, over any obstacles, and down, with the wrist turning on the way."""

import math
from collections.abc import Generator
from itertools import pairwise

import numpy as np

from temd3_ros.control.steps import LEVER, Steps
from temd3_ros.core.spaces import Array

_SPACING = 0.005  # m between the points of a route
_LOOKAHEAD = 0.08  # m; the arm is led by a point this far along it, so it rounds the corners
_HEADROOM = 0.015  # m above an obstacle, beyond the collision margin
_CORNER = 0.012  # m from a corner at which it moves on, near an obstacle


def fly(steps: Steps, end: Array, turn: float, height: float, load: float, hang: float) -> Generator[None, None, bool]:
    """Cross at no less than `height`. False if a guard stops the arm.

    What is carried has the radius `load`, and reaches `hang` below the tool point. Like a step, a flight is over a
    little before the arm has arrived.
    """
    start, envelope = steps.ahead, steps.envelope
    clearance = hang + envelope.arm.profile.limits.collision_margin + _HEADROOM
    headroom = envelope.hand_height + clearance
    max_top = envelope.box[1][2] - clearance + _HEADROOM  # of an obstacle that can be crossed inside the workspace
    obstacle = envelope.bench.highest(start.tool, end, envelope.hand_radius + load, headroom, max_top)
    if tight := obstacle > envelope.bench.table_height:
        height = max(height, obstacle + clearance)
    first, last = LEVER * start.yaw, LEVER * (start.yaw + turn)
    corners = [
        [*start.tool, first],
        [*start.tool[:2], max(height, start.tool[2]), first],
        [*end[:2], max(height, end[2]), last],
        [*end, last],
    ]
    legs = [
        np.linspace(before, after, math.ceil(math.dist(before, after) / _SPACING) + 1)[1:]
        for before, after in pairwise(corners)
    ]
    route = np.concatenate([[corners[0]], *legs])
    stops, reach = np.cumsum([len(leg) for leg in legs]), round(_LOOKAHEAD / _SPACING)
    done, aimed = 0, -1
    while True:
        stop = next((stop for stop in stops if stop - done > _CORNER / _SPACING), stops[-1]) if tight else stops[-1]
        if (index := min(done + reach, stop)) != aimed:
            steps.aim(route[index, :3], route[index, 3] / LEVER)
            aimed = index
        yield
        gaps = steps.remaining(route[done : aimed + 1])
        progress = int(gaps.argmin())
        done += progress
        if aimed == stops[-1] and gaps[-1] < _SPACING:
            return True
        if steps.stream.settled and not progress:
            return False
