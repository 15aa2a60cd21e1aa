"""A spiral search, to stand beside `insert`. It has the same flight, first touch, guards and way home.

The peg slides outwards along an Archimedean spiral, without stopping, while its height keeps the force steady.
When the force drops, it goes back to where that happened, and feels its way down.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import product
from unittest.mock import patch

import numpy as np

from temd3_ros.control.inserting import Inserting
from temd3_ros.core.mode import CYCLE
from temd3_ros.scene.world import World, about_z
from temd3_ros.tasks.skills.skill import Step

_DELAY = 6  # cycles from a command to its effect on the wrench


@dataclass(frozen=True)
class Spiral:
    speed: float = 0.004  # m/s
    pitch: float = 1.8  # clearances
    force: float = 7.0  # N
    gain: float = 0.03  # share of the force's error that is made good in a cycle

    def in_place_of_the_policy(self):
        return patch.object(Inserting, "_tap", lambda attempt: self._search(attempt))

    def _search(self, attempt):
        hole, centre, angle, way = attempt._skill.hole, attempt._tool[:2].copy(), 0.0, 1
        growth, stiffness = self.pitch * hole.clearance / (2 * math.pi), attempt._stiffness
        attempt._tool[2], places = attempt._surface - self.force / stiffness, deque([centre], _DELAY)
        attempt._steps.aim(attempt._tool, attempt._yaw)
        yield from attempt._rest()
        while True:
            force = (attempt._wrench() - attempt._zero)[:3]
            if force[2] < self.force / 5 or math.hypot(*force[:2]) > force[2] + 2:  # it has dropped, or caught a wall
                attempt._tool[:2] = places[0]
                attempt._steps.aim(attempt._tool, attempt._yaw)
                yield from attempt._rest()
                if (
                    touched := (yield from attempt._descend(attempt._surface - attempt._entered, attempt._speed))
                ) is None:
                    break
                attempt._tool[2], places = touched - self.force / stiffness, deque([places[0]], _DELAY)
                attempt._steps.aim(attempt._tool, attempt._yaw)
                yield from attempt._rest()
                angle -= way * (_DELAY - 2) * self._turn(growth, angle)
                continue
            way = -1 if growth * angle > hole.misplaced + 2 * hole.clearance else 1 if angle < 0 else way
            angle += way * self._turn(growth, angle)
            places.append(centre + growth * angle * np.array([math.cos(angle), math.sin(angle)]))
            attempt._tool = np.append(places[-1], attempt._tool[2] + self.gain * (force[2] - self.force) / stiffness)
            attempt._steps.aim(attempt._tool, attempt._yaw)
            yield
        attempt._felt = World(attempt._tool.copy(), attempt._yaw, inside=True)

    def _turn(self, growth, angle):
        return self.speed * CYCLE / math.hypot(growth * angle, growth * 2)


@dataclass(frozen=True)
class TappedSpiral:
    """The same idea without sliding: taps on a square lattice, nearest first, in place of the policy's."""

    spacing: float = 1.7  # clearances

    def in_place_of_the_policy(self):
        return patch.object(Inserting, "_take", lambda attempt, *_: self._search(attempt))

    def _search(self, attempt, take=Inserting._take):
        steps = np.arange(-6, 7) * self.spacing * attempt._skill.hole.clearance
        places = sorted(product(steps, steps), key=lambda place: math.hypot(*place))[1:]
        for place in places:
            yield from take(attempt, None, Step(attempt.goal.position + about_z(attempt._yaw)[:, :2] @ place))
            if attempt._felt.inside:
                return
