"""The agent together with its replay: episodes go in, updates come out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from temd3_ros.agent.encoder import Encoder, Inputs
from temd3_ros.agent.hardware import choose_device, choose_precision
from temd3_ros.agent.networks import Ensemble
from temd3_ros.agent.policy import Policy
from temd3_ros.agent.policy_file import ActingSettings, PolicyInfo, TrainingRecord, library_versions
from temd3_ros.agent.replay import Replay
from temd3_ros.agent.update import Batch, Temd3
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array
from temd3_ros.core.transitions import Transitions
from temd3_ros.tasks.knowledge import Knowledge
from temd3_ros.training.inputs import choose_inputs, finds_offsets, found_features
from temd3_ros.training.sampler import Sampler
from temd3_ros.training.seeds import Use, generator

# Replay changes only between episodes, so many batches can share the cost of being prepared.
_BLOCK_ROWS = 3200
_FILES = ("arm", "init", "demos", "policy_params")


class Learner:
    def __init__(self, knowledge: Knowledge, inputs: Inputs | None = None) -> None:
        """`inputs` are those of the weights that it will take over, if any."""
        self.settings = settings = knowledge.settings
        spaces, skill = knowledge.task.spaces, knowledge.task.skill
        self.device = choose_device(settings)
        view = knowledge.frame() or skill
        features, fine = inputs or choose_inputs(knowledge)
        if len(features) != (view.input_size if view else spaces.state_size):
            raise Temd3Error(f"{settings.task} has states of {spaces.state_size} values, but had {len(features)}")
        self.encoder = Encoder(self.tensor(features), fine, settings.normalise, view)
        self._finds_offsets = finds_offsets(knowledge)
        input_size = self.encoder.features.shape[1]
        precision = choose_precision(settings, self.device)
        self.agent = Temd3(settings, input_size, spaces.action_size, self.device, precision)
        self.replay = Replay(settings.replay_size, spaces, settings.priority)
        self.sampler = Sampler(self.replay, knowledge)
        self.demonstrations = Replay(settings.replay_size, spaces)  # a person's steps, which the policy's never evict
        self._demonstrated = Sampler(self.demonstrations, knowledge)
        # A policy file is made to be passed on, so it names none of this machine's folders.
        local = {
            "task": skill.name if skill else settings.task,
            "out": None,
            "resume": False,
            **{key: Path(file).name for key in _FILES if (file := getattr(settings, key))},
        }
        info = PolicyInfo(
            settings=ActingSettings.model_validate(dict(settings) | local),
            spaces=spaces,
            input_size=input_size,
            fine_inputs=fine,
            relative_frame=view is not skill,
            skill=skill and skill.definition.portable(),
            versions=library_versions(),
        )
        self._online = (self.agent.actors, self.agent.critics)
        self._averages = [Ensemble(online.shape, online.values.clone(), torch.float32) for online in self._online]
        # `policy` explores; `averaged_policy` is steadier, and is the one to evaluate and save.
        self.policy, self.averaged_policy = (
            Policy(info, self.encoder, actors.exact, critics.exact.first(settings.actors))
            for actors, critics in (self._online, self._averages)
        )
        self.averaged_policy.record = TrainingRecord(settings=settings.model_dump(mode="json") | local)
        self._errors: list[tuple[Array, Tensor]] = []
        self.reseed()

    def start_from(self, trained: Policy) -> None:
        """Take a policy's weights and normaliser. A critic that it lacks starts as its first."""
        ours, theirs = self.policy.tensors(), trained.tensors()
        for name, tensor in ours.items():
            tensor.copy_(theirs[name])
        for layer in self.agent.critics.exact.layers:
            for tensor in layer:
                tensor[self.settings.actors :] = tensor[0]
        self.agent.target_actors.values.copy_(self.agent.actors.values)
        self.agent.target_critics.values.copy_(self.agent.critics.values)
        self.agent.refresh()
        self._average(1.0)

    def store(self, episode: Transitions, pooled: Array | bool) -> None:
        # Priorities wait for the episode's end, so that a checkpoint never holds half of one.
        for drawn, errors in self._errors:
            self.replay.reprioritise(drawn, errors.cpu().numpy())
        self._errors.clear()
        numbers = self.replay.add(episode.table, pooled)
        known = self.sampler.findings.contact
        self.sampler.study(episode)
        if self.settings.init is None:  # fine-tuning keeps the inputs and scale that the weights were learnt on
            if self._finds_offsets and known is None and (contact := self.sampler.findings.contact) is not None:
                found = self.tensor(found_features(contact, self.policy.info.spaces))
                self.encoder.features[:, -found.shape[1] :] = found
                self.encoder.sums.zero_()
                numbers = np.arange(self.replay.oldest, self.replay.total)
            self.encoder.observe(self.tensor(self.sampler.prepare(numbers, self._rng()).states[:, 0]))
        # A young run improves too fast for a long memory.
        memory = min(self.settings.average_steps, self.replay.total / 10)
        self._average(len(episode) / max(memory, len(episode)))
        self.reseed()

    def demonstrate(self, episode: Transitions, steered: Array) -> None:
        """Keep the steps of an episode that a person chose. Hindsight looks no further than their last in a row."""
        edges = np.flatnonzero(np.diff(steered, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2):
            stretch = Transitions(episode.table[start:end].copy(), episode.state_size)
            stretch.steps_left[:] = np.arange(end - start)[::-1]
            self.demonstrations.add(stretch.table, False)

    def reseed(self) -> None:
        """Restart sampling from what replay holds now; a resumed run then draws the same batches."""
        rng = self._rng()
        self.agent.generator.manual_seed(int(rng.integers(2**62)))
        self._batches = self._draw_batches(rng)

    def learn(self, updates: int) -> None:
        with torch.inference_mode():
            for _ in range(updates):
                numbers, batch = next(self._batches)
                errors = self.agent.update(batch)
                if self.settings.priority:
                    self._errors.append((numbers, errors[:, : len(numbers)].abs().mean((0, 2))))

    def tensors(self) -> dict[str, Tensor]:
        encoder = self.encoder
        inputs = {
            "features": encoder.features,
            "sums": encoder.sums,
            "mean": encoder.mean,
            "deviation": encoder.deviation,
        }
        averages = {"average_actors": self._averages[0].values, "average_critics": self._averages[1].values}
        return self.agent.tensors() | inputs | averages

    def _average(self, share: float) -> None:
        for average, online in zip(self._averages, self._online, strict=True):
            average.follow(online, share)

    def _rng(self) -> np.random.Generator:
        return generator(self.settings.seed, Use.SAMPLING, self.replay.total)

    def _draw_batches(self, rng: np.random.Generator) -> Iterator[tuple[Array, Batch]]:
        size = self.settings.batch_size
        count = max(1, _BLOCK_ROWS // size)
        pool_share = self.settings.moved_pool or self.settings.return_pool
        while True:
            # A person's steps are the last rows of each batch.
            shown = min(round(size * self.settings.demo_share), size - 1) if len(self.demonstrations) else 0
            numbers, weights = self.replay.draw(count * (size - shown), pool_share, rng)
            block = self.sampler.prepare(numbers, rng)
            if shown:
                theirs = self._demonstrated.prepare(self.demonstrations.draw(count * shown, 0, rng)[0], rng)
                table = np.hstack([rows.table.reshape(count, len(rows) // count, -1) for rows in (block, theirs)])
                block = Transitions(table.reshape(count * size, -1), block.state_size)
                weights = np.pad(weights.reshape(count, -1), ((0, 0), (0, shown)), constant_values=1)
            inputs, next_inputs = self.encoder(self.tensor(block.states.swapaxes(0, 1)))
            action, reward, terminated, weight = (
                self.tensor(column).view(len(block), -1)
                for column in (block.action, block.reward, block.terminated, weights)
            )
            self.agent.observe_rewards(reward)
            columns = (inputs, action, reward, terminated, next_inputs, weight)
            batches = map(Batch, *(column.to(self.device).split(size) for column in columns))
            yield from zip(numbers.reshape(count, -1), batches, strict=True)

    @staticmethod
    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32))
