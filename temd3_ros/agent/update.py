"""The one update rule, of which every preset is a setting."""

from typing import NamedTuple

import torch
from torch import Tensor

from temd3_ros.agent.adam import Adam
from temd3_ros.agent.networks import Ensemble, Record, Shape
from temd3_ros.agent.policy_file import ActingSettings
from temd3_ros.agent.rules import TARGET_RULES, choose, value_of
from temd3_ros.core.settings import Settings


class Batch(NamedTuple):
    """Encoded transitions; every field has shape (rows, columns)."""

    inputs: Tensor
    action: Tensor
    reward: Tensor
    terminated: Tensor
    next_inputs: Tensor
    weight: Tensor  # of each row in the critics' loss: 1 unless replay is prioritised


def network_shapes(
    settings: Settings | ActingSettings, input_size: int, action_size: int, critics: int
) -> tuple[Shape, Shape]:
    return (
        Shape(settings.actors, (input_size, *settings.hidden, action_size), settings.layer_norm),
        Shape(critics, (input_size + action_size, *settings.hidden, 1), settings.layer_norm),
    )


class Temd3:
    def __init__(
        self, settings: Settings, input_size: int, action_size: int, device: torch.device, precision: torch.dtype
    ) -> None:
        self._settings = settings
        generator = torch.Generator().manual_seed(settings.seed)
        self.actors, self.critics = (
            Ensemble(shape, shape.initial_values(generator).to(device), precision)
            for shape in network_shapes(settings, input_size, action_size, settings.critics)
        )
        self.target_actors, self.target_critics = (
            Ensemble(online.shape, online.values.clone(), precision) for online in (self.actors, self.critics)
        )
        self._choosers = self.critics.fast.first(settings.actors)
        self._target_choosers = self.target_critics.fast.first(settings.actors)
        self.actor_adam = Adam(self.actors, settings.actor_rate, settings.rate_halving / settings.delay)
        self.critic_adam = Adam(self.critics, settings.critic_rate, settings.rate_halving)
        self.generator = torch.Generator(device)
        self.updates = 0
        self.reward_range = (0.0, 0.0)
        # The latest update's tensors. They become numbers only when someone asks.
        self.values: Tensor | None = None
        self.errors: Tensor | None = None
        self.actor_values: Tensor | None = None

    def update(self, batch: Batch) -> Tensor:
        """Learn from one batch, and return the critics' errors, (critics, rows, 1)."""
        errors = self._update_critics(batch, self.target(batch))
        self.updates += 1
        if self.updates % self._settings.delay == 0:
            self._update_actors(batch.inputs)
            # Equations 14 and 15.
            self.target_actors.follow(self.actors, self._settings.tau)
            self.target_critics.follow(self.critics, self._settings.tau)
        return errors

    def next_action(self, next_inputs: Tensor) -> Tensor:
        """The target networks' choice, smoothed with noise drawn for each row and dimension."""
        settings = self._settings
        action = choose(self.target_actors.fast, self._target_choosers, next_inputs)[0]
        if settings.smoothing == 0:
            return action
        noise = torch.empty_like(action).normal_(0, settings.smoothing, generator=self.generator)
        return noise.clamp_(-settings.smoothing_clip, settings.smoothing_clip).add_(action).clamp_(-1, 1)

    def target(self, batch: Batch) -> Tensor:
        settings = self._settings
        values = self.target_critics.fast(torch.cat([batch.next_inputs, self.next_action(batch.next_inputs)], 1))
        future = TARGET_RULES[settings.target](values)
        target = torch.addcmul(batch.reward, 1 - batch.terminated, future, value=settings.gamma)
        if settings.bound_targets:
            low, high = self.reward_range
            target.clamp_(low / (1 - settings.gamma), high / (1 - settings.gamma))
        return target

    def observe_rewards(self, rewards: Tensor) -> None:
        """Widen the range that bounds the targets. It holds 0, the reward after a terminal state."""
        low, high = self.reward_range
        self.reward_range = (min(low, float(rewards.min())), max(high, float(rewards.max())))

    def _update_critics(self, batch: Batch, target: Tensor) -> Tensor:
        """Each critic descends its mean squared error to the target."""
        tape: list[Record] = []
        self.values = self.critics.fast(torch.cat([batch.inputs, batch.action], 1), tape)
        self.errors = self.values - target
        gradient = (self.errors * batch.weight).mul_(2 / len(target))
        self.critics.fast.backward(tape, gradient, self.critic_adam.gradients)
        self.critic_adam.step()
        return self.errors

    def _update_actors(self, inputs: Tensor) -> None:
        """Equation 9: actor k ascends Qk(s, πk(s)), less the action penalty."""
        actor_tape: list[Record] = []
        critic_tape: list[Record] = []
        actions = self.actors.fast(inputs, actor_tape).tanh_()
        _, rows, action_size = actions.shape
        self.actor_values = value_of(self._choosers, inputs, actions, critic_tape)

        gradient = self._choosers.backward(critic_tape, torch.full_like(self.actor_values, -1 / rows))
        action_weights = self._choosers.layers[0].weight[:, :, -action_size:]
        gradient = torch.bmm(gradient, action_weights.mT.contiguous().mT)  # the layout of a narrow layer
        gradient.add_(actions, alpha=2 * self._settings.action_penalty / (rows * action_size))
        gradient.mul_(1 - actions.square())  # through tanh
        self.actors.fast.backward(actor_tape, gradient, self.actor_adam.gradients)
        self.actor_adam.step()

    def statistics(self) -> dict[str, float]:
        """Losses and mean values on the latest batch; empty before the first updates."""
        if self.values is None or self.errors is None or self.actor_values is None:
            return {}
        values = {f"q{k}": value for k, value in enumerate(self.values.mean((1, 2)).tolist(), 1)}
        return values | {
            "critic_loss": float(self.errors.square().mean()),
            "actor_loss": -float(self.actor_values.mean()),
        }

    def tensors(self) -> dict[str, Tensor]:
        """Everything that learning changes, by name. Call `refresh` after writing to them."""
        return {
            "actors": self.actors.values,
            "critics": self.critics.values,
            "target_actors": self.target_actors.values,
            "target_critics": self.target_critics.values,
            "actor_moments": self.actor_adam.moments,
            "actor_steps": self.actor_adam.steps,
            "critic_moments": self.critic_adam.moments,
            "critic_steps": self.critic_adam.steps,
        }

    def refresh(self) -> None:
        for ensemble in (self.actors, self.critics, self.target_actors, self.target_critics):
            ensemble.refresh()
