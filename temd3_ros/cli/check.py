"""`temd3 check`."""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from temd3_ros.control.arm import Arm
from temd3_ros.control.guards.envelope import Envelope
from temd3_ros.core.deploy_settings import PoseSource
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import find_model
from temd3_ros.core.signals import end_with_parent
from temd3_ros.core.validation import validate
from temd3_ros.fitting.driver_checks import check_driver
from temd3_ros.fitting.profile_checks import check_profile
from temd3_ros.fitting.result import CheckResult, Severity
from temd3_ros.fitting.snapshot import DriverSnapshot
from temd3_ros.jobs.supervisor import require_ros
from temd3_ros.scene.profile import Profile, load_profile
from temd3_ros.scene.urdf import Urdf, load_urdf
from temd3_ros.tasks.deployable import skill_for

_COLOURS = {Severity.OK: "green", Severity.NOTE: "yellow", Severity.FIX: "bold red"}
_WIDTH = 400  # columns when stdout is not a terminal, so that each result is one line


def run(options: dict[str, Any]) -> None:
    if not options["live"] and (options["set"] or "namespace" in options):
        raise Temd3Error("--namespace and --set need --live")
    if options["episodes"] < 0:
        raise Temd3Error("--episodes should be 0 or more")
    results = list(_run_checks(options))
    table = Table("", "", Column("", overflow="fold"), box=None, show_header=False, pad_edge=False)
    for subject, severity, text in results:
        table.add_row(Text(severity.value, _COLOURS[severity]), subject, Text(text))
    console = Console(width=None if sys.stdout.isatty() else _WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
    if failed := [result.subject for result in results if result.severity is Severity.FIX]:
        raise Temd3Error(f"to fix: {', '.join(failed)}")


def _run_checks(options: dict[str, Any]) -> Iterator[CheckResult]:
    source, snapshot = validate(PoseSource, dict(options["set"])), None
    try:
        profile = load_profile(options["profile"], simulated=not options["live"])
        if options["live"]:
            require_ros()
            from temd3_ros.ros.snapshot import capture_driver_snapshot

            snapshot = capture_driver_snapshot(options.get("namespace", "/"), profile.base_frame, source)
        envelope = Envelope(Arm(profile, _select_urdf(" ".join(options.get("urdf", ())) or profile.urdf, snapshot)))
    except Temd3Error as error:
        yield CheckResult("profile", Severity.FIX, str(error))
        return
    yield CheckResult("profile", Severity.OK, f"it fits {envelope.arm.urdf.source}")
    results = list(check_profile(envelope))
    yield from results
    if snapshot is not None:
        yield from check_driver(envelope, snapshot)
    elif options["episodes"] and all(result.severity is not Severity.FIX for result in results):
        for model in options.get("model") or ["fetch_reach", *(["place_box"] if profile.gripper else [])]:
            yield _check_simulated_deployment(model, profile, options)


def _select_urdf(source: str | None, snapshot: DriverSnapshot | None) -> Urdf:
    if source:
        return load_urdf(source)
    if snapshot is None:
        raise Temd3Error("it names no `urdf`; give --urdf FILE, or take the driver's with --live")
    topic = snapshot.absolute("robot_description")
    if snapshot.description is None:
        raise Temd3Error(f"it names no `urdf`, and none came on {topic}; start the arm's driver, or give --urdf")
    return Urdf(snapshot.description, topic)


def _check_simulated_deployment(model: str, profile: Profile, options: dict[str, Any]) -> CheckResult:
    """Run `temd3 deploy --sim` in a subprocess, and summarize its result."""
    subject = f"rehearsal of {model}"
    if model == "place_box" and "model" not in options:
        try:
            skill_for(str(find_model(model)), profile)
        except Temd3Error as error:
            return CheckResult(subject, Severity.NOTE, f"{error}. Rehearse a skill of your own with --model")
    print(f"Rehearsing {model}…", file=sys.stderr)
    arguments = [
        "deploy",
        model,
        "--sim",
        "--json",
        "--arm",
        options["profile"],
        "--episodes",
        str(options["episodes"]),
    ]
    arguments += ["--urdf", " ".join(options["urdf"])] if "urdf" in options else []
    command = [sys.executable, "-m", "temd3_ros", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=end_with_parent, check=False)
    if process.returncode:
        return CheckResult(subject, Severity.FIX, " ".join(process.stderr.rpartition("error: ")[2].split()))
    result = json.loads(process.stdout.splitlines()[-1])
    failures, count = result["failures"], result["episodes"]
    text = f"{count - len(failures)} of {count} goals met, {1000 * result['median_distance']:.1f} mm off at the median"
    if failures:
        return CheckResult(subject, Severity.FIX, f"{text}. With seed {failures[0]['seed']}: {failures[0]['cause']}")
    return CheckResult(subject, Severity.OK, text)
