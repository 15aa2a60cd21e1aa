"""Expanding a xacro file, with ROS's own library."""

import re
from pathlib import Path

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.scene.packages import find_package


def split_arguments(source: str) -> tuple[str, list[str]]:
    """Return the file's path or URI, and the NAME:=VALUE arguments after it."""
    address, *arguments = re.split(r"\s+(?=\w+:=)", source.strip())
    return address, arguments


def expand(path: Path, arguments: dict[str, str]) -> str:
    require("xacro", f"Reading {path}", "xacro")
    import xacro
    from xacro import substitution_args

    def find(package: str) -> str:
        if (directory := find_package(package, path.parent)) is None:
            raise Temd3Error(f"it needs the package {package}. Install that, and source its workspace")
        return str(directory)

    # xacro's own `$(find)` knows only a sourced workspace.
    original_find, substitution_args._eval_find = substitution_args._eval_find, find
    try:
        return str(xacro.process_file(str(path), mappings=dict(arguments)).toxml())
    except Exception as error:  # an expression in the file may raise anything
        cause = " ".join(str(inner if isinstance(inner := getattr(error, "exc", None), Temd3Error) else error).split())
        hint = ". Give its arguments after the file, as NAME:=VALUE" if "substitution argument" in cause else ""
        raise Temd3Error(f"xacro cannot expand {path}: {cause}{hint}") from None
    finally:
        substitution_args._eval_find = original_find
