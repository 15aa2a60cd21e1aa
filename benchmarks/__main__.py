"""Run benchmarks one after the other. Start nothing else on the machine meanwhile."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks import commands, insertion, large_inputs, memory, policies, release, skills, teaching, training
from benchmarks.common import isolate


def in_own_process(module, summary):
    def run(options):
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)

    run.__doc__ = summary
    return module, run


FUNCTIONS = [
    *(release.release, release.cores, training.unaided),
    *(training.reach, training.throughput, training.transport),
    *(training.bridges, memory.memory, policies.shipped, policies.fine_tuning, commands.commands),
    *(skills.learning, skills.skills, skills.arms, insertion.insertion, insertion.insertion_limits),
    *(insertion.force_guard, teaching.take_over, teaching.demonstrations, large_inputs.large_inputs),
]
BENCHMARKS = {function.__name__: function for function in FUNCTIONS} | dict(
    [
        in_own_process("control_cycle", "The policy node's cycle time and processor use."),
        in_own_process("monitoring", "What watching costs, and how soon calls are answered."),
        in_own_process("full_replay", "Update, save and resume times with up to a million transitions."),
    ]
)


def main():
    listing = "\n".join(f"  {name:16} {benchmark.__doc__}" for name, benchmark in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "benchmarks", description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all of them, which takes hours")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--peers", nargs="*", choices=training.PEERS, default=training.PEERS)
    parser.add_argument("--models", nargs="+", choices=policies.MODELS, default=policies.MODELS)
    parser.add_argument("--steps", type=int, default=1_000_000, help="of the memory benchmark")
    parser.add_argument("--tasks", nargs="+", choices=release.TASKS, default=release.TASKS, help="of release")
    parser.add_argument(
        "--results", metavar="FILE", type=Path, default=Path("runs/benchmarks.jsonl"),
        help="release, cores, unaided and throughput append to this, and skip what it holds",
    )  # fmt: skip
    options = parser.parse_args()
    if strangers := set(options.names) - BENCHMARKS.keys():
        parser.error(f"unknown benchmark {strangers.pop()}")
    isolate()
    for name in options.names or BENCHMARKS:
        print(f"\n== {name}: {BENCHMARKS[name].__doc__}", flush=True)
        BENCHMARKS[name](options)


main()
