"""Reading run folders, and grouping those that differ only in their seed."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import FREE_ON_RESUME, GOAL_KINDS, Settings, resolve_settings
from temd3_ros.core.spaces import Array
from temd3_ros.tasks.skills.definition import task_name
from temd3_ros.training.run_folder import RunFolder

_MAX_DEPTH = 3
_SHOWN_ELSEWHERE = {"task", "preset", "seed"} | (FREE_ON_RESUME - {"transport"})


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    settings: Settings
    summary: dict[str, Any]  # empty while it is running
    series: dict[str, Array]  # for each measure, rows of steps, seconds and value

    def steps_to(self, success_rate: float) -> float:
        """Where the run met the rate: confirmed if it was told to stop there. Infinite if it never did."""
        if self.settings.stop_at == success_rate:
            return float(self.summary["steps"]) if self.summary.get("status") == "solved" else np.inf
        points = self.series.get("eval_success", np.zeros((0, 3)))
        return float(points[points[:, 2] >= success_rate, 0].min(initial=np.inf))


def find_runs(paths: Iterable[str | Path]) -> list[Run]:
    """Each path is a run folder, or has some below it."""
    folders: dict[Path, RunFolder] = {}
    for top in map(RunFolder, paths):
        patterns = ("*/" * depth + top.settings_file.name for depth in range(_MAX_DEPTH + 1))
        found = [file.parent for pattern in patterns for file in sorted(top.path.glob(pattern))]
        if not found:
            raise Temd3Error(f"{top.path} holds no run" if top.path.exists() else f"{top.path} does not exist")
        folders |= {path.resolve(): RunFolder(path) for path in found}
    return [
        Run(
            folder,
            folder.read_settings(),
            folder.read_summary() if folder.summary_file.exists() else {},
            _read_series(folder),
        )
        for folder in folders.values()
    ]


def group_runs(runs: list[Run]) -> dict[str, dict[str, list[Run]]]:
    """By task, then by a label: the preset, and the changes to it that not all of the task's runs share."""
    by_task: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_task[task_name(run.settings.task)].append(run)
    groups: dict[str, dict[str, list[Run]]] = {}
    for task, task_runs in by_task.items():
        presets = {run.settings.preset: run.settings for run in task_runs}
        presets = {name: _preset_of(example) for name, example in presets.items()}
        varied = {
            key for key, value in task_runs[0].settings if any(getattr(run.settings, key) != value for run in task_runs)
        }
        groups[task] = defaultdict(list)
        for run in task_runs:
            preset = presets[run.settings.preset]
            changes = [
                f"{key}={value}"
                for key, value in run.settings
                if key in varied - _SHOWN_ELSEWHERE and value != getattr(preset, key)
            ]
            groups[task][run.settings.label or " ".join([run.settings.preset, *changes])].append(run)
    return groups


def _preset_of(settings: Settings) -> Settings:
    """Only making the task would show which sections for goals applied, so take those that fit the run best."""
    choices = {"task": settings.task, "preset": settings.preset}
    candidates = (resolve_settings(choices, GOAL_KINDS[:count]) for count in range(len(GOAL_KINDS) + 1))
    return max(candidates, key=lambda preset: sum(getattr(preset, key) == value for key, value in settings))


def _read_series(folder: RunFolder) -> dict[str, Array]:
    if not folder.metrics_file.exists():
        return {}
    try:
        with folder.metrics_file.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = list(csv.reader(file)) or [["steps", "seconds"]]
        # A run that is still going, or was killed, may have half a last row.
        table = np.array([[float(cell or "nan") for cell in row] for row in rows if len(row) == len(header)])
        columns = dict(zip(header, table.reshape(-1, len(header)).T, strict=True))
        position = [columns.pop("steps"), columns.pop("seconds")]
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise Temd3Error(f"cannot read the metrics in {folder.metrics_file}: {error!r}") from None
    series = {name: np.column_stack([*position, values])[np.isfinite(values)] for name, values in columns.items()}
    return {name: points for name, points in series.items() if len(points)}
