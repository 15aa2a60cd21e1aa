"""How fast training is, alone and beside the peers."""

import statistics
import sys
from functools import partial
from pathlib import Path

import yaml

from benchmarks.common import checked, no_evaluation, recorded, run_folder, spread, timed_json, train

REACH_PEER = ["--hidden", 64, 64, "--batch", 128, "--warmup", 100, "--steps", 10_000, "--eval-every", 200]
OBJECT_PEER = ["--hidden", 128, 128, 128, "--batch", 512, "--updates-per-step", 0.25, "--envs", 4]
PEERS = {"SB3 TD3": ("stable_baselines3", "TD3"), "SBX TD3": ("sbx", "TD3"), "SBX TQC": ("sbx", "TQC")}
RACE_RULES = {"stop_at": 0.95, "eval_episodes": 20, "confirm_episodes": 100}


def peer(name, task, *words):
    return timed_json(sys.executable, "-m", "benchmarks.peer", *PEERS[name], task, *words)


def on_the_clock(result):
    return result["wall"] - result["evaluation_seconds"]


def reach(options):
    """Wall time to 95% on Reach, start-up included."""
    seeds = options.seeds or range(3)
    runs = {
        "temd3": [train(seed=seed, transport="direct", eval_every=200, test_episodes=1, **RACE_RULES) for seed in seeds]
    }
    for name in options.peers:
        runs[name] = [peer(name, "FetchReach-v4", *REACH_PEER, "--seed", seed) for seed in seeds]
    ours = statistics.median(map(on_the_clock, runs["temd3"]))
    for name, results in runs.items():
        times, steps = [on_the_clock(run) for run in results], [run["steps"] for run in results]
        ratio = statistics.median(times) / ours
        print(f"{name}: {spread(times)} s, {spread(steps, ',.0f')} steps; {ratio:.2f}x our time")


def unaided(options):
    """Whole commands to 90% on Push, with no task knowledge on either side. Each peer has one seed."""
    study = yaml.safe_load((Path(__file__).parent / "studies" / "no_knowledge.yaml").read_text())
    settings = study["settings"] | study["variants"]["Push"] | {"stop_at": 0.9}
    seeds = options.seeds or range(100, 103)

    def ours(seed):
        with run_folder() as out:
            return train(out, seed=seed, **settings) | {"checked": checked(out)}

    runs = [recorded(options.results, ["unaided", "temd3", seed], partial(ours, seed)) for seed in seeds]
    walls, steps, rates = ([run[key] for run in runs] for key in ("wall", "steps", "checked"))
    print(f"temd3: {spread(walls)} s, {spread(steps, ',.0f')} steps, then {spread(rates, '.1%')}")
    for name in options.peers:
        words = [*OBJECT_PEER, "--eval-every", 10_000, "--target", 0.9, "--steps", 800_000, "--seed", seeds[0]]
        run = recorded(options.results, ["unaided", name, seeds[0]], partial(peer, name, settings["task"], *words))
        verdict = "solved" if run["solved"] else f"stopped at {run['success_rate']:.0%} success"
        ratio = run["wall"] / statistics.median(walls)
        print(f"{name}: {verdict} after {run['wall']:.0f} s ({ratio:.1f}x our time), {run['steps']:,} steps")


def throughput(options):
    """Steps a second with equal networks (400-300), batch (256), relabelling and updates."""
    task, steps = "FetchPush-v4", 1500
    equal = no_evaluation(task=task, steps=steps, batch_size=256, warmup_steps=100, relabel=0.8, normalise=True)
    runs = {
        name: partial(peer, name, task, "--hidden", 400, 300, "--steps", steps, "--warmup", 100, "--seed")
        for name in ("SBX TD3", "SB3 TD3")
        if name == "SBX TD3" or name in options.peers
    }
    variants = {
        "td3 without LayerNorm, as the peers": {"preset": "td3", "layer_norm": False},
        "td3 without LayerNorm, float32": {"preset": "td3", "layer_norm": False, "precision": "float32"},
        "td3": {"preset": "td3"},
        "td3, float32": {"preset": "td3", "precision": "float32"},
        "td3, ros": {"preset": "td3", "transport": "ros"},
        "paper": {"preset": "paper"},
    }
    for name, changes in variants.items():
        runs[name] = lambda seed, changes=changes: train(seed=seed, **{"transport": "direct"} | equal | changes)
    rates = {name: [] for name in runs}
    for seed in options.seeds or range(3):
        for name, run in runs.items():
            rates[name].append(recorded(options.results, ["throughput", name, seed], partial(run, seed))["steady"])
    for name, values in rates.items():
        ratio = statistics.median(values) / statistics.median(rates["SBX TD3"])
        print(f"{name}: {spread(values, '.0f')} steps/s, {ratio:.2f}x SBX")


def transport(options):
    """Steps a second over ROS and direct, with the tuned preset."""
    for task in ("FetchReach-v4", "FetchPickAndPlace-v4"):
        ros, direct = (
            train(**no_evaluation(task=task, steps=2500, transport=name))["steady"] for name in ("ros", "direct")
        )
        print(f"{task}: ros {ros:.0f}, direct {direct:.0f} steps/s; ratio {ros / direct:.2f}")


def bridges(options):
    """Collection from a simulator that takes 20 ms a step."""
    task = "benchmarks.slow_task:SlowPendulum-v0"
    one, eight = (
        train(**no_evaluation(task=task, bridges=n, steps=n * 400, warmup_steps=100, hidden="64,64"))["steady"]
        for n in (1, 8)
    )
    print(f"1 bridge {one:.0f}, 8 bridges {eight:.0f} steps/s; {eight / one:.1f}x")
