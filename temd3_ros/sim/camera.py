"""A simulated camera's view of the part."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.world import Pose, about_z

_OUTLIER = 0.05  # m of deviation
_LEVER = 0.1  # m; the yaw is as noisy as the direction to a point this far away


@dataclass(frozen=True)
class Faults:
    noise: float = 0.0
    bias: tuple[float, float, float] = (0.0, 0.0, 0.0)
    delay: float = 0.0
    rate: float = math.inf
    outliers: float = 0.0
    occlusion: bool = False


CAMERAS = {"ideal": Faults(), "ordinary": Faults(noise=0.002, delay=0.15, rate=15, occlusion=True)}


def misread(pose: Pose, noise: float, bias: Array | tuple[float, ...], rng: np.random.Generator) -> Pose:
    error = rng.normal(0, noise, 4)
    return Pose(pose.position + bias + error[:3], about_z(error[3] / _LEVER) @ pose.rotation)


class SimulatedCamera:
    def __init__(self, look: Callable[[], Pose], held: Callable[[], bool], faults: Faults, seed: int = 0) -> None:
        self._look, self._held = look, held
        self.faults = faults
        self.reseed(seed)
        self._on_the_way: deque[tuple[Pose, float]] = deque()

    def reseed(self, seed: int) -> None:
        self._rng, self._due = np.random.default_rng(seed), 0.0

    def frames(self, now: float) -> list[tuple[Pose, float]]:
        """Those that arrive now, with their stamps. It takes one if one is due, so it is no faster than its caller."""
        faults, soon = self.faults, now + 1e-9
        if soon >= self._due:
            self._due = max(self._due + 1 / faults.rate, soon)
            if not (faults.occlusion and self._held()):
                noise = _OUTLIER if self._rng.random() < faults.outliers else faults.noise
                self._on_the_way.append((misread(self._look(), noise, faults.bias, self._rng), now))
        arrived = []
        while self._on_the_way and self._on_the_way[0][1] + faults.delay <= soon:
            arrived.append(self._on_the_way.popleft())
        return arrived
