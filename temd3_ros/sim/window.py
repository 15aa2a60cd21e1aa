"""A live MuJoCo window."""

import os
import sys
import time
from typing import Any

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array

_FRAME_SECONDS = 1 / 60
# From in front of the robot and to one side, so that its arm does not hide the table.
AIM = {"distance": 1.3, "azimuth": 135.0, "elevation": -20.0}


def require_screen() -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise Temd3Error("--render needs a screen, and DISPLAY is not set. `temd3 eval --video FILE` needs none")


class Window:
    def __init__(self, model: Any, data: Any, target: Array) -> None:
        require_screen()
        import mujoco.viewer

        self._viewer = mujoco.viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False)
        for name, value in (AIM | {"lookat": target}).items():
            setattr(self._viewer.cam, name, value)
        self._drawn = 0.0

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *_: object) -> None:
        self._viewer.close()
        time.sleep(0.5)  # its thread must let go of the GL context before the interpreter ends

    def refresh(self) -> bool:
        """Draw the present state; False once the user has closed the window."""
        if time.monotonic() - self._drawn > _FRAME_SECONDS:
            self._drawn = time.monotonic()
            self._viewer.sync()
        return bool(self._viewer.is_running())
