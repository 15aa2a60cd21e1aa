"""TEMD3 reinforcement learning for robot arms, over ROS 2."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.wheels import prefer_wheels

if TYPE_CHECKING:
    from temd3_ros.agent.policy import Policy
    from temd3_ros.api import train
    from temd3_ros.ros.client import Client

__version__ = "0.6.0"
__all__ = ["Client", "Policy", "Temd3Error", "train"]

_HOMES = {"Client": "temd3_ros.ros.client", "Policy": "temd3_ros.agent.policy", "train": "temd3_ros.api"}

prefer_wheels()


def __getattr__(name: str) -> Any:
    # Imported on first use: torch takes seconds to load, and most processes never need it.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
