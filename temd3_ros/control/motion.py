"""Joint motions that always end at rest: uniform cubic B-splines, with a control point for each cycle.

Such a curve never leaves the range of its control points, and its speed, acceleration and jerk never exceed
their first, second and third differences. The quintic spline that a trajectory controller draws through the
knots is exactly this curve, so limits that hold for the points hold at every instant.
"""

import math
from dataclasses import dataclass

import numpy as np

from temd3_ros.core.mode import CYCLE
from temd3_ros.core.spaces import Array
from temd3_ros.core.trajectory import Waypoint

_PAST = 128  # control points that are kept behind the last committed one: more than any latency allowed
_BRAKING = 0.9  # share of the acceleration limit; the rest is kept to correct with
_ON_TIME = 0.2  # cycles by which a tick may be late and still plan from its own knot
# Seconds of rest at the end. A controller rejects a message that ends in the past by its node's clock, which its
# trajectory clock may be days behind; and a blending one must find no point of an old message before a new stamp.
_LINGER = 1e8
# From three neighbouring control points to the position, velocity and acceleration at the middle one's knot.
_AT_KNOT = np.array([[1 / 6, 4 / 6, 1 / 6], [-0.5 / CYCLE, 0, 0.5 / CYCLE], np.array([1, -2, 1]) / CYCLE**2])


@dataclass(frozen=True)
class Motion:
    """Control point number n belongs to the time `origin + n * CYCLE`. The first and the last go on for ever."""

    origin: float
    first: int  # the number of points[0]
    points: Array  # (points, joints)

    @classmethod
    def at_rest(cls, origin: float, position: Array) -> "Motion":
        return cls(origin, 0, position[None])

    @property
    def end(self) -> float:
        return self.origin + (self.first + len(self.points)) * CYCLE

    @property
    def stop(self) -> Array:
        return self.points[-1]

    def at(self, time: float) -> Array:
        knot, u = divmod((time - self.origin) / CYCLE, 1)
        weights = np.array([(1 - u) ** 3 / 6, u**3 / 2 - u**2 + 2 / 3, (-(u**3) + u**2 + u) / 2 + 1 / 6, u**3 / 6])
        return weights.dot(self._span(int(knot) - 1, int(knot) + 2))

    def steps(self, start: float, end: float) -> Array:
        """From each control point to the next, for those that shape the curve between two times."""
        first, last = (math.floor((time - self.origin) / CYCLE) for time in (start, end))
        points = self._span(first - 1, last + 2)
        return points[1:] - points[:-1]

    def committed(self, until: float, scaling: float = 1.0) -> "Motion":
        """Only the points that shape the curve up to a time. Whatever is added leaves that part as it is."""
        last = math.ceil((until - self.origin) / CYCLE - _ON_TIME * scaling) + 1
        return Motion(self.origin, last - _PAST, self._span(last - _PAST, last))

    def towards(self, target: Array, speeds: Array, acceleration: float) -> Array:
        """Points to add: one cycle of driving, and then a straight stop, at `target` if the limits allow it yet."""
        position, last_step = self.points[-1], self.points[-1] - self.points[-2]
        change = acceleration * CYCLE**2  # the most by which one step may differ from the last
        braking, remaining = _BRAKING * change, target - position
        distance = max(float(np.abs(remaining).max()), 1e-12)
        # The longest step from which ever shorter ones, by `braking` each, add up to the distance.
        count = math.floor((math.sqrt(1 + 8 * distance / braking) - 1) / 2)
        wanted = _within(remaining * (1 / (count + 1) + braking * count / 2 / distance), speeds * CYCLE)
        step = last_step + _within(wanted - last_step, change)
        shares = np.arange(1, 0, -braking / max(*map(abs, step.tolist()), 1e-12))
        return position + shares.cumsum()[:, None] * step

    def followed_by(self, points: Array) -> "Motion":
        return Motion(self.origin, self.first, np.concatenate([self.points, points]))

    def waypoints(self, since: float, offset: Array, stamp: float | None = None) -> tuple[float, list[Waypoint]]:
        """Return a stamp, by default the last knot before `since`, and the knots from that one on, plus `offset`."""
        knot, after = math.floor((since - self.origin) / CYCLE), self.first + len(self.points)
        points = self._span(knot - 1, max(after, knot + 1) + 1)
        # Differences from the stop, so that the last velocity is exactly 0, as a controller demands.
        near = points - self.stop
        states = (_AT_KNOT @ np.array([near[:-2], near[1:-1], near[2:]]).reshape(3, -1)).reshape(3, len(near) - 2, -1)
        states[0] += self.stop + offset
        # A knot at which the jerk does not change lies on the spline between its neighbours.
        bends = np.abs(states[2, 2:] - 2 * states[2, 1:-1] + states[2, :-2]).max(axis=1, initial=0).tolist()
        kept = [0, *(index for index, bend in enumerate(bends, 1) if bend > 1e-7), len(near) - 3]
        start = self.origin + knot * CYCLE
        stamp = start if stamp is None else stamp
        shift = round((start - stamp) / CYCLE)
        waypoints = [
            Waypoint((index + shift) * CYCLE, states[0, index], states[1, index], states[2, index]) for index in kept
        ]
        return stamp, [*waypoints, waypoints[-1]._replace(time=waypoints[-1].time + _LINGER)]

    def _span(self, first: int, last: int) -> Array:
        start, stop = first - self.first, last - self.first + 1
        if start >= 0 and stop <= len(self.points):
            return self.points[start:stop]
        return self.points.take(np.arange(start, stop), axis=0, mode="clip")


def _within(vector: Array, bound: Array | float) -> Array:
    """Scaled as a whole, which keeps its direction."""
    excess = max((np.abs(vector) / bound).tolist())
    return vector if excess <= 1.0 else vector / excess
