"""Locating the bundled presets, profiles and models, however the package was installed."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from temd3_ros.core.errors import Temd3Error, unknown

POLICY_FILE = "policy.safetensors"
SUMMARY_FILE = "summary.json"


@cache
def share_directory() -> Path:
    """Return the checkout, or `share/temd3_ros` under the prefix that pip or colcon installed into."""
    here = Path(__file__).resolve()
    for folder in (here.parents[2], *(parent / "share" / "temd3_ros" for parent in here.parents)):
        if (folder / "config" / "presets").is_dir():
            return folder
    raise Temd3Error(f"found no share/temd3_ros directory above {here}; install temd3_ros again")


def shipped(folder: str, suffix: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((share_directory() / folder).glob(f"*{suffix}"))}


def user_path(text: str | Path) -> Path:
    """Return an absolute path with `~` expanded, so that it means the same in every process."""
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (pathlib raises for an unknown user)


def find_file(kind: str, name: str | Path, folder: str, suffix: str) -> Path:
    """Return the bundled file whose stem is `name`, or else the existing path `name`."""
    names = shipped(folder, suffix)
    if str(name) in names:
        return names[str(name)]
    path = user_path(name)
    if os.path.exists(path):  # noqa: PTH110 (before Python 3.14, pathlib raises for a name that is too long)
        return path
    if str(name).isidentifier():
        raise unknown(kind, str(name), names)
    raise Temd3Error(f"the {kind} {path} does not exist")


def skill_names(models: Sequence[str]) -> dict[str, Path]:
    """Return the policy files by skill name: the stem of the file, or the name of its run directory."""
    paths = [find_model(model) for model in models]
    names = [path.resolve().parent.name if path.name == POLICY_FILE else path.stem for path in paths]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise Temd3Error(f"two of the models are called {twice!r}; rename one")
    return dict(zip(names, paths, strict=True))


def find_model(model: str | Path) -> Path:
    """Return the policy file for a bundled name, a run directory or a path."""
    path = find_file("model", model, "models", ".safetensors")
    if not path.is_dir():
        return path
    if not (path / POLICY_FILE).exists():
        raise Temd3Error(f"{path} holds no {POLICY_FILE}; a run saves one at its first evaluation")
    return path / POLICY_FILE
