"""Skill files: how soon they are learnt, and how they do on arms, with a scripted controller beside each."""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.common import run_folder, spread, train
from benchmarks.scripts import script_for

PARTS = Path(__file__).parent / "parts"
FIRST_SEED = 50_000
BIN, FREE = str(PARTS / "bin.yaml"), (0.5, -0.22, 0.62, -0.08)
GRIPPERS, PUSHERS = {"fetch": {}, "panda": {}}, {"panda": {}, "ur5": {}}
# For each skill: its benches, and the episodes that each policy plays on each.
CASES = {
    "place_box": (
        GRIPPERS
        | {
            "into a bin": {"arm": BIN, "areas": (FREE, (0.46, 0.185, 0.54, 0.265))},
            "onto a box": {"arm": BIN, "areas": (FREE, (0.31, -0.32, 0.35, -0.28))},
        },
        100,
    ),
    **{str(PARTS / f"{name}.yaml"): (GRIPPERS, 50) for name in ("die", "bar", "steel", "can", "bracket", "carton")},
    str(PARTS / "slab.yaml"): (PUSHERS, 100),
    str(PARTS / "tee.yaml"): (PUSHERS, 100),
}


def learning(options):
    """The whole `temd3 train` command for a part to place, a box and a T to push, and a peg to insert."""
    for task in ("place_box", PARTS / "slab.yaml", PARTS / "tee.yaml", "insert_peg"):
        runs = [train(task=task, seed=seed) for seed in options.seeds or (20, 21, 22)]
        steps, seconds, rates = ([run[key] for run in runs] for key in ("steps", "wall", "success_rate"))
        solved = sum(run["status"] == "solved" for run in runs)
        print(
            f"{Path(task).stem}: {solved} solved, {spread(steps, ',.0f')} steps, {spread(seconds)} s, {rates}",
            flush=True,
        )


def skills(options):
    """Trained skills and their scripts on the simulated arms, with the ordinary camera and 40 ms of latency."""
    for task, (benches, episodes) in CASES.items():
        for seed in options.seeds or (20, 21, 22):
            with run_folder() as folder:
                run = train(folder, task=task, seed=seed, transport="direct", threads=1)
                print(f"{Path(task).stem}, seed {seed}: {run['status']} in {run['steps']:,} steps", flush=True)
                for name, bench in benches.items():
                    report(f"  {name}", rehearse(str(folder), {"arm": name} | bench, episodes, 1000 * seed))
                    if seed == (options.seeds or [20])[0]:
                        report(
                            f"  {name}, script",
                            rehearse(str(folder), {"arm": name} | bench, episodes, 1000 * seed, True),
                        )


def arms(options):
    """Fetch's skills on arms: with the ordinary camera, seen 5 mm too low, and on a table 5 mm too high."""
    for model in ("PickAndPlace", "Push"):
        for arm in GRIPPERS:
            report(f"{model} on {arm}", rehearse(model, {"arm": arm}, 100))
            report("  seen too low", rehearse(model, {"arm": arm}, 40, bias=-0.005))
            report("  table too high", rehearse(model, {"arm": arm}, 40, raised=0.005))
    for arm in ("fetch", "panda", "ur5"):
        report(f"Reach on {arm}", rehearse("Reach", {"arm": arm}, 100))


def use_rig():
    sys.path.append(str(Path(__file__).parents[1] / "test"))


def rehearse(model, bench, episodes, offset=0, scripted=False, bias=0.0, raised=0.0):
    """The node's own executor and the simulated arm in one process, which is thrice as quick as through topics."""
    use_rig()
    from rig import CAMERAS, rig_for

    camera = replace(CAMERAS["ordinary"], bias=(0, 0, bias))
    rig = rig_for(model, **bench, camera=camera, latency=0.04, reports=False).raise_table(raised)
    if scripted:
        rig.decider.decide = script_for(rig.skill)
    return rig.play(range(FIRST_SEED + offset, FIRST_SEED + offset + episodes)).summary()


def report(name, result):
    text = (
        "{success_rate:.0%} of {episodes}, {mm:.1f} mm, {degrees:.1f}°, {median_seconds:.1f} s, {table_force:.0f} N, "
        "{drops} drops, {obstacle_touches} touches, {guard_stops} stops"
    ).format(mm=1000 * result["median_distance"], degrees=result.get("median_degrees", 0), **result)
    print(f"{name}: {text}", *result["failures"][:3], flush=True)
