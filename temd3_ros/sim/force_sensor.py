"""A simulated force and torque sensor at the wrist, with a real one's bias, drift and noise."""

from collections import deque
from typing import Any

import mujoco
import numpy as np

from temd3_ros.core.spaces import Array
from temd3_ros.scene.profile import Profile
from temd3_ros.scene.world import GRAVITY

PERIOD = 0.008  # seconds
# Newtons, then newton metres.
_BIAS = np.repeat([5.0, 0.3], 3)
_NOISE = np.repeat([0.3, 0.01], 3)  # of each sample
_DRIFT = np.repeat([0.05, 0.002], 3)  # a random walk: this much in a second, and eight times that in a minute
_KEPT = 5  # samples, which is a control cycle's


class ForceSensor:
    """It feels all beyond the arm's last joint, inertia included, and of its weight the profile's `tool_mass`."""

    def __init__(self, model: Any, data: Any, profile: Profile) -> None:
        assert profile.wrench is not None
        self._model, self._data, self._sensor = model, data, profile.wrench
        self.frame = profile.wrench.frame or profile.tool_frame
        self._link, self._tool = data.body(self.frame), data.body(profile.tool_frame)
        self._wrist = int(model.joint(profile.joints[-1]).bodyid[0])
        self._rng = np.random.default_rng(0)
        self._bias = self._rng.normal(0, _BIAS)
        self._samples: deque[tuple[float, Array]] = deque(maxlen=_KEPT)
        self._due = 0.0

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def update(self) -> None:
        """Call after each step of the simulator."""
        if (now := self._data.time) < self._due - 1e-9:
            return
        self._due = now + PERIOD
        noise, drift = self._rng.standard_normal((2, 6))
        self._bias += drift * _DRIFT * PERIOD**0.5
        self._samples.append((now, self._sensor.sign * (self._true_wrench() + self._bias + noise * _NOISE)))

    def take(self) -> list[tuple[float, Array]]:
        """The stamps and values of the samples that are new."""
        samples = list(self._samples)
        self._samples.clear()
        return samples

    def _true_wrench(self) -> Array:
        model, data, wrist, origin = self._model, self._data, self._wrist, self._link.xpos
        mujoco.mj_rnePostConstraint(model, data)
        torque, force = -data.cfrc_int[wrist].reshape(2, 3)  # about the whole robot's centre of mass
        centre = self._tool.xpos + self._tool.xmat.reshape(3, 3) @ self._sensor.tool_centre
        places = np.array([data.subtree_com[model.body_rootid[wrist]], data.subtree_com[wrist], centre]) - origin
        forces = np.zeros((3, 3))
        forces[0], forces[1:, 2] = force, (GRAVITY * model.body_subtreemass[wrist], -GRAVITY * self._sensor.tool_mass)
        moments = places.T @ forces
        torque = torque + (moments - moments.T)[[1, 2, 0], [2, 0, 1]]
        return (np.array([forces.sum(axis=0), torque]) @ self._link.xmat.reshape(3, 3)).ravel()
