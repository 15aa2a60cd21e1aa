"""Ornstein-Uhlenbeck noise, described by its standing deviation and its correlation time."""

import numpy as np
from numpy.typing import ArrayLike

from temd3_ros.core.spaces import Array


class OUNoise:
    """Stepped exactly, so its statistics do not depend on the step's length."""

    def __init__(self, deviation: Array, correlation_time: ArrayLike, rng: np.random.Generator) -> None:
        """`correlation_time` is in seconds; 0 gives independent Gaussian samples."""
        self._deviation = deviation
        self._reversion = 1 / np.maximum(correlation_time, 1e-12)  # θ, in 1/s
        self._rng = rng
        self._value = np.zeros_like(deviation)

    def step(self, dt: float) -> Array:
        kept = np.exp(-dt * self._reversion)
        fresh = self._deviation * np.sqrt(1 - kept**2) * self._rng.standard_normal(len(self._value))
        self._value = kept * self._value + fresh
        return self._value
