"""A run as the user sees it: a progress bar in a terminal, plain lines anywhere else."""

import os
import shlex
import sys
import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Any

from temd3_ros.core.resources import POLICY_FILE
from temd3_ros.core.score import describe_score
from temd3_ros.core.settings import Settings
from temd3_ros.tasks.fetch.layout import fetch_skill
from temd3_ros.tasks.skills.definition import load_definition, skill_source, task_name
from temd3_ros.training.metrics import Row
from temd3_ros.training.monitor import Monitor
from temd3_ros.training.part_summary import PICTURE_FILE, describe_part, save_part_picture

_QUIET_SECONDS = 10.0


class Display(Monitor):
    def __init__(self, settings: Settings, stop: Event) -> None:
        self._settings = settings
        self._stop = stop
        self._here = Path.cwd()  # it may be gone by the end of a long run
        self._temd3 = _command(self._here)
        self._spoke = time.monotonic()
        self._bar = _progress_bar(settings.steps) if sys.stdout.isatty() else None
        self.real_time_factor = settings.real_time_factor
        self.latest: dict[str, float] = {}

    def __enter__(self) -> "Display":
        settings = self._settings
        if source := skill_source(settings.task):
            self._show_part(source)
        goal = "" if settings.stop_at is None else f", or until {100 * settings.stop_at:g}% success"
        self.say(
            f"Training {task_name(settings.task)} with preset {settings.preset}, seed {settings.seed}, over "
            f"{settings.transport}: {settings.steps:,} steps{goal}."
        )
        if self._bar is not None:
            self._bar.start()
        return self

    def _show_part(self, source: Path) -> None:
        """Print what was understood of the part, and save its picture in the run directory."""
        definition = load_definition(source)
        for line in describe_part(definition):
            self.say(line)
        if find_spec("matplotlib") is None:
            self.say("Picture:  none, since matplotlib is not installed")
            return
        path = Path(str(self._settings.out), PICTURE_FILE)
        save_part_picture(definition, path)
        self.say(f"Picture:  {_shortened(path, self._here)}")

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def poll(self) -> None:
        self.stop_requested = self._stop.is_set()

    def say(self, message: str) -> None:
        self._spoke = time.monotonic()
        print(message, flush=True)

    def measured(self, row: Row) -> None:
        self.latest |= row
        position = f"{row['seconds']:6.1f} s  step {row['steps']:>9,.0f}"
        if "eval_return" in row:
            success = f"success {row['eval_success']:4.0%}  " if "eval_success" in row else ""
            self.say(f"{position}  {success}return {row['eval_return']:8.2f}")
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=row["steps"])
        elif time.monotonic() - self._spoke > _QUIET_SECONDS:
            self.say(position)

    def conclude(self, summary: Mapping[str, Any]) -> None:
        """Say how it went, where the policy is, and what to run next."""
        settings, folder = self._settings, Path(summary["out"])
        shown = _shortened(folder, self._here)
        place, source = shlex.quote(shown), skill_source(settings.task)
        task = f" --task {shlex.quote(settings.task)}" if ":" in settings.task and not source else ""
        temd3 = self._temd3
        if summary["status"] == "interrupted":
            self.say(f"Stopped, and saved at step {summary['steps']:,}.")
            self.say(f"Continue with: {temd3} train --resume --out {place}{task}")
            return
        where = "" if summary["tested_on"] == "task" else f" on the {summary['tested_on']}"
        self.say(
            f"{summary['status'].capitalize()} after {summary['steps']:,} steps and {summary['seconds']:.1f} s. "
            f"A fresh test{where}: {describe_score(summary)}."
        )
        self.say(f"Policy: {Path(shown, POLICY_FILE)}")
        self.say(f"Next:   {temd3} eval {place}{task}")
        if source or fetch_skill(settings.task) not in (None, "Slide"):
            own_arm = source and Path(settings.arm).suffix
            arm = f" --arm {shlex.quote(_shortened(Path(settings.arm), self._here))}" if own_arm else ""
            self.say(f"        {temd3} deploy {place} --sim{arm}")


def _shortened(path: Path, here: Path) -> str:
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _command(here: Path) -> str:
    """How to call `temd3` from where the user is: pip and colcon put it in different places."""
    script = Path(sys.executable).with_name("temd3")
    if not script.exists():
        return "ros2 run temd3_ros temd3"
    if str(script.parent) in os.get_exec_path():
        return "temd3"
    return shlex.quote(_shortened(script, here))


def _progress_bar(steps: int) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    bar = Progress(
        BarColumn(),
        "{task.completed:,.0f} of at most {task.total:,} steps;",
        TimeElapsedColumn(),
        "so far, and up to",
        TimeRemainingColumn(),
        "to go",
        console=Console(soft_wrap=True),
        refresh_per_second=4,
        transient=True,
    )
    bar.add_task("", total=steps)
    return bar
