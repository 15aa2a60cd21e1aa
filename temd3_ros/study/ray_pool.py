"""The adapter that sends a study's runs to a Ray cluster."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from threading import Event

from temd3_ros.core.errors import Temd3Error, require
from temd3_ros.core.storage import writing
from temd3_ros.study.plan import Cell
from temd3_ros.study.worker import pack_directory, train_cell_from_archive, unpack_directory


def run_on_ray(address: str, cells: list[Cell], out: Path, stop: Event) -> Iterator[tuple[Cell, str | None]]:
    """Run `cells` on the existing cluster at `address`. Yield each cell with its error message, or None."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address == "local":
        # Ray would start a head node, which queries cloud metadata addresses even with usage statistics off.
        raise Temd3Error(
            "--ray joins a running cluster, and the address `local` would start one. "
            "Omit --ray to use this machine's cores, or give the cluster's HOST:PORT"
        )
    require("ray", "--ray", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise Temd3Error(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        remote = ray.remote(max_calls=1)(train_cell_from_archive)  # a fresh process for each run
        running = {remote.remote(cell.choices, pack_directory(out / cell.directory)): cell for cell in cells}
        while running and not stop.is_set():
            for done in ray.wait(list(running), timeout=0.2)[0]:
                cell = running.pop(done)
                try:
                    failure, archive = ray.get(done)
                except ray.exceptions.RayError as error:
                    failure = str(error).strip().splitlines()[-1]
                else:
                    with writing(out / cell.directory):
                        unpack_directory(archive, out / cell.directory)
                yield cell, failure
    finally:
        ray.shutdown()
