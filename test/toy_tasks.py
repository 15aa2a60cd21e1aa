"""Small tasks, registered the way that a user's own package would register them."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from temd3_ros.tasks.knowledge import Knowledge, Mirror, register_knowledge


class Point(gymnasium.Env):
    """Move a point to a goal. Its observation counts the steps, so that tests can trace each row."""

    def __init__(self, ends_at_goal=False, delay=0.0, scale=1.0):
        self.action_space = Box(np.float32([-2, 0]), np.float32([2, 10]))
        vector = Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = Dict(
            observation=Box(-np.inf, np.inf, (4,), np.float64), achieved_goal=vector, desired_goal=vector
        )
        self._ends_at_goal, self._delay, self._scale = ends_at_goal, delay, scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._position, self._goal = self.np_random.uniform(-0.5, 0.5, (2, 2))
        self._episode, self._steps = self.np_random.uniform(), 0
        return self._observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        time.sleep(self._delay)
        self._position = self._position + 0.1 * (action - [0, 5]) / [2, 5]
        self._steps += 1
        reward = self.compute_reward(self._position, self._goal, {})
        ended = self.compute_terminated(self._position, self._goal, {})
        return self._observe(), reward, ended, False, {"is_success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return -self._scale * (np.linalg.norm(achieved - desired, axis=-1) > 0.15)

    def compute_terminated(self, achieved, desired, info):
        return self._ends_at_goal and bool(self.compute_reward(achieved, desired, info) == 0)

    def _observe(self):
        observation = np.array([*self._position, self._episode, self._steps])
        return {"observation": observation, "achieved_goal": self._position.copy(), "desired_goal": self._goal.copy()}


class PointKnowledge(Knowledge):
    def mirrors(self):
        return [Mirror(lambda state: state * [-1, 1, 1, 1, -1, 1, -1, 1], lambda action: action * [-1, 1])]

    def guide(self, rng):
        return lambda state: np.array([1.0, 0.0]) if state[3] < 2 else None


class Exploding(Point):
    """Its rewards become huge after 400 steps, as a faulty simulator's might."""

    total = 0

    def step(self, action):
        self.total += 1
        observation, reward, *rest = super().step(action)
        return observation, 1e30 if self.total > 400 else reward, *rest


class Crashing(Point):
    def step(self, action):
        os._exit(3)


class Logging(Point):
    """Never closes or flushes its log, and relies on Python to."""

    log = None

    def step(self, action):
        Logging.log = Logging.log or Path(f"steps-{os.getpid()}.log").open("w")  # noqa: SIM115
        print("step", file=Logging.log)
        return super().step(action)


class Camera(Point):
    def __init__(self):
        super().__init__()
        self.observation_space = Box(0, 255, (8, 8, 3), np.uint8)


for name, entry, options in [
    ("Point-v0", Point, {}),
    ("EndingPoint-v0", Point, {"ends_at_goal": True}),
    ("SlowPoint-v0", Point, {"delay": 0.005}),
    ("KnownPoint-v0", Point, {}),
    ("Exploding-v0", Exploding, {}),
    ("Crashing-v0", Crashing, {}),
    ("Logging-v0", Logging, {}),
    ("Camera-v0", Camera, {}),
]:
    gymnasium.register(name, entry, max_episode_steps=20, kwargs=options)
register_knowledge("KnownPoint-*", PointKnowledge)
