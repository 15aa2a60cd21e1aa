"""Replacements for Gymnasium-Robotics' joint accessors, whose joint type assertion fails on MuJoCo 3.12 and later."""

import sys
from functools import partial
from typing import Any

from temd3_ros.core.spaces import Array


def patch_joint_accessors() -> None:
    """Call before making a task. Does nothing unless Gymnasium-Robotics has been imported."""
    if "gymnasium_robotics" not in sys.modules:
        return
    from gymnasium_robotics.utils import mujoco_utils

    for field in ("qpos", "qvel"):
        setattr(mujoco_utils, f"get_joint_{field}", partial(_get_joint_field, field))
        setattr(mujoco_utils, f"set_joint_{field}", partial(_set_joint_field, field))


def _get_joint_field(field: str, model: Any, data: Any, name: str) -> Array:
    return getattr(data.joint(name), field).copy()


def _set_joint_field(field: str, model: Any, data: Any, name: str, value: Any) -> None:
    getattr(data.joint(name), field)[:] = value
