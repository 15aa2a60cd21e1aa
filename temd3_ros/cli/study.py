"""`temd3 study`."""

from functools import partial
from typing import Any

from pydantic import Field

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.process import usable_cores
from temd3_ros.core.resources import find_file, user_path
from temd3_ros.core.signals import stop_on_signals
from temd3_ros.core.validation import Count, Declared, validate
from temd3_ros.report.runs import find_runs, group_runs
from temd3_ros.study.local_pool import run_locally
from temd3_ros.study.plan import plan_study
from temd3_ros.study.ray_pool import run_on_ray
from temd3_ros.study.runner import run_study
from temd3_ros.training.run_folder import RunFolder


class Options(Declared):
    """The arguments of `temd3 study`."""

    file: str
    out: str | None = None
    workers: Count = Field(usable_cores(), ge=1, le=1024)
    ray: str | None = None


def run(given: dict[str, Any]) -> None:
    overrides = dict(given.pop("set"))
    options = validate(Options, given)
    path = find_file("study", options.file, "config/studies", ".yaml")
    cells = plan_study(path, overrides)
    require("matplotlib", "A study's report", "matplotlib")
    out = user_path(options.out or f"runs/{path.stem}")
    pool = partial(run_on_ray, options.ray) if options.ray else partial(run_locally, options.workers)
    with stop_on_signals() as stop:
        failures = run_study(cells, out, pool, stop)
    if stop.is_set():
        print("Stopped. The same command goes on from here.")
        raise KeyboardInterrupt

    from temd3_ros.report.page import steps_text, threshold_of, write_report

    runs = find_runs(out / cell.directory for cell in cells if RunFolder(out / cell.directory).summary_file.exists())
    for task, groups in group_runs(runs).items():
        threshold = threshold_of(groups)
        for label, group in groups.items():
            if "eval_success" in group[0].series:
                print(f"{task}, {label}: steps to {threshold:.0%}: {steps_text(group, threshold)}")
    if runs:
        write_report(runs, out / "report.html", failures)
        print(f"Wrote {out / 'report.html'}")
    if failures:
        raise Temd3Error(f"{len(failures)} of {len(cells)} runs failed; the first is {failures[0]}")
