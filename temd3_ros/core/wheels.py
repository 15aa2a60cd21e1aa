"""Keeping to pip's Pinocchio where a sourced ROS has one too.

ROS puts its own first on PYTHONPATH and LD_LIBRARY_PATH. That one is built for numpy 1, and its libraries have the
same names as pip's, so either path alone is enough to break the import.
"""

import ctypes
import os
import sys
from pathlib import Path

_MODULES = ("pinocchio", "coal", "eigenpy")
# Each after those that it needs.
_LIBRARIES = (
    "liboctomath.so.*",
    "liboctomap.so.*",
    "libconsole_bridge.so.*",
    "liburdfdom_*.so.*",
    "libeigenpy.so",
    "libcoal.so",
    "libpinocchio_default.so",
    "libpinocchio_collision.so",
    "libpinocchio_parsers.so",
)


def prefer_wheels() -> None:
    wheels = next((entry for entry in sys.path if "cmeel.prefix" in entry and Path(entry, "coal").is_dir()), None)
    if wheels is None:
        return
    if any(os.access(Path(entry, name), os.R_OK) for entry in sys.path[: sys.path.index(wheels)] for name in _MODULES):
        sys.path.insert(0, wheels)
    own = Path(wheels).parents[1]
    others = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if folder]
    if not any(os.access(Path(folder, name), os.R_OK) for folder in others for name in ("libeigenpy.so", "libcoal.so")):
        return
    for pattern in _LIBRARIES:
        for library in sorted(own.glob(pattern)):
            ctypes.CDLL(str(library))  # the loader searches for no name that it has loaded already
