"""Errors that the user can correct, reported as one message and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class Temd3Error(Exception):
    """Its message names the cause and, where there is one, the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> Temd3Error:
    """Return the error for a `name` that is not in `known`, with the closest match or a short list."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return Temd3Error(f"unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return Temd3Error(f"unknown {kind} {name!r}.{listing}")


def require(module: str, purpose: str, packages: str) -> None:
    """Raise Temd3Error with the install command unless the optional dependency `module` is present."""
    if find_spec(module) is None:
        raise Temd3Error(f"{purpose} needs {module}. Install it with: pip install {packages}")
