"""Curves and intervals across seeds."""

from collections.abc import Callable, Sequence

import numpy as np

from temd3_ros.core.spaces import Array

_RESAMPLES = 2000
_CURVE_POINTS = 120


def bootstrap(samples: Array, statistic: Callable[..., Array]) -> Array:
    """The statistic over the first axis, for each of many resamplings of it."""
    picks = np.random.default_rng(0).integers(len(samples), size=(_RESAMPLES, len(samples)))
    return statistic(samples[picks], axis=1)


def interval(estimates: Array) -> Array:
    """The middle 95%. It picks values and does not interpolate, so infinite ones are fine."""
    return np.quantile(estimates, [0.025, 0.975], axis=0, method="inverted_cdf")


def mean_curve(curves: Sequence[Array], extend: bool) -> tuple[Array, Array, Array]:
    """Steps, the mean over runs and its 95% band, from each run's rows of steps, seconds and value.

    With `extend`, a run that stopped early keeps its last value; otherwise the curve ends with it.
    """
    start, end = max(curve[0, 0] for curve in curves), (max if extend else min)(curve[-1, 0] for curve in curves)
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = steps[(steps >= min(start, end)) & (steps <= end)]
    if len(steps) > _CURVE_POINTS:
        steps = np.linspace(start, end, _CURVE_POINTS)
    values = np.array([np.interp(steps, *_thinned(curve)) for curve in curves])
    # Resampling as weights: the mean is linear, and many runs would make the plain way large.
    weights = np.random.default_rng(0).multinomial(len(curves), np.ones(len(curves)) / len(curves), _RESAMPLES)
    return steps, values.mean(axis=0), interval(weights @ values / len(curves))


def _thinned(curve: Array) -> tuple[Array, Array]:
    """Block means, so that a long run is averaged rather than sampled."""
    starts = np.unique(np.linspace(0, len(curve), _CURVE_POINTS, endpoint=False).astype(int))
    means = np.add.reduceat(curve, starts) / np.diff(starts, append=len(curve))[:, None]
    return means[:, 0], means[:, 2]
