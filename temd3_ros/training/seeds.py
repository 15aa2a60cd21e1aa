"""Every random choice follows from the run's seed and a count, so no generator is ever saved."""

from enum import IntEnum

import numpy as np

_RANGE = 2**30


class Use(IntEnum):
    """Episode seeds of different uses never meet, and those below 2**30 are left to the user."""

    TRAINING = 1
    SELECTION = 2  # from 2**31 on, which is how a bridge knows an evaluation
    TEST = 3
    EXPLORATION = 4
    SAMPLING = 5


def episode_seeds(seed: int, use: Use, first: int, count: int) -> list[int]:
    start = int(np.random.SeedSequence([seed, use]).generate_state(1)[0])
    return [use * _RANGE + (start + index) % _RANGE for index in range(first, first + count)]


def generator(seed: int, use: Use, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, use, index])
