"""Learning from a person, for whom a script stands: test/scripted_operator.py, which is noisy and 0.3 s late."""

import numpy as np

from benchmarks.common import run_folder, train
from benchmarks.skills import FIRST_SEED, PARTS, use_rig

WANTED = str(PARTS / "keyed.yaml")
UNAIDED = {"guided": 0, "easy_starts": 0, "stop_at": 0.95, "steps": 30_000, "eval_every": 1000}


def take_over(options):
    """A policy that was trained on a can, fine-tuned on the arm to place a box: with take-over, and without."""
    use_rig()
    for seed in options.seeds or (40, 41, 42):
        with run_folder() as wrong:
            train(wrong, task=PARTS / "can.yaml", seed=seed, transport="direct")
            print(f"seed {seed}: {on_arm(load(wrong), 'panda', seed):.0%} before", flush=True)
            for helped in (True, False):
                result = fine_tune(wrong, "panda", seed, helped)
                print(f"  {'with' if helped else 'without'} take-over: {result}", flush=True)


def demonstrations(options):
    """Steps to 95% for `place` with no guided approach and no held starts: with ten demonstrations, and without."""
    use_rig()
    for seed in options.seeds or (40, 41, 42):
        with run_folder() as demos:
            seconds = demonstrate(demos, seed)
            for given in ({"demos": demos}, {}):
                with run_folder() as out:
                    run = train(out, task="place_box", seed=seed, transport="direct", **UNAIDED, **given)
                    source = f"ten demonstrations of {seconds:.0f} s" if given else "none"
                    result = "{status} after {steps:,} steps and {wall:.0f} s, then {success_rate:.0%}".format(**run)
                    rate = on_arm(load(out), "panda", seed, task="place_box")
                    print(f"seed {seed}, {source}: {result}; on the arm {rate:.0%}", flush=True)


def demonstrate(folder, seed, episodes=10):
    """Returns the arm's seconds."""
    from scripted_operator import ScriptedOperator
    from teaching_rig import TeachingRig

    rig = TeachingRig(seed=seed)
    rig.controls = ScriptedOperator(rig, seed, demonstrates=True)
    rig.play(range(1000 * seed, 1000 * seed + episodes))
    rig.save_demonstrations(folder)
    return rig.now


def fine_tune(init, arm, seed, helped, scored=(5, 15), episodes=100, **choices):
    """`temd3 train --transport arm` with its defaults, stopped by the arm's clock, on which its evaluations count."""
    from scripted_operator import ScriptedOperator
    from teaching_rig import TeachingRig

    from temd3_ros.control.exploration import size_noise
    from temd3_ros.tasks.task import Task
    from temd3_ros.training.loop import Training
    from temd3_ros.training.monitor import Monitor
    from temd3_ros.training.planning import plan_run
    from temd3_ros.training.run_folder import with_folder

    rig, due, rates = TeachingRig(WANTED, arm, learner=True, seed=seed, reports=False), list(scored), []
    rig.decider.noise = size_noise(rig.arm, rig.skill).noise(rig.skill.action_size, np.random.default_rng(seed))
    if helped:
        rig.controls = ScriptedOperator(rig, seed, demonstrates=False)

    class Clock(Monitor):
        def poll(self):
            if due and rig.now > 60 * due[0]:
                rate = on_arm(training.learner.averaged_policy, arm, seed, episodes)
                rates.append(f"{rate:.0%} after {due.pop(0)} min")
            self.stop_requested = not due

    with run_folder() as out:
        choices |= {"task": WANTED, "transport": "arm", "init": str(init), "arm": arm, "seed": seed}
        settings = with_folder(plan_run(choices | {"out": str(out), "steps": 10**6}))
        training = Training(settings, Task(settings.task), rig, Clock())
        steps, steered = training.run()["steps"], len(training.learner.demonstrations)
    return f"{', '.join(rates)}; {steps:,} steps, {steered:,} of them steered; {rig.goals_given} scenes set up by hand"


def load(folder):
    from temd3_ros import Policy

    return Policy.load(folder)


def on_arm(policy, arm, seed, episodes=100, task=WANTED):
    """The share of boxes placed, as `temd3 deploy --sim` would find it."""
    from rig import Rig, acting

    rig = Rig(acting(policy), arm, task, camera="ordinary", latency=0.04, reports=False)
    first = FIRST_SEED + 1000 * seed
    return rig.play(range(first, first + episodes)).summary()["success_rate"]
