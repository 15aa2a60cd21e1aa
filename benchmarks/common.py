"""Running whole commands against the clock."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

TEMD3 = [sys.executable, "-m", "temd3_ros"]


def isolate():
    """Keep the benchmarks' nodes on this machine, and away from any others on it."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", "77")


def timed(*command, **where):
    """The seconds that a command took, and what it printed."""
    start = time.perf_counter()
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **where)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start, result.stdout


def timed_json(*command, **where):
    seconds, output = timed(*command, **where)
    return json.loads(output.splitlines()[-1]) | {"wall": seconds}


@contextmanager
def run_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "run")


def train_words(out, **settings):
    return ["train", "--out", str(out), "--set", *(f"{key}={value}" for key, value in settings.items())]


def train_command(out, **settings):
    return [*TEMD3, *train_words(out, **settings)]


def checked(out, episodes=500):
    """A run's success rate on episodes that it has never seen."""
    return timed_json(*TEMD3, "eval", out, "--episodes", episodes, "--json")["success_rate"]


def recorded(file, key, measure):
    """The result that `file` holds for `key`. Without one it is measured and appended, so a benchmark can resume."""
    for line in file.read_text().splitlines() if file.exists() else ():
        if (entry := json.loads(line))["key"] == key:
            return entry["result"]
    line = json.dumps({"key": key, "result": (result := measure())})
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as results:
        print(line, file=results)
    print(line, flush=True)
    return result


def train(out=None, **settings):
    """A whole `temd3 train` process: its summary, with its `wall` seconds and its `steady` steps a second."""
    with run_folder() as scratch:
        out = out or scratch
        seconds, _ = timed(*train_command(out, **settings))
        return json.loads((out / "summary.json").read_text()) | {"wall": seconds, "steady": steady_rate(out)}


def steady_rate(out):
    """Steps a second over the last two thirds of a run that evaluates only at its end."""
    from temd3_ros.report.runs import find_runs

    episodes = find_runs([out])[0].series["return"]
    steps, seconds, _ = episodes[-1] - episodes[len(episodes) // 3]
    return steps / seconds


def no_evaluation(**settings):
    return {"stop_at": "none", "eval_every": 10**9, "eval_episodes": 1, "test_episodes": 1} | settings


def spread(values, style=".1f"):
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"
