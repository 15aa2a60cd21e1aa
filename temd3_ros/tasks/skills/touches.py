"""What a peg's taps have shown of where its hole may be.

A peg that misses rests on those parts of its end that overhang the hole, and most on the lowest of them, since it is
never quite square to the surface. So a place of the hole and a tilt together predict the centre of pressure. This is
Bayes' rule over a grid of both.
"""

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.shape import Shape
from temd3_ros.tasks.skills.definition import Hole

_ROOM = 1.2  # times `misplaced`, as far as which a hole is looked for
_CELLS = 35  # across that
_RIM_POINTS = 24
_TILTS = ((0.0, 1), (1.5, 6), (6.0, 12))  # how sharply the lower side takes the load, and in how many directions
_UNSTEADY = 0.1  # the chance that the tilt is another at the next tap, as the arm bends
_MISREADING = 0.35  # deviation of the centre of pressure, in shares of the peg's half width
_ODD = 0.02  # the chance that a tap says something quite wrong


def around(count: int, is_round: bool) -> Array:
    """Points on the unit circle or the unit square, as columns."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    rays = np.array([np.cos(angles), np.sin(angles)], np.float32)
    return rays / size(rays, is_round)


def size(points: Array, is_round: bool) -> Array:
    """1 on the unit circle or the unit square. The first axis holds x and y."""
    return np.sqrt(np.square(points).sum(axis=0)) if is_round else np.abs(points).max(axis=0)


class Touches:
    """Places are along the tool's x and y, from where the hole is said to be."""

    def __init__(self, peg: Shape, hole: Hole) -> None:
        self._half, self._round = np.array(peg.size[:2], np.float32) / 2, peg.kind == "cylinder"
        self._walls = (self._half + np.float32(hole.clearance))[:, None, None]
        steps = np.linspace(-1, 1, _CELLS, dtype=np.float32) * (_ROOM * hole.misplaced + hole.clearance)
        self._places = np.stack(np.meshgrid(steps, steps)).reshape(2, -1)
        self._window = np.exp(-2 * np.square((steps[:, None] - steps) / hole.clearance))
        self._rim = rim = around(_RIM_POINTS, self._round)
        loads = np.exp(rim.T @ np.hstack([sharpness * around(count, True) for sharpness, count in _TILTS]))
        self._moments = np.stack([loads, *(loads * rim[:, :, None])])  # (1, x and y; rim points; tilts)
        beyond = np.maximum(np.hypot(*self._places) - hole.misplaced, 0) / hole.clearance
        self._prior = np.repeat(np.exp(-2 * beyond)[:, None], loads.shape[1], axis=1)
        self.forget()

    def forget(self) -> None:
        self._chances, self._pressed = self._prior, np.zeros(2)

    @property
    def summary(self) -> Array:
        """The hole's likeliest place, its mean place, the deviation from that, and where the peg was last pressed."""
        chances = self._chances.sum(axis=1) / self._chances.sum()
        likeliest = (self._window @ chances.reshape(_CELLS, -1) @ self._window).argmax()
        mean = self._places @ chances
        deviation = np.sqrt(np.square(self._places - mean[:, None]) @ chances)
        return np.concatenate([self._places[:, likeliest], mean, deviation, self._pressed])

    def note(self, place: Array, pressed: Array) -> None:
        """A tap that did not go in, and its centre of pressure on the peg's end."""
        pressed = (pressed / self._half).astype(np.float32)
        self._pressed = pressed = pressed / max(size(pressed, self._round), 1)
        offsets = place.astype(np.float32)[:, None] - self._places  # of the peg from each place
        rims = (offsets[:, :, None] + (self._half[:, None] * self._rim)[:, None]) / self._walls
        load, *moments = (size(rims, self._round) > 1).astype(np.float32) @ self._moments
        errors = sum(np.square(moment / (load + 1e-9) - felt) for moment, felt in zip(moments, pressed, strict=True))
        likelihood = (load > 0) * (np.exp(errors / (-2 * _MISREADING**2)) + _ODD) + _ODD**2
        chances = likelihood * ((1 - _UNSTEADY) * self._chances + _UNSTEADY * self._chances.mean(axis=1)[:, None])
        self._chances = chances / chances.max()
