"""Load each given skill file, train it with the default settings, and run its policy on its simulated arm."""

import argparse
import time
from pathlib import Path

from benchmarks.common import train
from benchmarks.skills import rehearse, report
from temd3_ros.core.errors import Temd3Error
from temd3_ros.tasks.skills.definition import load_definition


def measure_part(skill_path, output_directory, episode_count):
    """A finished run in `output_directory` is used again. With an `episode_count` of 0, the file is only loaded."""
    start = time.perf_counter()
    definition = load_definition(skill_path)
    print(f"{skill_path.stem}: loaded in {time.perf_counter() - start:.1f} s", flush=True)
    if not episode_count:
        return
    run_directory = output_directory / skill_path.stem
    if not (run_directory / "summary.json").exists():
        run = train(run_directory, task=skill_path, transport="direct", threads=1)
        print(f"  {run['status']} in {run['steps']:,} steps and {run['wall']:.1f} s", flush=True)
    report(f"  {definition.arm}", rehearse(str(run_directory), {"arm": definition.arm}, episode_count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skill_paths", nargs="+", type=Path, metavar="SKILL_FILE")
    parser.add_argument("--episodes", type=int, default=40)
    parser.add_argument("--out", type=Path, default=Path("runs/own_parts"))
    options = parser.parse_args()
    for path in options.skill_paths:
        try:
            measure_part(path.absolute(), options.out.absolute(), options.episodes)
        except Temd3Error as error:
            print(f"{path.stem}: refused: {error}", flush=True)
