"""`temd3 eval`."""

import json
import sys
from typing import Any

from pydantic import Field

from temd3_ros.agent.policy_file import library_versions, read_policy_info, task_of
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import find_model, user_path
from temd3_ros.core.score import describe_score
from temd3_ros.core.validation import Count, Declared, validate
from temd3_ros.tasks.skills.definition import task_name
from temd3_ros.training.planning import resolve_task_name

_MAX_LISTED_SEEDS = 20


class Options(Declared):
    """The arguments of `temd3 eval`."""

    model: str
    task: str | None = None
    episodes: Count | None = Field(None, ge=1, le=1_000_000)
    seed: Count = Field(0, ge=0, lt=2**29)
    video: str | None = None
    render: bool = False


def run(given: dict[str, Any]) -> None:
    as_json = given.pop("json", False)
    options = validate(Options, given)
    path = find_model(options.model)
    info = read_policy_info(path)
    task = resolve_task_name(task_of(path, info), given)
    if options.video and options.render:
        raise Temd3Error("choose one of --video and --render")
    watching = bool(options.video or options.render)
    seeds = range(options.seed, options.seed + (options.episodes or (5 if watching else 100)))

    from temd3_ros.agent.policy import Policy  # after the quick checks: torch takes seconds to load

    policy = Policy.load(path)
    if watching:
        from temd3_ros.training.watching import record, show

        score = record(policy, task, seeds, user_path(options.video)) if options.video else show(policy, task, seeds)
    else:
        from temd3_ros.training.evaluation_pool import score_on_every_core

        score = score_on_every_core(policy, task, seeds)
    trained_with, installed = info.versions.get("mujoco"), library_versions().get("mujoco")
    if trained_with and installed and trained_with != installed:
        print(f"note: trained with mujoco {trained_with}, and this is {installed}", file=sys.stderr)
    summary = score.summary()
    if score.success_rate is not None:
        summary["failed_seeds"] = [
            seed for seed, result in zip(seeds, score.results, strict=True) if not result.success
        ]
    print(json.dumps(summary) if as_json else f"{task_name(task)}: {describe_score(summary)}")
    if (failed := summary.get("failed_seeds")) and not as_json:
        listing = ", ".join(map(str, failed[:_MAX_LISTED_SEEDS])) + ", …" * (len(failed) > _MAX_LISTED_SEEDS)
        print(f"Failed seeds: {listing}. To see one: --seed {failed[0]} --episodes 1 --render")
