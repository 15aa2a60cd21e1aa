"""The report page."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from temd3_ros.core.storage import write_atomically
from temd3_ros.report.figures import TITLES, draw, styles, to_svg
from temd3_ros.report.runs import Run, group_runs
from temd3_ros.report.statistics import bootstrap, interval

_DEFAULT_THRESHOLD = 0.95


def write_report(runs: list[Run], path: Path, failures: Sequence[str] = (), recordings: Sequence[Any] = ()) -> None:
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    tasks = [_task(task, groups) for task, groups in group_runs(runs).items()]
    page = environment.get_template("page.html.jinja").render(
        tasks=tasks, failures=failures, count=len(runs), recordings=recordings
    )
    write_atomically(path, page.encode(errors="replace"))


def threshold_of(groups: dict[str, list[Run]]) -> float:
    targets = {run.settings.stop_at for runs in groups.values() for run in runs}
    return (targets.pop() if len(targets) == 1 else None) or _DEFAULT_THRESHOLD


def steps_text(runs: Sequence[Run], threshold: float) -> str:
    """The median steps to a success rate, with its bootstrap interval and the range."""
    steps = np.array([run.steps_to(threshold) for run in runs])
    median, low, high, least, most = (
        f"{value:,.0f}" if np.isfinite(value) else "not reached"
        for value in (np.median(steps), *interval(bootstrap(steps, np.median)), steps.min(), steps.max())
    )
    return median if len(runs) == 1 else f"{median} (95% interval {low} to {high}; range {least} to {most})"


def _task(task: str, groups: dict[str, list[Run]]) -> dict[str, Any]:
    threshold = threshold_of(groups)
    has_success = any("eval_success" in run.series for runs in groups.values() for run in runs)
    figures = {title: draw(measure, groups) for measure, title in TITLES.items()}
    return {
        "name": task,
        "threshold": f"{threshold:.0%}" if has_success else None,
        "figures": {title: b64encode(to_svg(figure)).decode() for title, figure in figures.items() if figure},
        "groups": [
            {
                "label": label,
                "line": f"3px {dashes} {colour}",
                "steps": steps_text(groups[label], threshold),
                "success": _spread(groups[label], "success_rate", ".0%"),
                "mean_return": _spread(groups[label], "mean_return", ".1f"),
                "seconds": _spread(groups[label], "seconds", ",.0f"),
                "runs": groups[label],
            }
            for label, (dashes, colour) in styles(list(groups)).items()
        ],
    }


def _spread(runs: Sequence[Run], key: str, style: str) -> str:
    values = [run.summary[key] for run in runs if isinstance(run.summary.get(key), int | float)]
    if not values:
        return "–"
    median = format(np.median(values), style)
    return median if len(values) == 1 else f"{median} ({min(values):{style}} to {max(values):{style}})"
