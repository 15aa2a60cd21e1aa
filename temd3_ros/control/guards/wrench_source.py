"""Guards against a wrench topic that is fresh but does not measure the tool: off, frozen or in the wrong link."""

from collections.abc import Sequence

import numpy as np

from temd3_ros.control.arm import Arm
from temd3_ros.core.spaces import Array

_MIN_JOINT_MOTION = 0.0002  # rad, after which even a noise-free sensor reads differently


def get_wrench_frame_error(arm: Arm, link: str) -> str | None:
    """Return why a wrench whose message names the frame `link` cannot be used, or None."""
    profile = arm.profile
    if link not in arm.urdf.links:
        return f"the wrench's frame {link!r} is no link of the URDF; name one as `wrench.frame`"
    joints_above = set(arm.urdf.path(link)) & set(arm.urdf.moving)
    is_on_tool = joints_above == set(arm.urdf.path(profile.tool_frame)) & set(arm.urdf.moving)
    if is_on_tool or not joints_above or (profile.wrench is not None and profile.wrench.frame == link):
        return None
    return (
        f"the wrench's frame {link!r} is fixed to neither the tool nor the base, so the driver has mislabelled it; "
        "name the sensor's link as `wrench.frame`"
    )


class WrenchActivityMonitor:
    """Detects a sensor that sends exact zeros, or whose force stays bit-identical while the arm moves."""

    def __init__(self, timeout: float) -> None:
        """`timeout` is in seconds."""
        self._timeout = timeout
        self._force: list[float] = []
        self._change_time = 0.0
        self._change_joints = np.zeros(0)
        self.is_suspect = False  # it has stayed the same while the arm moved, but not yet for the timeout

    def get_error(self, now: float, samples: Sequence[Sequence[float]], joints: Array) -> str | None:
        """`samples` are the latest raw wrenches, oldest first."""
        forces = [list(sample[:3]) for sample in samples]
        if not any(map(any, forces)):
            return "is exactly zero: the sensor is off"
        if any(force != self._force for force in forces):
            self._force = forces[-1]
            self._change_time = now
            self._change_joints = joints
        self.is_suspect = now > self._change_time and np.abs(joints - self._change_joints).max() > _MIN_JOINT_MOTION
        if self.is_suspect and now - self._change_time > self._timeout:
            return f"is frozen: its force has not changed for {now - self._change_time:.2f} s, while the arm moved"
        return None
