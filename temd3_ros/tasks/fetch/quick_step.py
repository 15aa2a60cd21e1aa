"""A Fetch task's step without Gymnasium-Robotics' look-ups by name, which take a third of its time.

The physics, the reward and the success threshold are the task's own. A test holds every number to the stock step's.
"""

import math
from copy import copy
from typing import Any, cast

import gymnasium
import mujoco
import numpy as np
from gymnasium_robotics.utils.rotations import mat2euler

from temd3_ros.core.spaces import Array

_FULL_MOVE = 0.05  # m
_TURN = np.array([1.0, 0.0, 1.0, 0.0])  # the task adds this to the target's quaternion at every step
_GIMBAL_LOCK = 1e-9


class QuickStep(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self._core = cast(Any, env.unwrapped)
        model, data = self._model, self._data = self._core.model, self._core.data
        first = model.joint("robot0:r_gripper_finger_joint")
        # All of these are views of MuJoCo's own arrays.
        self._fingers = data.qpos[first.qposadr[0] :][:2]
        self._finger_speeds = data.qvel[first.dofadr[0] :][:2]
        self._driven = model.jnt_qposadr[model.actuator_trnid[:, 0]]
        self._hand = data.body("robot0:gripper_link")
        self._grip = data.site("robot0:grip")
        self._object = data.site("object0") if self._core.has_object else None
        self._jacobians = np.zeros((2, 3, model.nv))
        self._period = self._core.dt

    def twin(self) -> "QuickStep":
        """Another copy of the task. It shares the model, which no episode changes and which is slow to load."""
        core = object.__new__(type(self._core))  # `copy` would go through the constructor
        vars(core).update(vars(self._core), data=copy(self._data))
        return QuickStep(core)

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        """`action` is float32, and within its bounds."""
        core, data = self._core, self._data
        data.ctrl[:] = data.qpos[self._driven] + (0.0 if core.block_gripper else action[3])
        data.mocap_pos[0] = self._hand.xpos + action[:3] * _FULL_MOVE
        data.mocap_quat[0] = self._hand.xquat + _TURN
        mujoco.mj_step(self._model, data, core.n_substeps)
        if core.block_gripper:
            self._fingers[:] = 0
            mujoco.mj_forward(self._model, data)
        achieved, goal = (self._object or self._grip).xpos.copy(), core.goal.copy()
        observation = {"observation": self._observe(), "achieved_goal": achieved, "desired_goal": goal}
        info = {"is_success": np.float32(np.linalg.norm(achieved - goal, axis=-1) < core.distance_threshold)}
        return observation, core.compute_reward(achieved, goal, info), False, False, info

    def _observe(self) -> Array:
        place, velocity = self._grip.xpos, self._velocities(self._grip)[0]
        parts = [self._fingers]
        if (body := self._object) is not None:
            drift, spin = self._velocities(body)
            parts = [body.xpos, body.xpos - place, self._fingers, self._angles(body.xmat), drift - velocity, spin]
        return np.concatenate([place, *parts, velocity, self._finger_speeds * self._period])

    def _velocities(self, site: Any) -> list[Array]:
        """Linear and angular, per step."""
        mujoco.mj_jacSite(self._model, self._data, *self._jacobians, site.id)
        return [jacobian @ self._data.qvel * self._period for jacobian in self._jacobians]

    def _angles(self, rotation: Array) -> Array:
        xx, xy, xz, _, _, yz, _, _, zz = rotation.tolist()
        level = math.sqrt(zz * zz + yz * yz)
        if level < _GIMBAL_LOCK:
            return mat2euler(rotation.reshape(3, 3))
        return -np.arctan2([yz, -xz, xy], [zz, level, xx])
