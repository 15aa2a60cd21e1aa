"""The check that keeps a policy with a low recorded success rate off a real arm."""

import json
from contextlib import suppress
from pathlib import Path

from temd3_ros.agent.policy_file import KIND, read_training_record
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import POLICY_FILE, SUMMARY_FILE
from temd3_ros.core.storage import read_info
from temd3_ros.core.validation import read_bytes


def read_success_rate(path: Path) -> float | None:
    """Return the policy's lowest recorded success rate (0 to 1), or None if it has none.

    The file records the evaluation that selected it, which is optimistic. Its run's summary records a fresh test.
    """
    info = read_info(path, KIND)
    rates = []
    with suppress(LookupError, TypeError):
        rates.append((read_training_record(path).merit or info["rank"])[0])  # `rank` is the key up to version 0.3
    with suppress(Temd3Error, LookupError, TypeError, ValueError):
        summary = json.loads(read_bytes(path.with_name(SUMMARY_FILE)))
        if path.name == POLICY_FILE and summary["policy_steps"] == info["steps"]:
            rates.append(summary["success_rate"])
    return min((rate for rate in rates if isinstance(rate, int | float) and 0 <= rate <= 1), default=None)


def check_success_rate(path: Path, min_success_rate: float) -> None:
    """Raise Temd3Error if the recorded rate is below `min_success_rate`. A missing rate counts as 0."""
    rate = read_success_rate(path)
    if (rate or 0.0) >= min_success_rate:
        return
    recorded = "no recorded success rate" if rate is None else f"a recorded success rate of {100 * rate:.4g}%"
    raise Temd3Error(
        f"{path} has {recorded}, and a real arm requires min_success_rate={min_success_rate:g}. "
        "Train it further, or lower `min_success_rate`; 0 allows any policy"
    )
