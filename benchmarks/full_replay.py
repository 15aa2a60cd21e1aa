"""The learner with a million transitions in replay, without waiting for a million steps."""

import resource
import time

import numpy as np
import torch

from benchmarks.common import run_folder
from temd3_ros.core.settings import resolve_settings
from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.task import Task
from temd3_ros.training.checkpoint import Checkpoint, Progress, Snapshot
from temd3_ros.training.learner import Learner
from temd3_ros.training.run_folder import RunFolder
from temd3_ros.training.sampler import knowledge_of


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main():
    torch.set_num_threads(1)
    settings = resolve_settings({"task": "FetchPickAndPlace-v4"})
    knowledge, rng = knowledge_of(Task(settings.task), settings), np.random.default_rng(0)
    learner = Learner(knowledge)
    with run_folder() as folder:
        folder.mkdir()
        checkpoint = Checkpoint(RunFolder(folder), learner)
        for stretch in range(1, 101):  # about what lies between two checkpoints
            rows = Transitions(rng.uniform(0, 0.1, (10_000, learner.replay.width)).astype(np.float32), 31)
            rows.steps_left[:] = np.arange(10_000)[::-1] % 50
            learner.replay.add(rows.table, pooled=stretch % 2 == 1)
            saving = seconds(lambda: checkpoint.save(Snapshot.take(learner, Progress())))
            if stretch in (1, 10, 100):
                learner.learn(100)
                update = seconds(lambda: learner.learn(1000))
                size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
                print(
                    f"{len(learner.replay):>9,} stored: {update:.2f} ms an update, save {saving:.3f} s, {size:.0f} MB"
                )
        print(f"resume: {seconds(Checkpoint(RunFolder(folder), Learner(knowledge)).load):.2f} s")


if __name__ == "__main__":
    main()
