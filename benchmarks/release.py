"""What a user waits for: whole commands, beside those of release 0.4.0, and on more and more cores."""

import compileall
import hashlib
import json
import os
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file

from benchmarks.common import TEMD3, checked, recorded, run_folder, spread, timed

TASKS = ["FetchPush-v4", "FetchPickAndPlace-v4", "FetchReach-v4"]
RELEASE, COMMIT = "0.4.0", "6af13f7"
HERE = Path(__file__).parents[1]


def in_tree(tree, *words, cores=()):
    """The seconds that a command takes with the package in `tree`, whichever one is installed."""
    limit = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    return timed(*limit, *TEMD3, *words, cwd=tree, env=os.environ | {"PYTHONPATH": str(tree)})[0]


def whole_command(tree, out, task, seed, cores=()):
    wall = in_tree(tree, "train", "--task", task, "--seed", seed, "--out", out, cores=cores)
    return json.loads((out / "summary.json").read_text()) | {"wall": wall}


def release(options):
    """Whole `temd3 train` commands in turn with release 0.4.0's, and each policy on 500 other episodes."""

    def measure(tree, task, seed):
        with run_folder() as out:
            return whole_command(tree, out, task, seed) | {"checked": checked(out)}

    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", COMMIT], cwd=HERE, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        trees = {RELEASE: Path(folder), "now": HERE}
        for tree in trees.values():
            compileall.compile_dir(tree / "temd3_ros", quiet=1)  # as an installation does
        for task in options.tasks:
            runs = {name: [] for name in trees}
            for seed in options.seeds or range(100, 105):
                for name, tree in trees.items():
                    key = ["release", name, task, seed]
                    runs[name].append(recorded(options.results, key, partial(measure, tree, task, seed)))
            medians = {}
            for name, results in runs.items():
                walls, steps, rates = ([run[key] for run in results] for key in ("wall", "steps", "checked"))
                print(f"{task}, {name}: {spread(walls)} s, {spread(steps, ',.0f')} steps, then {spread(rates, '.1%')}")
                medians[name] = statistics.median(walls)
            print(f"{task}: {medians[RELEASE] / medians['now']:.2f}x as fast as {RELEASE}", flush=True)


def cores(options):
    """Whole `train` and `eval` commands for Push on 1, 2, 4... cores. The policy must not depend on their number."""
    usable, seeds = sorted(os.sched_getaffinity(0)), options.seeds or range(100, 103)
    counts = sorted({len(usable), *(2**power for power in range(len(usable).bit_length()))})

    def measure(count, seed):
        with run_folder() as out:
            result = whole_command(HERE, out, TASKS[0], seed, usable[:count])
            weights = b"".join(array.tobytes() for _, array in sorted(load_file(out / "policy.safetensors").items()))
            result["eval"] = in_tree(HERE, "eval", out, "--episodes", 500, cores=usable[:count])
            return result | {"weights": hashlib.sha256(weights).hexdigest()}

    policies = set()
    for count in counts:
        runs = [recorded(options.results, ["cores", count, seed], partial(measure, count, seed)) for seed in seeds]
        policies.add(tuple(run["weights"] for run in runs))
        walls, waits, evals = (spread([run[key] for run in runs]) for key in ("wall", "evaluation_seconds", "eval"))
        print(f"{count} cores: train {walls} s, of which {waits} waiting for evaluations; eval {evals} s", flush=True)
    print("The policies are the same." if len(policies) == 1 else "THE POLICIES DIFFER.")
