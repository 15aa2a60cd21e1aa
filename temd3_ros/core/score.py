"""The result of some episodes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

_Z = NormalDist().inv_cdf(0.975)


class Result(NamedTuple):
    """Of one episode."""

    total_reward: float | None  # None if it was cut short, by NaN or by a guard
    success: bool | None  # None if no step said


@dataclass
class Score:
    """Once a task has reported success at all, an episode that does not report it has failed."""

    results: list[Result] = field(default_factory=list)
    reported_before: bool = False

    @classmethod
    def of(cls, results: Iterable[Result], reported_before: bool = False) -> "Score":
        return cls(list(results), reported_before)

    @property
    def successes(self) -> int:
        return sum(bool(result.success) for result in self.results)

    @property
    def success_rate(self) -> float | None:
        reported = self.reported_before or any(result.success is not None for result in self.results)
        return self.successes / len(self.results) if reported else None

    @property
    def cut_short(self) -> int:
        return sum(result.total_reward is None for result in self.results)

    @property
    def mean_return(self) -> float | None:
        returns = [result.total_reward for result in self.results if result.total_reward is not None]
        return fmean(returns) if returns else None

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"episodes": len(self.results), "mean_return": self.mean_return}
        if self.success_rate is not None:
            summary["success_rate"] = self.success_rate
            summary["success_interval"] = list(success_interval(self.successes, len(self.results)))
        return summary | ({"cut_short": self.cut_short} if self.cut_short else {})


def success_interval(successes: int, episodes: int) -> tuple[float, float]:
    """Wilson's 95% interval for the true rate."""
    centre = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (episodes - successes) / episodes + _Z**2 / 4)
    return max((centre - spread) / (episodes + _Z**2), 0.0), min((centre + spread) / (episodes + _Z**2), 1.0)


def describe_score(summary: Mapping[str, Any]) -> str:
    parts = []
    if summary.get("success_rate") is not None:
        low, high = summary["success_interval"]
        parts.append(f"success {summary['success_rate']:.1%} (95% interval {low:.1%} to {high:.1%})")
    parts.append("no return" if summary["mean_return"] is None else f"mean return {summary['mean_return']:.2f}")
    cut = f", of which {summary['cut_short']} were cut short and have no return" if "cut_short" in summary else ""
    return f"{', '.join(parts)} over {summary['episodes']} episodes{cut}"
