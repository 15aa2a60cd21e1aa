"""The paper's equations, transcribed plainly: separate networks, autograd, one sample at a time."""

import copy
import statistics

import torch
from torch import nn


def separate(networks):
    """One ordinary torch module for each member of an ensemble."""
    modules = []
    for member in range(networks.members):
        parts = []
        for weight, bias in networks.layers:
            linear = nn.Linear(weight.shape[2], weight.shape[1])
            linear.load_state_dict({"weight": weight[member], "bias": bias[member, 0]})
            norm = nn.LayerNorm(weight.shape[1], elementwise_affine=False) if networks.layer_norm else nn.Identity()
            parts += [linear, norm, nn.ReLU()]
        modules.append(nn.Sequential(*parts[:-2]))
    return modules


def q(critic, state, action):
    return critic(torch.cat([state, action], dim=-1))


def act(actors, critics, state):
    """Equation 8."""
    first = actors[0](state).tanh()
    if len(actors) == 1:
        return first
    second = actors[1](state).tanh()
    return first if q(critics[0], state, first) >= q(critics[1], state, second) else second


class Reference:
    def __init__(self, agent, settings):
        self.settings = settings
        self.actors, self.critics = separate(agent.actors.exact), separate(agent.critics.exact)
        self.target_actors, self.target_critics = copy.deepcopy((self.actors, self.critics))
        self.actor_optimisers = [torch.optim.Adam(net.parameters(), settings.actor_rate) for net in self.actors]
        self.critic_optimisers = [torch.optim.Adam(net.parameters(), settings.critic_rate) for net in self.critics]
        self.updates = 0

    @torch.no_grad()
    def target(self, reward, terminated, next_state, noise):
        """Lines 14 to 17, and equations 11 and 12."""
        s = self.settings
        action = act(self.target_actors, self.target_critics, next_state)
        action = (action + (s.smoothing * noise).clamp(-s.smoothing_clip, s.smoothing_clip)).clamp(-1, 1)
        values = [q(critic, next_state, action).item() for critic in self.target_critics]
        future = {
            "three_value": (min(values) + 4 * statistics.median(values) + max(values)) / 6,
            "minimum": min(values),
            "mean": statistics.mean(values),
        }[s.target]
        return reward.item() + (0 if terminated else s.gamma * future)

    def update(self, batch, noise):
        rows = zip(batch.reward, batch.terminated, batch.next_inputs, noise, strict=True)
        self.targets = torch.tensor([[self.target(*row)] for row in rows])
        self.critic_losses, self.critic_gradients = [], []
        for critic, optimiser in zip(self.critics, self.critic_optimisers, strict=True):  # line 18
            loss = (batch.weight * (q(critic, batch.inputs, batch.action) - self.targets) ** 2).mean()
            self.critic_gradients.append(descend(critic, optimiser, loss))
            self.critic_losses.append(loss.item())
        self.updates += 1
        if self.updates % self.settings.delay:
            return
        self.actor_losses, self.actor_gradients = [], []
        for actor, critic, optimiser in zip(self.actors, self.critics, self.actor_optimisers, strict=False):  # eq. 9
            action = actor(batch.inputs).tanh()
            loss = -q(critic, batch.inputs, action).mean()
            self.actor_gradients.append(
                descend(actor, optimiser, loss + self.settings.action_penalty * action.square().mean())
            )
            self.actor_losses.append(loss.item())
        tau = self.settings.tau
        for net, target in zip(self.actors + self.critics, self.target_actors + self.target_critics, strict=True):
            for ours, theirs in zip(net.parameters(), target.parameters(), strict=True):  # equations 14 and 15
                theirs.data = tau * ours.data + (1 - tau) * theirs.data


def descend(network, optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    gradients = [parameter.grad.clone() for parameter in network.parameters()]
    optimiser.step()
    return gradients
