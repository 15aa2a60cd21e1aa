"""`temd3 settings`."""

import shlex
from typing import Any

from temd3_ros.cli.reference import format_settings_page
from temd3_ros.training.planning import plan_run


def run(options: dict[str, Any]) -> None:
    command = shlex.join(["temd3", "train", *(word for key, value in options.items() for word in (f"--{key}", value))])
    print(format_settings_page(plan_run(options), command), end="")
