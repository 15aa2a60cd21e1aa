"""Finding ROS packages, and the files that a description names in them."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote


def find_package(name: str, near: Path | None = None) -> Path | None:
    """Return its share directory: in the sourced workspace, a wheel, or the checkout that contains `near`."""
    if os.environ.get("AMENT_PREFIX_PATH") and find_spec("ament_index_python") is not None:
        from ament_index_python.packages import PackageNotFoundError, get_package_share_directory

        try:
            return Path(get_package_share_directory(name))
        except (PackageNotFoundError, ValueError):
            pass
    ancestors = [near, *near.parents] if near else []
    for directory in (*(Path(entry, "cmeel.prefix", "share") for entry in sys.path), *ancestors):
        if (directory / name).is_dir():
            return directory / name
    # A checkout need not be named after its package.
    return next((directory for directory in ancestors if f"<name>{name}</name>" in _read_manifest(directory)), None)


def locate(address: str, directory: Path | None = None) -> Path | None:
    """Resolve a `package://`, `file://` or relative URI. Return None if the file does not exist."""
    scheme, _, rest = address.rpartition("://")
    root: Path | None = directory or Path("/")
    if scheme == "package":
        package, _, rest = rest.partition("/")
        root = find_package(package, directory)
    elif scheme:
        rest = unquote(rest)
    return root / rest if root is not None and (root / rest).is_file() else None


def _read_manifest(directory: Path) -> str:
    file = directory / "package.xml"
    return file.read_text("utf-8", "replace") if os.access(file, os.R_OK) else ""
