"""Keeping the best policy, deciding when it is good enough, and testing it on fresh episodes."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Any, TypeVar

from temd3_ros.agent.policy import Policy
from temd3_ros.agent.policy_file import read_training_record
from temd3_ros.core.process import usable_cores
from temd3_ros.core.score import Result, Score
from temd3_ros.tasks.task import Task
from temd3_ros.training.bias import value_bias
from temd3_ros.training.checkpoint import Progress
from temd3_ros.training.environments import Environments
from temd3_ros.training.evaluation import Evaluator
from temd3_ros.training.evaluation_pool import EvaluationPool
from temd3_ros.training.learner import Learner
from temd3_ros.training.metrics import Row
from temd3_ros.training.run_folder import RunFolder
from temd3_ros.training.seeds import Use, episode_seeds
from temd3_ros.training.stopping import reaches_target
from temd3_ros.training.worker import count_workers

_BIAS_EPISODES = 4
_MOMENT = 0.02  # seconds
Merit = tuple[float, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Evaluation:
    """One that may still be under way, while the learner goes on."""

    progress: Progress  # a copy of the run's as it began, which it then changes
    measures: Future[Row]
    later_rows: list[Row] = field(default_factory=list)  # of the episodes since

    def add_to(self, progress: Progress) -> None:
        """Once it has ended."""
        for name in ("selection_episodes", "attempts", "shown_rate", "reports_success"):
            setattr(progress, name, getattr(self.progress, name))


class Selection:
    def __init__(
        self,
        learner: Learner,
        progress: Progress,
        folder: RunFolder,
        task: Task,
        environments: Environments,
        attend: Callable[[], None],
        say: Callable[[str], None],
    ) -> None:
        self._learner = learner
        self._settings = settings = learner.settings
        self._policy_file = folder.policy_file
        self._task, self._environments = task, environments
        self._attend, self._say = attend, say
        self._on_arm = settings.transport == "arm"
        self._place = f"{'real' if settings.real_arm else 'simulated'} arm" if self._on_arm else "task"
        # Read from the file itself, which after a kill may be newer than the checkpoint.
        record = read_training_record(self._policy_file) if self._policy_file.exists() else None
        self._best: Merit | None = record.merit if record and record.judged_on == self._place else None
        if self._best is None:  # whatever was shown was shown of a policy that is gone, or somewhere else
            progress.shown_rate = None
        self._workers = 1 if self._on_arm else count_workers(task, settings.workers)
        self._thread = ThreadPoolExecutor(1)  # hands out episodes to the workers, and weighs their results
        self._pool: EvaluationPool | None = None
        self._confirming = False

    @property
    def uses_workers(self) -> bool:
        return self._workers > 1

    def is_worth_waiting_for(self, evaluation: Evaluation) -> bool:
        """A test of the target can use every worker. Steps that took a core from it would be lost if it passed."""
        return evaluation.measures.done() or (self._confirming and usable_cores() <= self._workers)

    def solved(self, progress: Progress) -> bool:
        shown, target = progress.shown_rate, self._settings.stop_at
        return shown is not None and target is not None and shown >= target

    def evaluate(self, progress: Progress) -> Evaluation:
        """Begin to score the learner's policy on new episodes, and to save it if it is the best so far."""
        progress, bias = progress.model_copy(), {}
        if self._settings.measure_bias and not self._on_arm:
            seeds = list(islice(self._new_seeds(progress), _BIAS_EPISODES))
            progress.selection_episodes += len(seeds)
            bias["value_bias"] = value_bias(self._learner, self._task, seeds, self._attend)
        policy = self._learner.averaged_policy.frozen(progress.steps)
        return Evaluation(progress, self._begin(lambda: self._judge(policy, progress) | bias))

    def test(self, progress: Progress) -> dict[str, Any]:
        """The saved policy's result on episodes that played no part in picking it."""
        policy = Policy.load(self._policy_file)
        seeds = episode_seeds(self._settings.seed, Use.TEST, 0, self._settings.test_episodes)
        score = self.wait_for(self._begin(lambda: Score.of(self._play(policy, seeds), progress.reports_success)))
        return score.summary() | {"policy_steps": policy.info.steps, "tested_on": self._place}

    def wait_for(self, work: Future[T]) -> T:
        while not wait([work], _MOMENT).done:
            self._attend()
        return work.result()

    def close(self) -> None:
        """Abandon whatever is under way."""
        if self._pool is not None:
            self._pool.close()
        self._thread.shutdown()

    def _begin(self, work: Callable[[], T]) -> Future[T]:
        """Without workers, it has ended when this returns."""
        if self.uses_workers:
            self._pool = self._pool or EvaluationPool(Evaluator.fastest(self._task), self._workers)
            return self._thread.submit(work)
        ended: Future[T] = Future()
        ended.set_result(work())
        return ended

    def _play(self, policy: Policy, seeds: Iterable[int]) -> Iterator[Result]:
        return (self._pool or self._evaluator).play(policy, seeds)

    @cached_property
    def _evaluator(self) -> Evaluator:
        """A policy is judged where it trains, unless that is known to equal the learner's own copy of the task."""
        if not self._on_arm and (self._task.has_independent_copies or self._settings.bridges > 1):
            return Evaluator.fastest(self._task, self._attend)
        return Evaluator(self._task, self._environments, self._attend, repeats_lost=not self._on_arm)

    def _judge(self, policy: Policy, progress: Progress) -> dict[str, float]:
        score = self._score(policy, progress)
        measures = {"eval_return": score.mean_return, "eval_success": score.success_rate}
        progress.shown_rate = self._settings.stop_at if self._reaches_target(policy, score, progress) else None
        if self._best is None and self._policy_file.exists() and not self.solved(progress):
            saved = Policy.load(self._policy_file)
            self._keep(saved, self._score(saved, progress))
        if self.solved(progress) or self._best is None or _merit(score, progress.steps) >= self._best:
            self._keep(policy, score)
        return {name: value for name, value in measures.items() if value is not None}

    def _score(self, policy: Policy, progress: Progress) -> Score:
        seeds = islice(self._new_seeds(progress), self._settings.eval_episodes)
        score = Score.of(self._play(policy, seeds), progress.reports_success)
        progress.selection_episodes += len(score.results)
        progress.reports_success = score.success_rate is not None
        if score.cut_short:
            cause = "a guard" if self._on_arm else "NaN or infinity from the task"
            self._say(f"Cut short by {cause}, and counted as failed: {score.cut_short} of this evaluation's episodes.")
        return score

    def _reaches_target(self, policy: Policy, score: Score, progress: Progress) -> bool:
        """If `score` looks good enough, put that to the test on further episodes, which join it."""
        target, fewest = self._settings.stop_at, self._settings.confirm_episodes
        if target is None or score.success_rate is None or score.success_rate < target:
            return False
        if fewest == 0:
            return True

        def successes() -> Iterator[bool]:
            for result in self._play(policy, self._new_seeds(progress)):
                progress.selection_episodes += 1
                score.results.append(result)
                yield bool(result.success)

        progress.attempts += 1
        self._confirming = True
        reached = reaches_target(successes(), target, progress.attempts, fewest)
        self._confirming = False
        self._say(
            f"At step {progress.steps:,}, {score.successes} of {len(score.results)} episodes succeed: "
            f"{'enough' if reached else 'not yet enough'} evidence for the target of {100 * target:g}%."
        )
        return reached

    def _keep(self, policy: Policy, score: Score) -> None:
        self._best = _merit(score, policy.info.steps)
        policy.record = policy.record.model_copy(update={"merit": self._best, "judged_on": self._place})
        policy.save(self._policy_file)

    def _new_seeds(self, progress: Progress) -> Iterator[int]:
        """The caller counts those whose results it has seen. How many more were played depends on the machine."""
        indices = count(progress.selection_episodes)
        return (episode_seeds(self._settings.seed, Use.SELECTION, index, 1)[0] for index in indices)


def _merit(score: Score, steps: int) -> Merit:
    if score.success_rate is not None:
        return (score.success_rate, steps)  # more training wins a tie; few episodes' returns are noisier
    if score.cut_short or score.mean_return is None:  # the mean of the rest would flatter it
        return ()
    return (0.0, score.mean_return)
