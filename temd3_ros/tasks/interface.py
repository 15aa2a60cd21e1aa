"""Reading a Gymnasium task's spaces and results, and naming what is wrong with them."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, flatdim
from gymnasium.utils.passive_env_checker import check_obs

from temd3_ros.core import layouts
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import GOAL_PARTS, Array, Spaces
from temd3_ros.core.validation import validate

OLD_API = (
    "That is the old Gym API. Gymnasium's reset(seed=, options=) returns (observation, info), and its step "
    "(observation, reward, terminated, truncated, info); the shimmy package converts old tasks"
)
_UNBOUNDED = 1e9  # tasks write float32's largest value, or the like, where they mean infinity


def describe_spaces(name: str, env: gymnasium.Env[Any, Any]) -> Spaces:
    actions, observations = env.action_space, env.observation_space
    if not isinstance(actions, gymnasium.Space):
        raise Temd3Error(f"{name}'s action_space is a {type(actions)}, and no space of gymnasium's. {OLD_API}")
    if not (isinstance(actions, Box) and len(actions.shape) == 1 and actions.dtype.kind == "f"):
        raise Temd3Error(f"{name} has {type(actions).__name__} actions ({actions}); TEMD3 needs a continuous vector")
    if (largest := float(np.abs([actions.low, actions.high]).max())) >= _UNBOUNDED:
        raise Temd3Error(f"{name} has unbounded actions (up to {largest:.2g}); give its action space the real bounds")
    parts = dict(observations.spaces) if isinstance(observations, Dict) else {"observation": observations}
    sizes, described = {}, {}
    for key in [key for key in GOAL_PARTS if key in parts] + [key for key in parts if key not in GOAL_PARTS]:
        part = parts[key]
        if isinstance(part, Box) and len(part.shape) >= 3 and part.dtype == np.uint8:
            raise Temd3Error(f"{name}'s {key} is an image of shape {part.shape}; TEMD3 needs numbers, not pixels")
        try:
            layout, sizes[key] = layouts.describe(part), flatdim(part)
        except ValueError as error:
            raise Temd3Error(f"{name}'s {key} holds a {error} space; TEMD3 needs a fixed number of values") from None
        if layout != {"shape": [sizes[key]]}:
            described[key] = layout
    bounds = {"action_low": actions.low.tolist(), "action_high": actions.high.tolist()}
    return validate(Spaces, {"parts": sizes, "layouts": described} | bounds, name)


def flatten_observation(name: str, env: gymnasium.Env[Any, Any], spaces: Spaces, observation: Any) -> Array:
    try:
        state = spaces.flatten(observation)
        if state.ndim > 1 and len(state) > 1:
            raise Temd3Error(f"it holds {len(state)} observations")
    except (Temd3Error, ValueError, TypeError) as error:
        raise Temd3Error(
            f"{name}'s observation does not fit its observation_space: {error}{_run_env_checker(env, observation)}"
        ) from None
    return state.reshape(-1)


def read_step(name: str, result: Any) -> tuple[Any, float, bool, bool, bool | None]:
    """Return the observation, reward, terminated, truncated, and success if the step reports it."""
    if len(result) == 4:
        raise Temd3Error(f"{name}'s step returns four values. {OLD_API}")
    observation, reward, terminated, truncated, info = result
    success = info.get("is_success", info.get("success"))
    if success is not None and np.isnan(success := _read_scalar(name, "success", success)):
        raise Temd3Error(f"{name} reports its success as NaN; it should be true or false")
    ends = (bool(_read_scalar(name, *flag)) for flag in (("terminated", terminated), ("truncated", truncated)))
    return (
        observation,
        _read_scalar(name, "reward", reward),
        next(ends),
        next(ends),
        None if success is None else success > 0,
    )


def _read_scalar(name: str, what: str, value: Any) -> float:
    try:
        return float(np.asarray(value).item())
    except (ValueError, TypeError):
        raise Temd3Error(f"{name}'s {what} should be one value, but it is {value!r:.80}") from None


def _run_env_checker(env: gymnasium.Env[Any, Any], observation: Any) -> str:
    """Gymnasium's checker also objects to much that is harmless, so it is asked only to explain a failure."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            check_obs(observation, env.observation_space, "step")
        except Exception as warning:  # a warning, a failed assertion, or its own failure on such a value
            text = str(warning).removeprefix("\x1b[33mWARN: ").removesuffix("\x1b[0m")
            return f". Gymnasium's checker says: {text}"
    return ""
