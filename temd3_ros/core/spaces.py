"""How a task's observations and actions map to the flat vectors that the agent uses."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.validation import Declared

Array = NDArray[Any]
GOAL_PARTS = ("observation", "achieved_goal", "desired_goal")
MAX_VALUES = 2048


class Spaces(Declared):
    """A state is the observation's parts end to end; an agent's action lies in [-1, 1]."""

    parts: dict[str, Annotated[int, Field(ge=1)]] = Field(min_length=1)
    action_low: tuple[float, ...] = Field(min_length=1, max_length=MAX_VALUES)
    action_high: tuple[float, ...]
    layouts: dict[str, dict[str, Any]] = Field(default_factory=dict)  # of the parts that are not plain vectors

    @model_validator(mode="after")
    def _check_sizes(self) -> "Spaces":
        if self.state_size > MAX_VALUES:
            raise ValueError(f"observations of {self.state_size} values are over the limit of {MAX_VALUES}")
        if len(self.action_low) != len(self.action_high):
            raise ValueError("the action bounds differ in length")
        return self

    @property
    def state_size(self) -> int:
        return sum(self.parts.values())

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def has_goal(self) -> bool:
        return "achieved_goal" in self.parts and "desired_goal" in self.parts

    @cached_property
    def columns(self) -> dict[str, slice]:
        ends = accumulate(self.parts.values())
        return {name: slice(end - size, end) for (name, size), end in zip(self.parts.items(), ends, strict=True)}

    def flatten(self, observation: Any) -> Array:
        """One observation, or a batch of them, as float64 states."""
        named = observation if isinstance(observation, Mapping) else {"observation": observation}
        arrays = []
        for name, size in self.parts.items():
            if name not in named:
                raise Temd3Error(f"the observation lacks {name!r}; it should hold {', '.join(self.parts)}")
            value = named[name]
            if name in self.layouts:
                from temd3_ros.core import layouts  # only such parts need Gymnasium

                value = layouts.flatten(name, self.layouts[name], value, size)
            arrays.append(np.array(value, dtype=np.float64, ndmin=1))
            expected = (*arrays[0].shape[:-1][:1], size)
            if arrays[-1].shape != expected:
                raise Temd3Error(f"{name} has shape {arrays[-1].shape}, but it should be {expected}")
        return np.concatenate(arrays, axis=-1)

    @cached_property
    def action_scale(self) -> tuple[Array, Array]:
        """The centre of the task's bounds, and half their range."""
        low, high = np.array(self.action_low), np.array(self.action_high)
        return (high + low) / 2, (high - low) / 2

    def to_task_action(self, action: Array) -> Array:
        centre, half_range = self.action_scale
        return centre + half_range * action

    def to_agent_action(self, action: Array) -> Array:
        """The inverse, for actions within the bounds. A dimension that has no range is 0."""
        centre, half_range = self.action_scale
        return np.divide(action - centre, half_range, out=np.zeros(len(centre)), where=half_range > 0).clip(-1, 1)

    def differences(self, other: "Spaces") -> str:
        """Empty if a policy for `other` fits these."""
        ours, theirs = self._aspects(), other._aspects()
        return "; ".join(f"{key} {ours[key]} against {theirs[key]}" for key in ours if ours[key] != theirs[key])

    def _aspects(self) -> dict[str, Any]:
        return {
            "observation parts": ", ".join(f"{name} ({size})" for name, size in self.parts.items()),
            "their layouts": self.layouts,
            "lowest actions": list(self.action_low),
            "highest actions": list(self.action_high),
        }
