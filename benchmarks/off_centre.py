"""Push a box whose centre of mass is 2 cm from its centre, which the policy is not told, on a simulated arm."""

import argparse
import math

import numpy as np

from benchmarks.skills import FIRST_SEED, report, use_rig

OFFSET = 0.02  # m
MAX_ACROSS_FRACTION = 0.3  # of the box's width; at 0.5 the centre of mass would be above its edge


def measure_pushing(model, arm, seeds):
    use_rig()
    from rig import rig_for

    rig = rig_for(model, arm, camera="ordinary", latency=0.04, reports=False)
    reset = rig.sim.reset
    max_across = min(OFFSET, MAX_ACROSS_FRACTION * rig.skill.part.shape.size[1])
    durations = []
    for seed in seeds:
        rng = np.random.default_rng([seed, 2])
        across = rng.uniform(-max_across, max_across)
        offset = (rng.choice([-1, 1]) * math.sqrt(OFFSET**2 - across**2), across)
        rig.sim.reset = lambda start, specimen, offset=offset: reset(
            start, specimen=specimen._replace(mass_offset=offset)
        )
        rig.play([seed])
        durations.append(rig.result.seconds)
        print(f"seed {seed}: {'success' if rig.trial.successes[-1] else 'failure'}, {durations[-1]:.1f} s", flush=True)
    report(f"{model} on {arm}", rig.trial.summary())
    print(f"90% within {np.percentile(durations, 90):.1f} s; the slowest took {max(durations):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="push_box")
    parser.add_argument("--arm", default="panda")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    measure_pushing(options.model, options.arm, range(options.seed, options.seed + options.episodes))
