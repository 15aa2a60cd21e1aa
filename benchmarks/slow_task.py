"""A stand-in for a simulator that is slower than Fetch, and runs on cores of its own."""

import time

import gymnasium
from gymnasium.envs.classic_control import PendulumEnv


class SlowPendulum(PendulumEnv):
    def step(self, action):
        time.sleep(0.02)
        return super().step(action)


gymnasium.register("SlowPendulum-v0", SlowPendulum, max_episode_steps=25)
