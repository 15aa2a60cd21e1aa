"""Running a study's unfinished runs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event

from temd3_ros.study.plan import Cell
from temd3_ros.training.planning import plan_run
from temd3_ros.training.run_folder import RunFolder

Pool = Callable[[list[Cell], Path, Event], Iterator[tuple[Cell, str | None]]]


def run_study(cells: list[Cell], out: Path, pool: Pool, stop: Event) -> list[str]:
    """Return one line for each run that failed."""
    remaining = [cell for cell in cells if not _is_finished(cell, RunFolder(out / cell.directory))]
    print(f"{len(cells)} runs in {out}; {len(cells) - len(remaining)} are finished already.", flush=True)
    failures = []
    for count, (cell, failure) in enumerate(pool(remaining, out, stop), len(cells) - len(remaining) + 1):
        if stop.is_set():
            continue
        if failure is None:
            summary = RunFolder(out / cell.directory).read_summary()
            result = f"{summary['status']} after {summary['steps']:,} steps"
        else:
            failures.append(f"{cell.directory}: {failure}")
            result = f"FAILED: {failure}"
        print(f"[{count}/{len(cells)}] {cell.directory}: {result}", flush=True)
    return failures


def _is_finished(cell: Cell, directory: RunFolder) -> bool:
    if not directory.contains_run():
        return False
    # This also refuses a directory whose run has other settings, rather than mix it into the results.
    expected = plan_run(cell.choices | {"out": str(directory.path), "resume": True})
    summary = directory.read_summary() if directory.summary_file.exists() else {}
    if summary.get("status") == "solved":
        return expected.stop_at == directory.read_settings().stop_at
    return summary.get("status") == "finished" and summary["steps"] >= expected.steps
