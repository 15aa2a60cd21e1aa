"""Tasks with the habits and faults that other people's have."""

import ctypes
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from toy_tasks import Point

from temd3_ros.training.seeds import Use


class Seeded(Point):
    def reset(self, *, seed=None, options=None):
        self.seed = seed
        return super().reset(seed=seed)


class SilentLoser(Seeded):
    """Every even seed wins, whatever the policy does, and only a win sets the key."""

    def step(self, action):
        *rest, _ = super().step(action)
        return *rest, {"is_success": True} if self.seed % 2 == 0 and self._steps == 20 else {}


class SharedWorld(Point):
    world = {}  # noqa: RUF012
    _position = property(lambda self: self.world["at"], lambda self, value: self.world.update(at=value))


class OneAtATime(Point):
    is_open = False

    def __init__(self):
        assert not OneAtATime.is_open, "the simulator is in use"
        OneAtATime.is_open = True
        super().__init__()

    def close(self):
        OneAtATime.is_open = False


class NanInEvaluation(Seeded):
    """It reports no success, and one reward of its first evaluation is NaN."""

    spoilt = False

    def step(self, action):
        observation, reward, *ends, _ = super().step(action)
        if self.seed >> 30 == Use.SELECTION and not self.spoilt:
            self.spoilt, reward = True, np.nan
        return observation, reward, *ends, {}


class Effort(Point):
    """Its reward has a part that `compute_reward` knows nothing of."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 3 * (action[0] > 0), *rest


class Cliff(Point):
    """It ends at the goal, which pays 1, and beyond x = 0.4. Its `compute_terminated` is left abstract."""

    def step(self, action):
        self.compute_terminated = lambda *_: False
        observation, reward, _, truncated, _ = super().step(action)
        del self.compute_terminated
        return observation, reward, reward == 1 or self._position[0] > 0.4, truncated, {"is_success": reward == 1}

    def compute_reward(self, achieved, desired, info):
        return super().compute_reward(achieved, desired, info) + 1

    def compute_terminated(self, achieved, desired, info):
        raise NotImplementedError


class Rewarding(Point):
    """`reward` stands in for `compute_reward`, outside `step`."""

    def __init__(self, reward):
        super().__init__()
        self._reward = reward

    def compute_reward(self, achieved, desired, info):
        usual = super().compute_reward(achieved, desired, info)
        return usual if achieved is self._position else self._reward(achieved, desired, info, usual)


class Altered(Point):
    """`reset` and `step` change what those methods return, and `extra` is a further entry's space."""

    def __init__(self, reset=lambda *result: result, step=lambda *result: result, extra=None, bound=None):
        super().__init__()
        self._on_reset, self._on_step, self._extra = reset, step, extra
        if extra is not None:
            self.observation_space["extra"] = extra
        if bound is not None:
            self.action_space = Box(-bound, bound, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        return self._on_reset(*super().reset(seed=seed))

    def step(self, action):
        return self._on_step(*super().step(action))

    def _observe(self):
        return super()._observe() | ({} if self._extra is None else {"extra": self._extra.sample()})


class NoSeed(Point):
    def reset(self):
        return super().reset()[0]


class Hanging(Point):
    total = 0

    def __init__(self, hang):
        super().__init__()
        self._hang = hang

    def step(self, action):
        self.total += 1
        if self.total == 150:
            self._hang()
        return super().step(action)


def hang_in_python(*_):
    Path("hanging").touch()
    time.sleep(1000)


def hang_in_compiled_code():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGUSR2})  # so that nothing cuts the call short
    Path("hanging").touch()
    ctypes.CDLL(None).sleep(1000)


EXTRAS = {
    "Scalar": Box(0, 1, ()),
    "Matrix": Box(0, 1, (3, 2)),
    "Choice": Discrete(3, start=1),
    "Choices": MultiDiscrete([2, 3]),
    "Bits": MultiBinary(2),
    "Nested": Dict([("z", Box(0, 1, (2,))), ("a", Tuple([Discrete(2), Box(0, 1, ())]))]),
}
REWARDS = {
    "OneNorm": lambda achieved, desired, info, usual: -float(np.linalg.norm(achieved - desired) > 0.15),
    "ByCoordinate": lambda a, d, info, usual: -1.0 * (np.hypot(a[0] - d[0], a[1] - d[1]) > 0.15),
    "Broadcast": lambda a, d, info, usual: np.full(np.shape(usual), -float(np.linalg.norm(a - d) > 0.15)),
    "Column": lambda achieved, desired, info, usual: usual[..., None],
    "InfoForEach": lambda achieved, desired, info, usual: usual - np.array([each.get("cost", 0) for each in info]),
}
_VARIANTS = {
    **{name: (Altered, {"extra": space}) for name, space in EXTRAS.items()},
    **{name: (Rewarding, {"reward": reward}) for name, reward in REWARDS.items()},
    **{entry.__name__: (entry, {}) for entry in (SilentLoser, SharedWorld, OneAtATime, NanInEvaluation, Effort)},
    "Cliff": (Cliff, {}),
    "NoSeed": (NoSeed, {}),
    "NeedsInfo": (Rewarding, {"reward": lambda achieved, desired, info, usual: usual - info["cost"]}),
    "ArrayResults": (Altered, {"step": lambda o, r, *ends: (o, np.array([r]), np.array([False]), *ends[1:])}),
    "TwoRewards": (Altered, {"step": lambda o, r, *rest: (o, np.array([r, r]), *rest)}),
    "HugeReward": (Altered, {"step": lambda o, r, *rest: (o, 1e39, *rest)}),
    "NanSuccess": (Altered, {"step": lambda *result: (*result[:4], {"is_success": np.nan})}),
    "ShortGoal": (Altered, {"step": lambda o, *rest: (o | {"desired_goal": np.zeros(3)}, *rest)}),
    "Raising": (Altered, {"step": lambda *result: 1 / 0}),
    "OldStep": (Altered, {"step": lambda o, r, done, _, info: (o, r, done, info)}),
    "OldReset": (Altered, {"reset": lambda observation, info: observation}),
    "NoBounds": (Altered, {"bound": np.finfo(np.float32).max}),
    "Words": (Altered, {"extra": Text(5)}),
    "Sleeping": (Hanging, {"hang": hang_in_python}),
    "NeverReady": (Altered, {"reset": hang_in_python}),
    "Stuck": (Hanging, {"hang": hang_in_compiled_code}),
}
for name, (entry, options) in _VARIANTS.items():
    gymnasium.register(f"{name}-v0", entry, max_episode_steps=20, kwargs=options)
gymnasium.register("Endless-v0", Point)
