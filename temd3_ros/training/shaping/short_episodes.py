"""Ending a training episode once the rest of it would teach little. Its last step still bootstraps."""

from collections.abc import Sequence
from dataclasses import replace

from temd3_ros.core.settings import Settings
from temd3_ros.core.transitions import Outcome


def cut_short(outcome: Outcome, earlier: Sequence[Outcome], settings: Settings) -> Outcome:
    """`earlier` are the episode's outcomes so far, from its reset on."""
    if settings.transport == "arm":  # where a reset costs more than the steps that it saves
        return outcome
    too_long = 0 < settings.episode_steps <= len(earlier)
    latest = [*earlier, outcome][-settings.linger_steps :]
    lingered = len(latest) == settings.linger_steps and all(step.success for step in latest)
    return replace(outcome, truncated=True) if too_long or lingered else outcome
