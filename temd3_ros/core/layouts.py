"""Observations that are not plain vectors: their Gymnasium spaces as data, so that a policy file can hold them."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space, iterate

from temd3_ros.core.errors import Temd3Error

Layout = dict[str, Any]


def describe(space: Space[Any]) -> Layout:
    """All that flattening depends on. Raises ValueError for a space without a fixed number of values."""
    match space:
        case spaces.Box() | spaces.MultiBinary():
            return {"shape": list(space.shape)}
        case spaces.Discrete():
            return {"choices": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {"choices": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.Dict():
            return {"keys": list(space.spaces), "items": [describe(item) for item in space.spaces.values()]}
        case spaces.Tuple():
            return {"items": [describe(item) for item in space.spaces]}
    raise ValueError(type(space).__name__)


def flatten(name: str, layout: Layout, value: Any, size: int) -> Any:
    """One value, or a batch of them, as Gymnasium flattens it."""
    try:
        space = _build(layout)
        if not _is_batch(space, value):
            return np.asarray(spaces.flatten(space, value)).reshape(size)
        rows = [spaces.flatten(space, row) for row in iterate(batch_space(space), value)]
        return np.array(rows).reshape(len(rows), size)
    except (ValueError, TypeError, LookupError) as error:
        raise Temd3Error(f"{name} is {value!r:.80}, which does not fit its space: {error}") from None


def _build(layout: Layout) -> Space[Any]:
    match layout:
        case {"shape": shape}:
            return spaces.Box(-np.inf, np.inf, tuple(shape), np.float64)
        case {"choices": int(choices), "start": start}:
            return spaces.Discrete(choices, start=start)
        case {"choices": choices, "start": start}:
            return spaces.MultiDiscrete(choices, start=start)
        case {"keys": keys, "items": items}:
            return spaces.Dict(list(zip(keys, map(_build, items), strict=True)))
    return spaces.Tuple(map(_build, layout["items"]))


def _is_batch(space: Space[Any], value: Any) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        first: Any = next(iter(space.spaces)) if isinstance(space, spaces.Dict) else 0
        return _is_batch(space[first], value[first])
    return np.ndim(value) > len(space.shape or ())
