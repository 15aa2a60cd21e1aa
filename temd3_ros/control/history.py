"""The last few moments of an arm's joints, measured or commanded."""

from collections import deque
from operator import sub

import numpy as np

from temd3_ros.core.spaces import Array

STILL = 0.003  # rad; above the noise of a fine encoder
_STILL_COUNTS = 2.5  # of a coarse encoder, whose reading at rest may vary by one count in each direction
_MAX_RESOLUTION = 0.0035  # rad; a larger change between two readings is motion, and not one encoder count
MOMENT = 0.07  # seconds: the shortest time over which a speed is judged


class History:
    """It keeps plain floats, since on so few values numpy would take much of a control cycle."""

    def __init__(self, span: float) -> None:
        self._span = span
        self._times: deque[float] = deque()
        self._joints: deque[list[float]] = deque()
        self.latest = np.zeros(0)
        self.changed = -np.inf  # when any value last did, by however little
        self.still = False
        self.resolution = 0.0  # rad: the smallest change that any joint has shown; 0 before the first
        self.still_tolerance = STILL  # rad

    @property
    def latest_time(self) -> float:
        return self._times[-1]

    def __bool__(self) -> bool:
        return bool(self._times)

    def add(self, time: float, joints: Array) -> None:
        times, entries, values = self._times, self._joints, joints.tolist()
        if times and time <= times[-1]:
            return
        if not times or values != entries[-1]:
            self.changed = time
            if times and not 0 < self.resolution < STILL / _STILL_COUNTS:
                self._update_resolution(values)
        self.latest = joints
        times.append(time)
        entries.append(values)
        while len(times) > 1 and times[1] <= time - self._span:
            times.popleft()
            entries.popleft()
        self.lowest, self.highest = list(map(min, values, *entries)), list(map(max, values, *entries))
        self.spread = max(furthest(self.lowest, values), furthest(self.highest, values))  # from the latest
        self.still = time - times[0] >= self._span and self.spread < self.still_tolerance

    def last_moment(self) -> tuple[float, float]:
        """Seconds, and the furthest that any joint went in them."""
        times = self._times
        index = next((i for i in range(len(times) - 1, -1, -1) if times[-1] - times[i] >= MOMENT), 0)
        return times[-1] - times[index], furthest(self._joints[-1], self._joints[index])

    def compute_mean_velocity(self) -> Array:
        """Return the mean velocity over the whole span: (joints,), in rad/s."""
        return (self.latest - self._joints[0]) / max(self._times[-1] - self._times[0], MOMENT)

    def clear(self) -> None:
        self._times.clear()
        self._joints.clear()
        self.still = False

    def _update_resolution(self, values: list[float]) -> None:
        smallest = min(filter(None, map(abs, map(sub, values, self._joints[-1]))))
        if smallest < (self.resolution or _MAX_RESOLUTION):
            self.resolution = smallest
            self.still_tolerance = max(STILL, _STILL_COUNTS * smallest)


def furthest(first: list[float], second: list[float]) -> float:
    """The largest difference of any joint."""
    return max(map(abs, map(sub, first, second)))
