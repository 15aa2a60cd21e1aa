"""A skill file's training scene, which has a hand and no arm, as a Gymnasium task."""

from typing import Any, ClassVar

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict

from temd3_ros.core.protocol import EASY_START
from temd3_ros.core.spaces import Array
from temd3_ros.sim.part_episodes import PartEpisodes
from temd3_ros.sim.peg_episodes import PegEpisodes
from temd3_ros.sim.window import AIM
from temd3_ros.tasks.skills.catalogue import skill_of
from temd3_ros.tasks.skills.definition import Definition

_EPISODES: dict[str, Any] = {"place": PartEpisodes, "push": PartEpisodes, "insert": PegEpisodes}


class HandTask(gymnasium.Env[Any, Any]):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(self, definition: Definition, render_mode: str | None = None, **frame_size: int) -> None:
        self.skill = skill = skill_of(definition, definition.tooling.model_copy(update={"tip_length": 0.0}))
        self.episodes: PartEpisodes | PegEpisodes = _EPISODES[definition.skill](skill)
        self.model, self.data, self.dt = self.episodes.model, self.episodes.data, skill.period
        self.observation_space = Dict({key: Box(-np.inf, np.inf, (n,)) for key, n in skill.spaces.parts.items()})
        self.action_space = Box(-1, 1, (skill.action_size,), np.float32)
        self.render_mode, self._frame_size = render_mode, frame_size
        self._renderer: Any = None

    def compute_reward(self, achieved: Array, desired: Array, info: Any) -> Array:
        return self.skill.rewards(achieved, desired)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        return self._parts(self.episodes.reset(self.np_random, (seed or 0) >= EASY_START)), {}

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        after = self.episodes.step(action)
        return self._parts(after.state), after.reward, after.terminated, after.truncated, {"is_success": after.success}

    def render(self) -> Any:
        if self._renderer is None:
            self._renderer, self._camera = mujoco.Renderer(self.model, **self._frame_size), mujoco.MjvCamera()
            for name, value in (AIM | {"distance": 0.7, "elevation": -35.0, "lookat": [0, 0, 0.03]}).items():
                setattr(self._camera, name, value)
        self._renderer.update_scene(self.data, self._camera)
        return self._renderer.render()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()

    def _parts(self, state: Array) -> dict[str, Array]:
        return {name: state[columns] for name, columns in self.skill.spaces.columns.items()}
