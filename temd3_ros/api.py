"""`temd3_ros.train`: what the `temd3 train` command does."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from temd3_ros.core.settings import Settings
from temd3_ros.core.signals import stop_on_signals
from temd3_ros.jobs.supervisor import require_ros, run_job
from temd3_ros.jobs.train import plan_training, train_job
from temd3_ros.tasks.opening import OpenTasks
from temd3_ros.training.run_folder import RunFolder, with_folder


def train(task: str | None = None, *, params_file: str | Path | None = None, **choices: Any) -> dict[str, Any]:
    """Train with any settings as keywords, and return the run's summary with its directory as `out`.

    Raises Temd3Error for bad input or a failed run. Ctrl-C saves, then raises KeyboardInterrupt.
    """
    choices = {key: str(value) if isinstance(value, Path) else value for key, value in choices.items()}
    with closing(OpenTasks()) as tasks:
        settings, choices = plan_training(choices if task is None else choices | {"task": task}, params_file, tasks)
        summary = _train_in_process(settings, tasks) if settings.transport == "direct" else None
    if summary is None:  # the nodes make their own copies of the task
        require_ros()
        job, out = train_job(settings, choices)
        if not run_job(job):
            raise KeyboardInterrupt
        summary = RunFolder(out).read_summary() | {"out": out}
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt
    return summary


def _train_in_process(settings: Settings, tasks: OpenTasks) -> dict[str, Any]:
    task = tasks[settings.task]
    with ExitStack() as resources, stop_on_signals() as stop:
        settings = with_folder(settings, resources)
        from temd3_ros.training.display import Display
        from temd3_ros.training.environments import without_ros
        from temd3_ros.training.loop import Training

        with without_ros(task, settings) as environments, Display(settings, stop) as display:
            summary = Training(settings, task, environments, display).run()
        display.conclude(summary)
    return summary
