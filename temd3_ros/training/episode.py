"""One training episode: how it explores, and what it has collected."""

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.noise import OUNoise
from temd3_ros.core.protocol import EASY_START
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Outcome, Transitions
from temd3_ros.tasks.knowledge import Knowledge
from temd3_ros.training.seeds import Use, episode_seeds, generator

_GUIDED_EPISODES = 600  # over these, the share of guided episodes falls to a quarter


class Episode:
    def __init__(self, index: int, knowledge: Knowledge) -> None:
        self._settings = settings = knowledge.settings
        self._task = knowledge.task
        self._foresee = knowledge.foresee
        self.seed = episode_seeds(settings.seed, Use.TRAINING, index, 1)[0]
        self._rng = generator(settings.seed, Use.EXPLORATION, index)
        decay = max((index + 1) ** -0.5, settings.noise_floor)  # equation 16
        deviation = np.full(self._task.spaces.action_size, settings.noise_std * decay)
        self._noise = OUNoise(deviation, settings.noise_time, self._rng)
        guided_share = settings.guided * max(1 - 0.75 * index / _GUIDED_EPISODES, 0.25)
        self._guide = knowledge.guide(self._rng) if self._rng.random() < guided_share else None
        if settings.easy_starts and self._task.skill is not None and self._rng.random() < settings.easy_starts:
            self.seed += EASY_START
        self.outcomes: list[Outcome] = []
        self.actions: list[Array] = []
        self.first_actor_wins = 0

    @property
    def awaits_action(self) -> bool:
        return len(self.outcomes) > len(self.actions)

    @property
    def steered(self) -> Array:
        """For each step, whether a person chose its action."""
        return np.array([outcome.steered for outcome in self.outcomes[1:]])

    @property
    def total_reward(self) -> float:
        return sum(outcome.reward for outcome in self.outcomes)

    def explore(self, action: Array, warming_up: bool) -> Array:
        """Turn the policy's action into the one to take, and remember it."""
        noise = self._noise.step(self._task.period)
        if self._settings.real_arm:
            pass  # only the policy node's noise, which is sized for the arm
        elif self._guide is not None and (guided := self._guide(self.outcomes[-1].state)) is not None:
            action = guided
        elif warming_up or self._rng.random() < self._settings.random_actions:
            action = self._rng.uniform(-1, 1, len(action))
        elif self._settings.transport != "arm":
            action = (action + noise).clip(-1, 1)
        self.actions.append(action)
        return action

    def record(self, outcome: Outcome) -> None:
        if not outcome.is_finite:
            raise Temd3Error(
                f"{self._task.name} gave NaN, infinity or a number too large for float32 at step {len(self.actions)} "
                f"of seed {self.seed}"
            )
        if outcome.action is not None and self.actions:
            self.actions[-1] = self._task.spaces.to_agent_action(outcome.action)
        self.outcomes.append(self._foresee(outcome) if self._settings.foresight and self.actions else outcome)

    def transitions(self) -> Transitions:
        states, rewards, terminated = zip(*((o.state, o.reward, o.terminated) for o in self.outcomes), strict=True)
        return Transitions.of(states, self.actions, rewards[1:], terminated[1:])
