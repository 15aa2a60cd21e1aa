"""From states to the networks' inputs: a skill's or a frame's view, a linear map, tanh for some, and normalisation."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from temd3_ros.agent.inference import apply_weights
from temd3_ros.core.spaces import Array
from temd3_ros.tasks.fetch.object_frame import ObjectFrame
from temd3_ros.tasks.skills.own_part import OwnPartSkill

_MIN_DEVIATION = 0.01
_CLIP = 5.0
View = OwnPartSkill | ObjectFrame
Values = TypeVar("Values", Tensor, Array)


class Inputs(NamedTuple):
    features: Array  # (size of the state or of its view, inputs)
    fine: int = 0  # this many of the last go through tanh, which shows the networks small offsets in detail


class Encoder:
    """Maps float32 states (..., state size) to inputs (..., inputs), on the CPU.

    Training and export pass tensors. Acting passes arrays, which are encoded without torch's thread pool.
    """

    def __init__(self, features: Tensor, fine: int, normalise: bool, view: View | None = None) -> None:
        self._view = view
        self.features = features
        self.fine = fine
        self.mean = features.new_zeros(features.shape[1])
        self.deviation = features.new_ones(features.shape[1])
        self.sums = features.new_zeros(3, features.shape[1], dtype=torch.float64)  # of 1, x and x²
        self._normalise = normalise
        self._clip = _CLIP if normalise else math.inf

    def __call__(self, states: Values) -> Values:
        mean: Any = self.mean
        deviation: Any = self.deviation
        if isinstance(states, np.ndarray):
            mean = mean.numpy()
            deviation = deviation.numpy()
        inputs: Values = (self._raw(states) - mean) / deviation
        return inputs.clip(-self._clip, self._clip)

    def observe(self, states: Tensor) -> None:
        if not self._normalise:
            return
        inputs = self._raw(states).double()
        self.sums += torch.stack([torch.ones_like(inputs), inputs, inputs.square()]).sum(1)
        mean, mean_square = self.sums[1:] / self.sums[0]
        self.mean.copy_(mean)
        self.deviation.copy_((mean_square - mean.square()).clamp(min=_MIN_DEVIATION**2).sqrt())

    def to_world(self, states: Values, actions: Values) -> Values:
        """The actors' actions, as the task takes them."""
        return _apply(self._view.to_world, states, actions) if isinstance(self._view, ObjectFrame) else actions

    def _raw(self, states: Values) -> Values:
        if self._view is not None:
            states = _apply(self._view.inputs, states)
        xp: Any = np if isinstance(states, np.ndarray) else torch
        if isinstance(states, np.ndarray):
            inputs = apply_weights(states, self.features.numpy().T)
        else:
            inputs = states @ self.features
        if self.fine:
            inputs = xp.concatenate([inputs[..., : -self.fine], xp.tanh(inputs[..., -self.fine :])], -1)
        return inputs


def _apply(function: Callable[..., Any], *values: Any) -> Any:
    """`function` works in numpy or torch. numpy is several times quicker on so few values, but cannot be exported."""
    if isinstance(values[0], np.ndarray):
        return function(*values)
    if torch.compiler.is_exporting():
        return function(*values, torch)
    return torch.from_numpy(function(*(tensor.numpy() for tensor in values)))
