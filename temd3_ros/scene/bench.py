"""The table and the obstacles: what a part rests on, and what is in its way."""

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.footprint import Footprint
from temd3_ros.scene.part import Part
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import Pose

_SURFACE = 0.005  # m below a top, within which a point counts as on it
_LEDGE = 0.01  # m from an edge, nearer than which a part's centre would topple
_HEADROOM = 0.2  # m that a typical hand extends above what it works on
_PATH = np.linspace(0, 1, 25)[:, None, None]


class Bench:
    def __init__(self, profile: Profile) -> None:
        self.table_height = profile.table.centre[2]
        self._table = profile.table
        self._centres = np.array([obstacle.centre for obstacle in profile.obstacles]).reshape(-1, 3)
        self._halves = np.array([obstacle.box for obstacle in profile.obstacles]).reshape(-1, 3) / 2
        self._tops = self._centres[:, 2] + self._halves[:, 2]
        self._bottoms = self._centres[:, 2] - self._halves[:, 2]

    def support(self, point: Array) -> float:
        """The height of whatever lies below a point; the table's if nothing else does."""
        if not len(self._tops):
            return self.table_height
        below = (self._beside(point) <= 0) & (self._tops < point[2] + _SURFACE)
        return float(self._tops[below].max(initial=self.table_height))

    def bears(self, point: Array) -> bool:
        """A part with its centre here would stay on that support."""
        height = self.support(point)
        if height > self.table_height:
            return bool(((self._beside(point) < -_LEDGE) & (self._tops == height)).any())
        return bool((np.abs(point[:2] - self._table.centre[:2]) < np.divide(self._table.size, 2) - _LEDGE).all())

    def around(self, point: Array) -> int | None:
        """The number, from 1, of an obstacle that the point is inside."""
        inside = (self._beside(point) < 0) & (point[2] < self._tops - _SURFACE)
        return _first(inside & (point[2] > self._bottoms - _SURFACE))

    def in_the_way(self, part: Part, pose: Pose, margin: float) -> int | None:
        """The number of an obstacle that comes within `margin` of the sides of an upright part."""
        level = np.abs(self._centres[:, 2] - pose.position[2]) < self._halves[:, 2] + part.height / 2 - _SURFACE
        near, footprint = level & (self._beside(pose.position) < part.radius + margin), Footprint(part)
        for index in np.flatnonzero(near):
            centre = (self._centres[index] - pose.position)[None, :2, None]
            near[index] = footprint.under(centre, pose.rotation[None], self._halves[index, :2] + margin)[0]
        return _first(near)

    def highest(
        self, start: Array, end: Array, radius: float, headroom: float = _HEADROOM, max_top: float = np.inf
    ) -> float:
        """Return the top of the tallest obstacle to cross within `radius` of a line; the table's if there is none.

        Left out are obstacles whose underside is `headroom` above the line and above all that is crossed, and those
        that reach higher than `max_top`.
        """
        near = (self._beside(start + _PATH * (end - start)) < radius).any(axis=0) & (self._tops <= max_top)
        top = self.table_height
        for index in sorted(np.flatnonzero(near), key=self._bottoms.__getitem__):
            if self._bottoms[index] < max(start[2], end[2], top) + headroom:
                top = max(top, float(self._tops[index]))
        return top

    def _beside(self, point: Array) -> Array:
        """How far it is outside each obstacle, along x or y."""
        return (np.abs(point[..., :2] - self._centres[:, :2]) - self._halves[:, :2]).max(axis=-1)


def _first(mask: Array) -> int | None:
    return int(mask.argmax()) + 1 if mask.any() else None
