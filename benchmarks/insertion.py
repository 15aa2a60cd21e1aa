"""Work by touch: `insert` beside its scripts, how far stiffness, latency and clearance can go, and the force guard."""

import json
from contextlib import nullcontext
from statistics import median

from benchmarks.common import run_folder, train
from benchmarks.skills import FIRST_SEED, PARTS, use_rig
from benchmarks.spiral import Spiral, TappedSpiral
from temd3_ros.tasks.skills.insert import LIKELIEST

PEGS = ("insert_peg", str(PARTS / "dowel.yaml"), str(PARTS / "tenon.yaml"))
ARMS = ("panda", "ur5")
GIVE_UP = 60.0  # seconds


def insertion(options):
    """Three pegs, each trained by the whole command, then on two arms with 40 ms of latency; and the scripts."""
    seeds = options.seeds or (40, 41, 42)
    for task in PEGS:
        for seed in seeds:
            with run_folder() as out:
                run = train(out, task=task, seed=seed)
                print("{task}, seed {seed}: {status} in {steps:,} steps and {wall:.1f} s".format(**run), flush=True)
                for arm in ARMS:
                    print(f"  {arm}: {rehearse(out, arm, seed)}", flush=True)
                    for script in (
                        (Spiral(), TappedSpiral(), "likeliest") if (task, seed) == (PEGS[0], seeds[0]) else ()
                    ):
                        print(f"  {arm}, {script}: {rehearse(out, arm, seed, script=script)}", flush=True)


def insertion_limits(options):
    """The shipped peg on the Panda, with one thing made worse at a time; 30 episodes each."""
    for stiffer, stated in ((0.25, 12), (0.25, 45), (2, 45), (2, 90), (4, 180)):
        changes = {"wrench": {"stiffness": stated}}
        result = rehearse("insert_peg", "panda", 43, 30, stiffer=stiffer, changes=changes)
        print(f"servos {stiffer} times as stiff, `stiffness` {stated}: {result}", flush=True)
    for latency in (0.15, 0.3):
        changes = {"limits": {"command_latency": latency + 0.02}}
        print(
            f"latency {latency} s: {rehearse('insert_peg', 'panda', 43, 30, latency=latency, changes=changes)}",
            flush=True,
        )
    for key, value in (("clearance", 0.0003), ("clearance", 0.0002), ("clearance", 0.0001), ("misplaced", 0.006)):
        with run_folder() as out:
            file = out.with_name("peg.yaml")
            file.write_text(
                json.dumps({"skill": "insert", "object": {"box": [0.02, 0.02, 0.06]}, "hole": {key: value}})
            )
            run = train(out, task=file, seed=43, arm="panda", transport="direct")
            print(
                f"{key} {value}: {run['status']} in {run['steps']:,} steps; {rehearse(out, 'panda', 43, 30)}",
                flush=True,
            )


def force_guard(options):
    """An arm that is driven down at a table which stands higher than its profile says, with and without the sensor."""
    use_rig()
    from test_force import force_on_table, into_table

    for speed, too_high in ((0.1, 0.02), (0.1, 0.045), (1, 0.045), (0.1, 0.08), (1, 0.08)):
        for sensor in ({}, {"wrench": None}):
            rigs = [into_table(arm, speed, too_high, **sensor).run(1.5) for arm in ("fetch", *ARMS)]
            peaks = [round(rig.sim.extremes.table_force) for rig in rigs]
            ends = [round(force_on_table(rig)) for rig in rigs]
            print(f"speed {speed}, {too_high} m too high, {sensor}: at most {peaks} N, then {ends} N", flush=True)


def rehearse(model, arm, seed, episodes=100, script=None, stiffer=1.0, latency=0.04, **options):
    use_rig()
    from rig import rig_for

    rig = rig_for(str(model), arm, latency=latency, reports=False, **options)
    rig.stiffen(stiffer).trial.timeout = GIVE_UP
    if script == "likeliest":
        rig.decider.decide = lambda state: state[LIKELIEST] / rig.skill.stride
    forces, first = [], FIRST_SEED + 1000 * seed
    with script.in_place_of_the_policy() if isinstance(script, Spiral | TappedSpiral) else nullcontext():
        for episode in range(first, first + episodes):
            rig.sim.extremes.peg_force = 0.0
            result = rig.play([episode]).summary()
            forces.append(rig.sim.extremes.peg_force)
    gentle = sum(success and force < 30 for success, force in zip(rig.trial.successes, forces, strict=True))
    return (
        f"{result['success_rate']:.0%} in, {gentle / episodes:.0%} in and under 30 N, "
        f"{result['median_seconds']:.1f} s, {median(forces):.0f} N and at most {max(forces):.0f}; "
        f"failures {[f['code'] for f in result['failures']][:5]}"
    )
