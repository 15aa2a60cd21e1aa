"""A task's own `compute_reward` and `compute_terminated`, for rows of flat goals, however it wrote them."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatdim, flatten, unflatten

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array

OnRows = Callable[[Array, Array], Array]  # from achieved and desired goals to a number for each row


class Goals:
    def __init__(self, name: str, env: gymnasium.Env[Any, Any]) -> None:
        self._name, self._env = name, env
        observations: Any = env.observation_space
        self._space = deepcopy(observations["desired_goal"])
        if flatdim(observations["achieved_goal"]) != flatdim(self._space):
            raise self._refusal("its achieved_goal and desired_goal differ in size")
        self._space.seed(0)
        # An odd number of rows, and more than a goal has values, so that neither axis can pass for the other.
        rows = 2 * flatdim(self._space) + 3
        self._trial = np.array([[flatten(self._space, self._space.sample()) for _ in range(rows)] for _ in range(2)])
        self._trial[0, ::2] = self._trial[1, ::2]
        try:
            self._rewards = self._on_rows("compute_reward")
            self.met_reward = float(self._rewards(*self._trial)[0])  # for being exactly at the goal
        except Exception as error:
            raise self._refusal(f"it gave {error!r}") from None
        self.terminations: OnRows | None = None  # None unless the task says that meeting a goal ends an episode
        with suppress(Exception):  # absent, or left abstract
            ends = self._on_rows("compute_terminated")
            self.terminations = ends if ends(*self._trial)[0] else None

    def rewards(self, achieved: Array, desired: Array) -> Array:
        try:
            return self._rewards(achieved, desired)
        except Exception as error:
            raise self._refusal(f"it gave {error!r}") from None

    def _on_rows(self, method: str) -> OnRows:
        """The fastest way to call `method` that gives what a call for each row gives."""
        function, space = self._env.get_wrapper_attr(method), self._space

        def one_by_one(achieved: Array, desired: Array) -> Array:
            pairs = zip(achieved, desired, strict=True)
            results = [function(unflatten(space, reached), unflatten(space, goal), {}) for reached, goal in pairs]
            return np.array([np.asarray(result, float).item() for result in results])

        def all_at_once(infos: Callable[[int], Any]) -> OnRows:
            def call(achieved: Array, desired: Array) -> Array:
                shape = (len(achieved), *space.shape)
                result = function(achieved.reshape(shape), desired.reshape(shape), infos(len(achieved)))
                return np.asarray(result, float).reshape(len(achieved))

            return call

        # Gymnasium-Robotics passes one info for all rows, and Stable-Baselines3 one for each.
        fast = [all_at_once(lambda _: {}), all_at_once(lambda rows: [{} for _ in range(rows)])]
        working, errors = [], []
        for call in [*(fast if isinstance(space, Box) else ()), one_by_one]:
            try:
                working.append((call, call(*self._trial)))
            except Exception as error:
                errors.append(error)
        if not working:
            raise next((error for error in errors if isinstance(error, KeyError)), errors[-1])
        return next(call for call, results in working if np.allclose(results, working[-1][1], 1e-4, 1e-6, True))

    def _refusal(self, reason: str) -> Temd3Error:
        return Temd3Error(
            f"relabelling needs {self._name}'s compute_reward(achieved, desired, info) to work with an empty info, "
            f"but {reason}. Change that, or set relabel=0"
        )
