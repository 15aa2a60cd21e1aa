"""The paper's two rules: which actor acts, and how three critics make one value."""

from collections.abc import Callable

import torch
from torch import Tensor

from temd3_ros.agent.networks import Networks, Record


def value_of(critics: Networks, inputs: Tensor, actions: Tensor, tape: list[Record] | None = None) -> Tensor:
    """Qk(s, ak) for actions of shape (critics, rows, action size)."""
    return critics(torch.cat([inputs.expand(critics.members, -1, -1), actions], dim=2), tape)


def choose(actors: Networks, critics: Networks, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Equation 8: π1(s) if Q1(s, π1(s)) ≥ Q2(s, π2(s)), else π2(s).

    Returns the actions, every actor's proposals, and for each row whether the first actor won.
    """
    proposals = actors(inputs).tanh()
    if actors.members == 1:
        return proposals[0], proposals, torch.ones_like(inputs[:, :1], dtype=torch.bool)
    values = value_of(critics, inputs, proposals)
    first_wins = values[0] >= values[1]
    return torch.where(first_wins, proposals[0], proposals[1]), proposals, first_wins


def three_value(values: Tensor) -> Tensor:
    """Equations 11 and 12: (min + 4 median + max) / 6 over the first dimension."""
    extremes = values.amin(0) + values.amax(0)
    median = values.sum(0) - extremes
    return (extremes + 4 * median) / 6


TARGET_RULES: dict[str, Callable[[Tensor], Tensor]] = {
    "three_value": three_value,
    "minimum": lambda values: values.amin(0),
    "mean": lambda values: values.mean(0),
}
