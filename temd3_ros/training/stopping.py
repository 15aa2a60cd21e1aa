"""Whether a policy's success rate is at least a target: Wald's sequential test, allowing for a run's many tries."""

import math
from collections.abc import Iterable

RISK = 0.05  # that a run ever passes a policy which is below the target, however many it tries
_GIVE_UP = -2.5  # log-likelihood ratio; it loses at most one in twelve of the policies that are clearly good
_MARGIN = 0.1  # from the target to "clearly good", in asin √rate, which makes it about as hard to see at any target
_PATIENCE = 6  # times the episodes that a flawless policy needs


def reaches_target(successes: Iterable[bool], target: float, attempt: int, fewest: int) -> bool:
    """Takes episodes only while the answer is open. A run counts its attempts from 1.

    Below the target, the likelihood ratio ever reaches 1 / risk with a chance of at most that risk (Ville's
    inequality), and the attempts' risks sum to RISK. No test can show a target of 1, which asks for `fewest` in a row.
    """
    if target in (0, 1):
        return all(success or target == 0 for _, success in zip(range(fewest), successes, strict=False))
    good = min(math.sin(min(math.asin(math.sqrt(target)) + _MARGIN, math.pi / 2)) ** 2, 1 - (1 - target) / 4)
    gain, loss = math.log(good / target), math.log((1 - good) / (1 - target))
    needed = math.log(attempt * (attempt + 1) / RISK)
    evidence, wins = 0.0, 0
    for played, success in enumerate(successes, 1):
        evidence += gain if success else loss
        wins += success
        if evidence >= needed and played >= fewest and wins >= target * played:
            return True
        if evidence <= _GIVE_UP or played >= max(fewest, _PATIENCE * needed / gain):
            break
    return False
