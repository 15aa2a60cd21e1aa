"""The paper's claims, each as a comparison between two variants of a study, and the rule that judges them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from temd3_ros.report.statistics import bootstrap, interval


def steps(run):
    """To 95% success. A run that never got there counts its whole length."""
    every = run.settings.eval_every  # an evaluation waits for the episode's end, which must not break a tie
    return min(run.steps_to(0.95), run.summary["steps"]) // every * every


def mean_return(run):
    return run.series["eval_return"][:, 2].mean()


def return_jitter(run):
    """The mean change from one evaluation to the next, in the last half of the run."""
    return _jitter(run, "eval_return")


def loss_jitter(run):
    """The same for the actor loss, from one episode to the next."""
    return _jitter(run, "actor_loss")


def bias(run):
    """Estimate minus real return, over the evaluations after the warm-up."""
    rows = run.series["value_bias"]
    return rows[rows[:, 0] > run.settings.warmup_steps, 2].mean()


def late_bias(run):
    """The same over the last third of them, when the policy has converged."""
    return _late_biases(run).mean()


def late_error(run):
    """Its size there, whatever its sign."""
    return np.abs(_late_biases(run)).mean()


def _late_biases(run):
    values = run.series["value_bias"][:, 2]
    return values[-len(values) // 3 :]


def _jitter(run, measure):
    values = run.series[measure][:, 2]
    return np.abs(np.diff(values[len(values) // 2 :])).mean()


@dataclass(frozen=True)
class Claim:
    text: str
    measure: Callable
    subject: str
    rival: str
    ratio_below: float | None = 1.0  # None claims a higher value instead

    def compare(self, groups):
        """The two means, and their ratio or difference with its 95% interval. Seeds are resampled in pairs."""
        subject, rival = ({run.settings.seed: run for run in groups[name]} for name in (self.subject, self.rival))
        seeds = sorted(subject.keys() & rival.keys())
        pairs = np.array([[self.measure(subject[seed]), self.measure(rival[seed])] for seed in seeds])
        contrast = np.subtract if self.ratio_below is None else np.divide
        means = pairs.mean(axis=0)
        return means, contrast(*means), interval(contrast(*bootstrap(pairs, np.mean).T))

    def verdict(self, low, high):
        holds, fails = (
            (low > 0, high <= 0) if self.ratio_below is None else (high < self.ratio_below, low >= self.ratio_below)
        )
        return "confirmed" if holds else "not confirmed" if fails else "undecided"


# The weaker reading of "nearly 50% faster": 1.43 times the speed, not half the steps.
NEARLY_HALF_AGAIN = 0.7
CLAIMS = {
    "paper": [
        Claim("TEMD3 converges nearly 50% faster than TD3", steps, "TEMD3", "TD3", NEARLY_HALF_AGAIN),
        Claim("TEMD3 converges faster than TD3 at all", steps, "TEMD3", "TD3"),
        Claim("TEMD3's estimates lie higher than TD3's", bias, "TEMD3", "TD3", None),
        Claim("The same, once converged", late_bias, "TEMD3", "TD3", None),
        Claim("They are then nearer the truth", late_error, "TEMD3", "TD3"),
        Claim("OU noise converges sooner than Gaussian", steps, "TEMD3", "TEMD3, Gaussian noise"),
        Claim("OU noise converges more steadily", return_jitter, "TEMD3", "TEMD3, Gaussian noise"),
        Claim("TEMD2 converges before DDPG", steps, "TEMD2", "DDPG"),
        Claim("TEMD2 converges before MD2", steps, "TEMD2", "MD2"),
        Claim("Two actors converge sooner than one", steps, "TEMD3", "TEMD3, one actor"),
        Claim("Two actors have a smoother loss", loss_jitter, "TEMD3", "TEMD3, one actor"),
        Claim("Delay 2 converges sooner than delay 1", steps, "TEMD3", "TEMD3, delay 1"),
        Claim("Delay 2 gets more reward", mean_return, "TEMD3", "TEMD3, delay 1", None),
        Claim("Our control: three values beat a plain mean", steps, "TEMD3", "TEMD3, plain mean"),
    ],
    "push": [
        Claim("TEMD3 converges nearly 50% faster than TD3", steps, "TEMD3", "TD3", NEARLY_HALF_AGAIN),
        Claim("TEMD3 converges faster than TD3 at all", steps, "TEMD3", "TD3"),
    ],
    "replay": [
        Claim("Prioritised replay beats uniform", steps, "prioritised", "uniform"),
        Claim("A pool of high returns beats uniform", steps, "pool of high returns", "uniform"),
        Claim("A pool of moved episodes beats uniform", steps, "pool of moved episodes", "uniform"),
        Claim("Prioritised replay beats that pool", steps, "prioritised", "pool of moved episodes"),
    ],
}
