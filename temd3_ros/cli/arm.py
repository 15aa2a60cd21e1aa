"""`temd3 arm`."""

import os
import shlex
from pathlib import Path
from typing import Any

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import user_path
from temd3_ros.core.storage import write_atomically, writing
from temd3_ros.fitting.draft import generate_profile
from temd3_ros.fitting.profile_text import profile_text
from temd3_ros.fitting.topics import add_topics
from temd3_ros.jobs.supervisor import require_ros
from temd3_ros.scene.macros import split_arguments
from temd3_ros.scene.urdf import Urdf, load_urdf


def run(options: dict[str, Any]) -> None:
    out, snapshot = user_path(options["out"]), None
    saved = out.with_suffix(".urdf")
    for path in (out,) if "urdf" in options else (out, saved):
        if path.exists() and not options["force"]:
            raise Temd3Error(f"{path} exists, and may hold your own measurements; add --force to replace it")
    if "urdf" in options:
        source = " ".join(options["urdf"])
        urdf = load_urdf(source)
    else:
        require_ros()
        from temd3_ros.ros.snapshot import capture_driver_snapshot

        snapshot, source = capture_driver_snapshot(options.get("namespace", "/")), str(saved)
        topic = snapshot.absolute("robot_description")
        if snapshot.description is None:
            raise Temd3Error(f"no URDF came on {topic}; start the arm's driver, or give --urdf")
        urdf = Urdf(snapshot.description, topic)
    table = {"centre": options["table"]} | ({"size": options["table_size"]} if "table_size" in options else {})
    draft = generate_profile(urdf, table, options.get("tool"), options.get("base"))
    draft.values["urdf"] = _make_relative(out.parent, source)
    add_topics(draft, urdf, snapshot)
    text = profile_text(draft)
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    if snapshot is not None:  # for simulated deployments, which have no driver to ask
        write_atomically(saved, str(snapshot.description).encode())
    write_atomically(out, text.encode())
    print(f"{text}\nWrote {options['out']}. Next: temd3 check {shlex.quote(options['out'])}")


def _make_relative(directory: Path, source: str) -> str:
    """Make a path under `directory` relative, so that the profile and its URDF can be moved together."""
    address, arguments = split_arguments(source)
    if "://" not in address and address != "fetch":
        path = user_path(address)
        address = os.path.relpath(path, directory) if path.is_relative_to(directory) else str(path)
    return " ".join([address, *arguments])
