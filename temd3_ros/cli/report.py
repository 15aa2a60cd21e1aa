"""`temd3 report`."""

from pathlib import Path
from typing import Any

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.resources import user_path
from temd3_ros.report.runs import find_runs


def _find_bag_files(directory: Path) -> list[Path]:
    """Return one MCAP file for each recording in `directory` or its immediate subdirectories."""
    return list({file.parent: file for pattern in ("*.mcap", "*/*.mcap") for file in directory.glob(pattern)}.values())


def run(options: dict[str, Any]) -> None:
    paths = options["runs"]
    bags = {path: sorted(file.parent for file in _find_bag_files(user_path(path))) for path in paths}
    runs = find_runs(others) if (others := [path for path in paths if not bags[path]]) else []
    out = user_path(options.get("out") or user_path(paths[0] if len(paths) == 1 else ".") / "report.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise Temd3Error(f"the report {out.name} should end in .html")
    require("matplotlib", "A report", "matplotlib")

    from temd3_ros.report.page import write_report
    from temd3_ros.report.recordings import describe_recordings

    write_report(runs, out, recordings=describe_recordings([bag for found in bags.values() for bag in found]))
    print(f"Wrote {out}")
