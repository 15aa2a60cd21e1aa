"""`temd3 train`."""

from typing import Any

from temd3_ros.api import train


def run(options: dict[str, Any]) -> None:
    train(**(dict(options.pop("set")) | options))
