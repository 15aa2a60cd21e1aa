"""Both nodes' memory, and the learner's pace, over a long run."""

import subprocess
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.common import run_folder, train_command

# Few updates, so that a million steps take half an hour; each still samples the whole replay.
SETTINGS = {"task": "FetchPickAndPlace-v4", "updates_per_step": 0.1, "stop_at": "none", "eval_every": 50_000}


def watch(job, metrics):
    """For each node, rows of the run's steps, the node's megabytes and its processor seconds."""
    samples = {}
    while job.poll() is None:
        time.sleep(5)
        with suppress(psutil.Error, OSError, IndexError, ValueError):  # the run is starting or ending
            steps = float(metrics.read_text().splitlines()[-2].split(",")[0])
            for node in job.children():
                row = steps, node.memory_info().rss / 1e6, sum(node.cpu_times()[:2])
                samples.setdefault(node.cmdline()[3], []).append(row)
    return {name: np.array(rows) for name, rows in samples.items()}


def memory(options):
    """Both nodes' memory and processor time over a long run; --steps sets its length."""
    with run_folder() as out:
        began = time.monotonic()
        job = psutil.Popen(train_command(out, steps=options.steps, **SETTINGS), stdout=subprocess.DEVNULL)
        samples = watch(job, out / "metrics.csv")
    print(f"{options.steps:,} steps in {(time.monotonic() - began) / 60:.0f} minutes; exit code {job.returncode}")
    tenths = np.linspace(0, options.steps, 11)[1:]
    for name, rows in samples.items():
        steps, megabytes, seconds = rows.T
        print(f"{name}: at most {megabytes.max():.0f} MB; at each tenth", np.interp(tenths, steps, megabytes).round())
        paces = np.diff(np.interp(tenths, steps, seconds)) / np.diff(np.minimum(tenths, steps[-1]))
        print("  processor ms a step, from the second tenth on:", (1000 * paces).round(2))
