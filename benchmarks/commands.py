"""How long each command and public function takes, on a small and on a ten times larger input."""

import json
import shutil
import timeit

import numpy as np

from benchmarks.common import TEMD3, no_evaluation, run_folder, timed, train, train_words


def commands(options):
    """Each command's whole wall time, and Policy's methods."""
    with run_folder() as out:
        runs = out / "runs"
        train(runs / "0", **no_evaluation(steps=1000, transport="direct"))
        for copy in range(1, 100):
            shutil.copytree(runs / "0", runs / str(copy), ignore=shutil.ignore_patterns("checkpoint"))
        one_episode = no_evaluation(steps=50)
        for count in (2, 20):
            (out / f"{count}.yaml").write_text(json.dumps({"seeds": list(range(count)), "settings": one_episode}))
        for name, words in {
            "--help": ["--help"],
            "settings": ["settings"],
            "train, one episode, direct": train_words(out / "a", transport="direct", **one_episode),
            "train, one episode, ros": train_words(out / "b", **one_episode),
            "train --resume, nothing left to do": ["train", "--resume", "--out", runs / "0"],
            "eval, 10 episodes": ["eval", "fetch_push", "--episodes", 10],
            "eval, 100 episodes": ["eval", "fetch_push"],
            "deploy --sim, 2 episodes": ["deploy", "fetch_reach", "--sim", "--episodes", 2],
            "deploy --sim, 20 episodes": ["deploy", "fetch_reach", "--sim", "--episodes", 20],
            "report, 10 runs": ["report", *(runs / str(n) for n in range(10)), "--out", out / "report.html"],
            "report, 100 runs": ["report", runs],
            "export, Reach": ["export", "fetch_reach", "--onnx", out / "policy.onnx"],
            "export, Push": ["export", "fetch_push", "--onnx", out / "policy.onnx"],
            "study, 2 one-episode runs": ["study", out / "2.yaml", "--out", out / "2"],
            "study, 20 one-episode runs": ["study", out / "20.yaml", "--out", out / "20"],
            "study, 20 finished runs": ["study", out / "20.yaml", "--out", out / "20"],
        }.items():
            print(f"{name}: {timed(*TEMD3, *words)[0]:.2f} s", flush=True)
    time_policy()


def time_policy():
    from temd3_ros import Policy

    policy = Policy.load("fetch_push")
    calls = {"Policy.load": lambda: Policy.load("fetch_push")}
    for rows in (1, 100, 1000):
        observation = {name: np.ones((rows, size)) for name, size in policy.info.spaces.parts.items()}
        calls[f"Policy.act, {rows} rows"] = lambda observation=observation: policy.act(observation)
    for name, call in calls.items():
        print(f"{name}: {1000 * np.median(timeit.repeat(call, number=1, repeat=50)):.2f} ms")
