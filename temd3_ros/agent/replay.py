"""A ring of whole episodes, sampled a block at a time."""

import numpy as np

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.spaces import Array, Spaces
from temd3_ros.core.transitions import Transitions

_MIN_PRIORITY = 1e-3
_IMPORTANCE_EXPONENT = 0.5


class Replay:
    """Transitions are numbered from the start of the run, and number n lies in row n % capacity.

    The oldest go first, so the later steps of a stored transition's episode are always there.
    """

    def __init__(self, capacity: int, spaces: Spaces, priority_exponent: float = 0.0) -> None:
        self.capacity = capacity
        self.total = 0
        self.width = Transitions.width(spaces.state_size, spaces.action_size)
        self._spaces = spaces
        self._exponent = priority_exponent
        try:
            # Memory is only taken as rows are written.
            self._table = np.empty((capacity, self.width), np.float32)
        except MemoryError:
            raise Temd3Error(f"replay_size={capacity} does not fit in memory; lower it") from None
        self._pool = np.empty(capacity, np.int64)  # a ring too, of the numbers in the second pool
        self._pool_start = self._pool_end = 0
        self._pooled = np.zeros(capacity, bool)
        self.priorities = np.zeros(capacity if priority_exponent else 0, np.float32)

    def __len__(self) -> int:
        return min(self.total, self.capacity)

    @property
    def oldest(self) -> int:
        return self.total - len(self)

    def add(self, table: Array, pooled: Array | bool) -> Array:
        """Append rows, and return the numbers of those that fit."""
        numbers = np.arange(self.total, self.total + len(table))[-self.capacity :]
        rows = numbers % self.capacity
        if self._exponent:
            self.priorities[rows] = self.priorities[: len(self)].max(initial=_MIN_PRIORITY)
        evicted = np.arange(self.oldest, min(self.total, self.total + len(table) - self.capacity))
        self._pool_start += int(self._pooled[evicted % self.capacity].sum())
        self._table[rows] = table[-self.capacity :]
        self._pooled[rows] = np.broadcast_to(pooled, len(table))[-self.capacity :]
        self.total += len(table)
        joining = numbers[self._pooled[rows]]
        self._pool[np.arange(self._pool_end, self._pool_end + len(joining)) % self.capacity] = joining
        self._pool_end += len(joining)
        return numbers

    def since(self, number: int) -> tuple[Array, Array]:
        """The rows from `number` on, as `add` takes them."""
        rows = np.arange(number, self.total) % self.capacity
        return self._table[rows], self._pooled[rows]

    def restore(self, first: int, table: Array, pooled: Array) -> None:
        """Put back the next saved stretch. The first may start late, if the ring has wrapped."""
        self.total = first
        self.add(table, pooled)

    def draw(self, count: int, pool_share: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Numbers of transitions, and their weights in the loss."""
        weights = np.ones(count, np.float32)
        if self._exponent:
            chances = self.priorities[: len(self)].astype(np.float64) ** self._exponent
            rows = rng.choice(len(self), count, p=chances / chances.sum())
            numbers = self.oldest + (rows - self.oldest) % self.capacity
            weights[:] = chances[rows] ** -_IMPORTANCE_EXPONENT
            weights /= weights.mean()
        else:
            numbers = rng.integers(self.oldest, self.total, count)
        if pool_share and self._pool_end > self._pool_start:
            pooled = np.flatnonzero(rng.random(count) < pool_share)
            numbers[pooled] = self._pool[rng.integers(self._pool_start, self._pool_end, len(pooled)) % self.capacity]
            weights[pooled] = 1
        return numbers, weights

    def reprioritise(self, numbers: Array, errors: Array) -> None:
        self.priorities[numbers % self.capacity] = errors + _MIN_PRIORITY

    def read(self, numbers: Array) -> Transitions:
        return Transitions(self._table.take(numbers % self.capacity, axis=0), self._spaces.state_size)

    def future_states(self, numbers: Array, rng: np.random.Generator) -> Array:
        """For each transition, the state after it or after a later step of its episode."""
        stored = Transitions(self._table, self._spaces.state_size)
        ahead = rng.integers(stored.steps_left[numbers % self.capacity].astype(np.int64) + 1)
        return stored.states[(numbers + ahead) % self.capacity, 1]
