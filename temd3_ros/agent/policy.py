"""The acting policy: both actors, and the two critics that choose between them."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from temd3_ros.agent.encoder import Encoder
from temd3_ros.agent.inference import NumpyNetworks, propose_actions
from temd3_ros.agent.networks import Networks
from temd3_ros.agent.policy_file import KIND, PolicyInfo, TrainingRecord, read_policy_info, read_training_record
from temd3_ros.agent.rules import choose
from temd3_ros.agent.update import network_shapes
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.resources import find_model
from temd3_ros.core.spaces import Array
from temd3_ros.core.storage import check_arrays, read_arrays, write_arrays
from temd3_ros.tasks.fetch.object_frame import ObjectFrame
from temd3_ros.tasks.skills.catalogue import skill_of


class Decision(NamedTuple):
    """In the agent's own units, [-1, 1], with a row per state."""

    action: Array
    proposals: Array  # (actors, rows, action size)
    first_won: Array


class Policy(torch.nn.Module):
    """Acts in float32. One built by the learner shares its weights, and so stays up to date."""

    def __init__(self, info: PolicyInfo, encoder: Encoder, actors: Networks, critics: Networks) -> None:
        super().__init__()
        self.info = info
        self.record = TrainingRecord()
        self.encoder = encoder
        self.actors = actors
        self.critics = critics
        self._propose_actions = _build_proposer(actors, critics)

    @classmethod
    def load(cls, model: str | Path) -> "Policy":
        """Open a policy file, a run folder or a shipped name. No code in the file is run."""
        path = find_model(model)
        info = read_policy_info(path)
        policy = cls.blank(info)
        shapes = {name: tuple(tensor.shape) for name, tensor in policy.tensors().items()}
        arrays = read_arrays(path, KIND, max_bytes=4 * sum(map(math.prod, shapes.values())))
        check_arrays(path, arrays, shapes)
        policy.record = read_training_record(path)
        return policy.fill(arrays)

    @classmethod
    def blank(cls, info: PolicyInfo) -> "Policy":
        """On the processor, and of no use until it is filled."""
        settings, spaces = info.settings, info.spaces
        shapes = network_shapes(settings, info.input_size, spaces.action_size, critics=settings.actors)
        skill = None if info.skill is None else skill_of(info.skill)
        view = ObjectFrame(spaces, settings.frame_gain) if info.relative_frame else skill
        features = torch.empty(view.input_size if view else spaces.state_size, info.input_size)
        encoder = Encoder(features, info.fine_inputs, settings.normalise, view)
        return cls(info, encoder, *(shape.view(torch.empty(shape.size)) for shape in shapes))

    def fill(self, arrays: Mapping[str, Array]) -> "Policy":
        for name, tensor in self.tensors().items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        return self

    def frozen(self, steps: int) -> "Policy":
        """A copy on the processor, which further learning leaves alone."""
        policy = self.blank(self.info.model_copy(update={"steps": steps})).fill(self.arrays())
        policy.record = self.record
        return policy

    def save(self, path: str | Path) -> None:
        info = self.info.model_dump(mode="json")
        write_arrays(Path(path), KIND, self.arrays(), info, self.record.model_dump())

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.cpu().numpy() for name, tensor in self.tensors().items()}

    def tensors(self) -> dict[str, Tensor]:
        named = {"features": self.encoder.features, "mean": self.encoder.mean, "deviation": self.encoder.deviation}
        for role, networks in (("actors", self.actors), ("critics", self.critics)):
            for index, layer in enumerate(networks.layers):
                named |= {f"{role}.{index}.weight": layer.weight, f"{role}.{index}.bias": layer.bias}
        return named

    def forward(self, states: Tensor) -> Tensor:
        """The action that `decide` gives, computed in torch so that it can be exported."""
        return self.encoder.to_world(states, choose(self.actors, self.critics, self.encoder(states))[0])

    def decide(self, states: Array) -> Decision:
        """Act on flat states of shape (rows, state size)."""
        with np.errstate(all="ignore"):  # callers report non-finite actions
            states = states.astype(np.float32, order="C")
            proposals, first_won = self._propose_actions(self.encoder(states))
            proposals = self.encoder.to_world(states, proposals)
        return Decision(np.where(first_won, proposals[0], proposals[-1]), proposals, first_won[:, 0])

    def act(self, observation: Any) -> Array:
        """The task's own observation, or a batch of them, to its own action."""
        spaces = self.info.spaces
        states = spaces.flatten(observation)
        if not np.isfinite(states).all():
            raise Temd3Error("the observation holds NaN or infinity")
        action = spaces.to_task_action(self.decide(np.atleast_2d(states)).action).astype(np.float32)
        return action if states.ndim == 2 else action[0]


def _build_proposer(actors: Networks, critics: Networks) -> Callable[[Array], tuple[Array, Array]]:
    """Return `propose_actions` for these networks, or its equivalent on the GPU that holds their weights."""
    device = actors.layers[0].weight.device
    if device.type == "cpu":
        return partial(propose_actions, NumpyNetworks(actors), NumpyNetworks(critics))

    def propose_on_gpu(inputs: Array) -> tuple[Array, Array]:
        _, proposals, first_won = choose(actors, critics, torch.from_numpy(inputs).to(device))
        return proposals.cpu().numpy(), first_won.cpu().numpy()

    return propose_on_gpu
