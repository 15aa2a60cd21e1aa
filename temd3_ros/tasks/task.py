"""A Gymnasium task behind flat states, with checks on all that goes in and comes out."""

import io
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from copy import copy
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np

from temd3_ros.core.errors import Temd3Error, require, unknown
from temd3_ros.core.process import collect_at_exit
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome
from temd3_ros.tasks.fetch.joint_access import patch_joint_accessors
from temd3_ros.tasks.fetch.layout import fetch_skill
from temd3_ros.tasks.goals import Goals
from temd3_ros.tasks.hangs import TaskHungError
from temd3_ros.tasks.interface import OLD_API, describe_spaces, flatten_observation, read_step
from temd3_ros.tasks.skills.definition import load_definition, skill_source
from temd3_ros.tasks.skills.own_part import OwnPartSkill

DEFAULT_TIME_LIMIT = 1000  # steps, for a task that registers none
DEFAULT_PERIOD = 0.04  # seconds per step, for a task without a usable `dt`


class Task:
    """An environment by Gymnasium id, `module:Id` or skill file. `period` is in seconds per step."""

    def __init__(self, name: str, **options: Any) -> None:
        self.name = name
        self._hung = False
        with self._wrap_errors("starting"):
            source = skill_source(name)
            self.env, self._registered_limit = _make_skill(source, options) if source else _make_env(name, options)
            self.core: Any = self.env.unwrapped
            self.skill: OwnPartSkill | None = cast(Any, self.core).skill if source else None
            self.spaces = describe_spaces(name, self.env)
            self.period = _read_step_period(self.core)
        self.time_limit = self._registered_limit or DEFAULT_TIME_LIMIT
        # Copies of any other task may share one simulator.
        quick = bool(fetch_skill(name)) and options.get("render_mode") != "human"  # which the stock step draws
        self.has_independent_copies = bool(source or quick)
        self.runs_users_code = ":" in name and not source
        if self.runs_users_code:
            collect_at_exit()
        self._steps = 0
        self._noted_truncation = False
        if quick:
            from temd3_ros.tasks.fetch.quick_step import QuickStep  # other tasks need no MuJoCo

            self.env = QuickStep(self.env)

    @cached_property
    def goals(self) -> Goals:
        """Access this only between episodes, since it resets the environment."""
        self.reset(0)  # `compute_reward` may use what a reset sets up
        return Goals(self.name, self.env)

    def copy(self) -> "Task":
        """Only for a task that `has_independent_copies`."""
        if self.skill is not None:
            return Task(self.name)
        clone = copy(self)
        clone.env = cast(Any, self.env).twin()
        clone.core = clone.env.unwrapped
        return clone

    def reset(self, seed: int) -> Outcome:
        self._steps = 0
        with self._wrap_errors("reset"):
            result = self.env.reset(seed=seed)
            if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
                raise Temd3Error(f"{self.name}'s reset returns no (observation, info) pair. {OLD_API}")
            return Outcome(flatten_observation(self.name, self.env, self.spaces, result[0]))

    def step(self, action: Array) -> Outcome:
        """`action` is flat, in the task's own units, and is clipped to its bounds."""
        space: Any = self.env.action_space
        if action.shape != space.shape or not np.isfinite(action).all():
            raise Temd3Error(f"an action should be {space.shape[0]} finite numbers, but it is {action[:8]}")
        self._steps += 1
        with self._wrap_errors("step"):
            result = self.env.step(action.clip(space.low, space.high).astype(space.dtype))
            observation, reward, terminated, truncated, success = read_step(self.name, result)
            state = flatten_observation(self.name, self.env, self.spaces, observation)
        out_of_time = self._steps >= self.time_limit
        if out_of_time and not (terminated or truncated or self._registered_limit or self._noted_truncation):
            self._noted_truncation = True
            note = f"{self.name} registers no max_episode_steps, so its episodes are cut at {self.time_limit:,} steps"
            print(f"note: {note}", file=sys.stderr)
        return Outcome(state, reward, terminated, truncated or out_of_time, success)

    def close(self) -> None:
        if not self._hung:  # or it would hang again
            with self._wrap_errors("close"):
                self.env.close()

    @contextmanager
    def _wrap_errors(self, call: str) -> Iterator[None]:
        """Convert an exception in the task's code into a Temd3Error with its file and line."""
        try:
            yield
        except Temd3Error as error:
            self._hung |= isinstance(error, TaskHungError)
            raise
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            is_old_api = call == "reset" and isinstance(error, TypeError) and "unexpected keyword" in str(error)
            raise Temd3Error(
                f"{self.name} failed in {call}, at {frame.filename}:{frame.lineno}: {type(error).__name__}: {error}"
                + (f". {OLD_API}" if is_old_api else "")
            ) from error


@cache
def import_robotics() -> Any:
    """Register the Gymnasium-Robotics tasks, without its notice about unrelated ones."""
    require("gymnasium_robotics", "this task", "gymnasium-robotics mujoco")
    with redirect_stderr(io.StringIO()):
        return import_module("gymnasium_robotics")


def _read_step_period(env: Any) -> float:
    """Return seconds per step. Gymnasium does not specify `dt`, so anything but a positive number is ignored."""
    try:
        period = float(env.dt)
    except (AttributeError, TypeError, ValueError, NotImplementedError):
        return DEFAULT_PERIOD
    return period if 0 < period < np.inf else DEFAULT_PERIOD


def _make_skill(source: Path, options: dict[str, Any]) -> tuple[gymnasium.Env[Any, Any], int]:
    scene = gymnasium.envs.registration.load_env_creator("temd3_ros.sim.hand_task:HandTask")
    env: Any = scene(definition=load_definition(source), **options)
    return env, env.skill.max_decisions


def _make_env(name: str, options: dict[str, Any]) -> tuple[gymnasium.Env[Any, Any], int | None]:
    """Return the environment, and its registered `max_episode_steps`."""
    module, _, identifier = name.rpartition(":")
    if module:
        try:
            import_module(module)
        except (ImportError, TypeError) as error:
            raise Temd3Error(f"cannot import the module of task {name!r}: {error}. Is it on PYTHONPATH?") from None
    if identifier not in gymnasium.registry:
        import_robotics()
    patch_joint_accessors()
    # Older Fetch versions need mujoco-py, and start from the wrong pose.
    known = [key for key in gymnasium.registry if not (key.startswith("Fetch") and key.endswith("-v1"))]
    if identifier not in known:
        advice = f"If another package registers it, name its module too, as in my_package:{identifier}"
        if module:
            advice = f"{module} should register it with gymnasium, and not with the old gym"
        raise Temd3Error(f"{unknown('task', identifier, known)} {advice}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            # Without Gymnasium's time limit, which would hide the old API's steps behind an error of its own.
            env = gymnasium.make(identifier, max_episode_steps=-1, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError) as error:
        raise Temd3Error(f"cannot make task {name!r}: {error}") from None
    return env, gymnasium.registry[identifier].max_episode_steps
