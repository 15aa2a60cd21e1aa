"""The training loop, the same for every transport."""

import time
from contextlib import closing
from typing import Any

import numpy as np
import torch

from temd3_ros.agent.hardware import choose_threads, fitting_in_memory, reuse_freed_memory, uses_every_core
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import Settings
from temd3_ros.core.spaces import Array
from temd3_ros.tasks.hangs import TaskHungError, escaping_hangs
from temd3_ros.tasks.skills.definition import task_name
from temd3_ros.tasks.task import Task
from temd3_ros.training.checkpoint import Checkpoint, Progress, Snapshot
from temd3_ros.training.environments import Environments
from temd3_ros.training.episode import Episode
from temd3_ros.training.first_learner import first_learner
from temd3_ros.training.metrics import MetricsLog, Row
from temd3_ros.training.monitor import Monitor, Phase
from temd3_ros.training.run_folder import RunFolder
from temd3_ros.training.sampler import knowledge_of
from temd3_ros.training.selection import Evaluation, Selection
from temd3_ros.training.shaping.second_pool import pool_members
from temd3_ros.training.shaping.short_episodes import cut_short


class _StopRequestedError(Exception):
    """Unwinds from wherever the loop is, an evaluation included."""


class Training:
    def __init__(self, settings: Settings, task: Task, environments: Environments, monitor: Monitor) -> None:
        assert settings.out is not None
        self._settings = settings
        self._environments = environments
        self._monitor = monitor
        self._folder = RunFolder(settings.out)
        self._knowledge = knowledge_of(task, settings)
        self._resumes = settings.resume and self._folder.state_file.exists()
        with fitting_in_memory(settings), escaping_hangs():  # trying `compute_reward` takes a reset
            self.learner = first_learner(self._knowledge, self._folder if self._resumes else None)
        self._checkpoint = Checkpoint(self._folder, self.learner)
        self._episodes: dict[int, Episode] = {}  # the open ones, by environment
        self.progress = Progress()
        self._snapshot: Snapshot | None = None
        # While this is set, the learner runs ahead of the checkpoint, with steps that the verdict may make needless.
        self._evaluation: Evaluation | None = None
        self._acted = 0.0
        self._spare_updates = 0  # that may yet be made while an arm moves
        # An update on every core would stall at each barrier while the bridge has one of them.
        self._takes_turns = (settings.transport, settings.bridges) == ("ros", 1) and uses_every_core(settings)

    def run(self) -> dict[str, Any]:
        """Train until the target, the last step or a request to stop; return the summary."""
        settings, threads = self._settings, torch.get_num_threads()
        with self._folder.claimed(settings.resume), fitting_in_memory(settings), escaping_hangs(self.save):
            self.progress = progress = self._checkpoint.load() if self._resumes else Progress()
            task, say = self._knowledge.task, self._monitor.say
            self._selection = Selection(
                self.learner, progress, self._folder, task, self._environments, self._attend, say
            )
            self._folder.write_settings(settings)
            if not self._resumes:
                self._checkpoint.save(Snapshot.take(self.learner, progress))
            self._folder.summary_file.unlink(missing_ok=True)  # it describes a run that has ended
            self._started = time.monotonic() - progress.seconds
            self._saved = time.monotonic()
            self._metrics = MetricsLog(self._folder, progress.metrics_bytes, progress.steps)
            reuse_freed_memory()
            torch.set_num_threads(choose_threads(settings))
            try:
                with closing(self._metrics), closing(self._selection):
                    return self._train_and_test()
            finally:
                torch.set_num_threads(threads)

    def save(self) -> int:
        """Write the checkpoint of the last finished episode, or keep the one under evaluation; return its steps."""
        if self._snapshot is None:
            raise Temd3Error("training has not started yet")
        if self._monitor.phase is Phase.FINISHED:  # the run directory is no longer locked
            raise Temd3Error("training has ended, and its checkpoint is already saved")
        if self._evaluation is None:
            self._checkpoint.save(self._snapshot)
        self._saved = time.monotonic()
        return self._snapshot.info.progress.steps

    def _train_and_test(self) -> dict[str, Any]:
        result: dict[str, Any] = {"status": "interrupted", "success_rate": None}
        self._mark_boundary()
        try:
            try:
                self._train()
            finally:
                saved_steps = self.save()
            trained = time.monotonic()
            status = "solved" if self._solved else "finished"
            self._monitor.phase = Phase.TESTING
            result |= self._selection.test(self.progress) | {"status": status}
            self.progress.evaluation_seconds += time.monotonic() - trained
        except _StopRequestedError:
            pass
        except TaskHungError as error:
            self._monitor.say(f"Interrupted: {error}.")
        summary = result | {
            "task": task_name(self._settings.task),
            "preset": self._settings.preset,
            "seed": self._settings.seed,
            "steps": saved_steps,
            "seconds": time.monotonic() - self._started,
            "evaluation_seconds": self.progress.evaluation_seconds,
        }
        self._folder.write_summary(summary)
        return summary | {"out": str(self._folder.path)}

    def _train(self) -> None:
        self._evaluate_if_due()
        while not self._done():
            while not self._advance():
                pass
            self._evaluate_if_due()

    @property
    def _solved(self) -> bool:
        return self._selection.solved(self.progress)

    def _done(self) -> bool:
        return self._solved or self.progress.steps >= self._settings.steps

    def _advance(self) -> bool:
        """Act, learn while the environments step, and take their answers. True if an episode ended."""
        self._monitor.phase = Phase.TRAINING
        self._attend()
        self._keep_pace()
        for number in range(self._settings.bridges):
            if number not in self._episodes:
                self._episodes[number] = Episode(self.progress.episodes_begun, self._knowledge)
                self.progress.episodes_begun += 1
                self._environments.reset(number, self._episodes[number].seed)
        answers = []
        if ready := {number: episode for number, episode in self._episodes.items() if episode.awaits_action}:
            self._act(ready)
            if self._takes_turns:
                answers = self._environments.receive()
            self._learn(steps=len(ready))
        elif self._spare_updates:
            self.learner.learn(1)
            self._spare_updates -= 1
        ended = False
        for number, outcome in answers or self._environments.receive(wait=not self._spare_updates):
            if outcome is None:
                del self._episodes[number]
                continue
            episode = self._episodes[number]
            episode.record(cut_short(outcome, episode.outcomes, self._settings))
            if episode.outcomes[-1].ended:
                self._finish(self._episodes.pop(number))
                ended = True
        return ended

    def _act(self, ready: dict[int, Episode]) -> None:
        self._acted = time.monotonic()
        states = np.array([episode.outcomes[-1].state for episode in ready.values()])
        decision = self.learner.policy.decide(states)
        self._check_finite(decision.action)
        warming_up = self.progress.steps < self._settings.warmup_steps and self._settings.init is None
        for row, (number, episode) in enumerate(ready.items()):
            action = episode.explore(decision.action[row], warming_up)
            self._environments.step(number, self._knowledge.task.spaces.to_task_action(action))
            episode.first_actor_wins += int(decision.first_won[row])
        self._monitor.decided(states[0], decision)

    def _learn(self, steps: int) -> None:
        settings, progress = self._settings, self.progress
        progress.steps += steps
        if progress.steps > settings.warmup_steps and len(self.learner.replay):
            ratio = settings.updates_per_step
            self.learner.learn(int(progress.steps * ratio) - int((progress.steps - steps) * ratio))
            if settings.transport == "arm":
                self._spare_updates += settings.spare_updates

    def _finish(self, episode: Episode) -> None:
        progress = self.progress
        statistics = self.learner.agent.statistics()
        self._check_finite(np.array(list(statistics.values())), *self.learner.tensors().values())
        transitions, total = episode.transitions(), episode.total_reward
        self.learner.store(transitions, pool_members(transitions, self._knowledge, total > progress.mean_return))
        self.learner.demonstrate(transitions, episode.steered)
        progress.episodes += 1
        progress.mean_return += (total - progress.mean_return) / min(progress.episodes, 100)
        share = episode.first_actor_wins / len(transitions)
        row = statistics | {"return": total, "actor1_share": share, "actor2_share": 1 - share}
        progress.reports_success |= any(outcome.success is not None for outcome in episode.outcomes)
        success = {"success": float(bool(episode.outcomes[-1].success))} if progress.reports_success else {}
        self._mark_boundary(row | success)

    def _check_finite(self, *values: Array | torch.Tensor) -> None:
        # A sum is NaN or infinite if any term is, and costs less than testing each.
        if not all(np.isfinite(float(value.sum())) for value in values):
            raise Temd3Error(
                f"training diverged by step {self.progress.steps}: a loss, weight or action is not finite. The best "
                "policy and the last good checkpoint are kept. Check the task's rewards, or lower the learning rates"
            )

    def _evaluate_if_due(self) -> None:
        """One at a time. The run's files end as they would if the learner had waited for each."""
        settings, progress = self._settings, self.progress
        due = progress.steps // settings.eval_every > progress.evaluated_at // settings.eval_every
        last = progress.steps >= settings.steps
        if self._evaluation is not None and (due or last or self._selection.is_worth_waiting_for(self._evaluation)):
            self._take_verdict(self._evaluation)
            if self._solved:
                return
        if due or (last and (progress.evaluated_at < progress.steps or not self._folder.policy_file.exists())):
            start = time.monotonic()
            if self._selection.uses_workers:
                self.save()
            progress.evaluated_at = progress.steps
            self._monitor.phase = Phase.EVALUATING
            evaluation = self._selection.evaluate(progress)
            progress.evaluation_seconds += time.monotonic() - start
            if self._selection.uses_workers and not last:
                self._evaluation = evaluation
            else:
                self._take_verdict(evaluation)

    def _take_verdict(self, evaluation: Evaluation) -> None:
        start, then = time.monotonic(), evaluation.progress
        self._monitor.phase = Phase.EVALUATING
        measures = self._selection.wait_for(evaluation.measures)
        self.progress.evaluation_seconds += time.monotonic() - start
        row = {"steps": then.steps, "seconds": then.seconds, **measures}
        self._metrics.write(row)
        self._monitor.measured(row)
        if evaluation.later_rows and self._selection.solved(then):  # the run ended there, so the rest is dropped
            then.seconds, then.evaluation_seconds = self.progress.seconds, self.progress.evaluation_seconds
            then.metrics_bytes = self._metrics.size
            self.progress = then
            self._checkpoint.amend(then)
            return
        for later in evaluation.later_rows:
            self._metrics.write(later)
        evaluation.add_to(self.progress)
        self._evaluation = None
        self._mark_boundary()

    def _mark_boundary(self, measures: Row | None = None) -> None:
        """Log the episode that has just ended, and remember the state that a resumed run would start from."""
        progress = self.progress
        progress.seconds = time.monotonic() - self._started
        row = {"steps": progress.steps, "seconds": progress.seconds, **(measures or {})}
        if self._evaluation is not None:
            self._evaluation.later_rows.append(row)
        else:
            try:
                if measures:
                    self._metrics.write(row)
            finally:  # replay already holds the episode, so the snapshot must too
                progress.metrics_bytes = self._metrics.size
                self._snapshot = Snapshot.take(self.learner, progress)
        self._monitor.measured(row)
        if time.monotonic() - self._saved >= self._settings.checkpoint_seconds:
            self.save()

    def _keep_pace(self) -> None:
        period, monitor = self._knowledge.task.period, self._monitor
        while monitor.real_time_factor and time.monotonic() < self._acted + period / monitor.real_time_factor:
            time.sleep(0.001)
            self._attend()

    def _attend(self) -> None:
        monitor = self._monitor
        monitor.step_count = self.progress.steps
        monitor.poll()
        while monitor.paused and not monitor.stop_requested:
            time.sleep(0.01)
            monitor.poll()
        if monitor.stop_requested:
            raise _StopRequestedError
