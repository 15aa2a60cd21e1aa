"""One row of `temd3 check`."""

from enum import Enum
from typing import NamedTuple


class Severity(Enum):
    """FIX makes the command's exit code 1."""

    OK = "ok"
    NOTE = "note"  # it limits what can be done, or could not be checked
    FIX = "FIX"


class CheckResult(NamedTuple):
    """`subject` is the row's label; `text` gives the measurement, or the fault and its remedy."""

    subject: str
    severity: Severity
    text: str
