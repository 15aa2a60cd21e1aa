"""Parameter files, whose misspelt node keys ROS itself would ignore in silence."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.resources import user_path
from temd3_ros.core.validation import read_yaml

_PARAMETERS = "ros__parameters"
_MAX_DEPTH = 8


def read_parameters(file: str | Path, nodes: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return each node's values, with those for all nodes, or a flat file's, under the key `*`."""
    path = user_path(file)
    content = read_yaml(path)
    sections: dict[str, dict[str, Any]] = {name: {} for name in ("*", *nodes)}
    if not any(isinstance(value, dict) for value in content.values()):
        return sections | {"*": content}
    for key, values in _iterate_sections(path, content):
        name = key.rpartition("/")[2].replace("**", "*")
        if name not in sections:
            raise Temd3Error(f"{path}: {unknown('node', name, nodes)}")
        sections[name] |= values
    return sections


def check_node_keys(file: str, node: str) -> None:
    """For a file that ROS reads itself: refuse one that was meant for `node` but misses it."""
    path, name = user_path(file), node.rpartition("/")[2]
    keys = [key for key, _ in _iterate_sections(path, read_yaml(path))]
    missed = [key for key in keys if not _matches_pattern(key.split("/")[1:], node.split("/")[1:])]
    near = [key for key in missed if get_close_matches(key.rpartition("/")[2], [name], cutoff=0.75)]
    # Other instances of the node may have keys of their own, as long as this one has too.
    if len(missed) == len(keys) or any(not key.endswith(f"/{name}") or key == f"/{name}" for key in near):
        raise Temd3Error(f"{path}: the key {(near or missed)[0]!r} does not match {node}. Did you mean '/**/{name}'?")


def _matches_pattern(pattern: list[str], name: list[str]) -> bool:
    if not pattern or not name:
        return pattern == name
    if pattern[0] == "**":
        return any(_matches_pattern(pattern[1:], name[skipped:]) for skipped in range(len(name) + 1))
    return fnmatchcase(name[0], pattern[0]) and _matches_pattern(pattern[1:], name[1:])


def _iterate_sections(path: Path, content: Any, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(content, dict) or not content or prefix.count("/") > _MAX_DEPTH:
        raise Temd3Error(f"{path}: {prefix[1:]!r} should lie under a node's name and `{_PARAMETERS}`")
    for key, value in content.items():
        if key == _PARAMETERS and isinstance(value, dict):
            yield prefix, value
        else:
            yield from _iterate_sections(path, value, f"{prefix}/{str(key).strip('/')}")
