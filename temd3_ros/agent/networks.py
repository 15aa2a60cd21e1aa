"""Ensembles of perceptrons whose members run as one batched product.

The backward pass is written out, because at these sizes autograd's bookkeeping costs as much
as the arithmetic. The tests hold it against autograd.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

NORM_EPSILON = 1e-5
_LARGE_PRODUCT = 4_000_000  # multiplications for one member, from which a call for each pays
_ONEDNN_IS_QUICKER = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_relu_backward = torch.ops.aten.threshold_backward.default
_norm_backward = torch.ops.aten.native_layer_norm_backward.default


class Layer(NamedTuple):
    weight: Tensor  # (members, outputs, inputs): this order keeps narrow layers on BLAS's fast path
    bias: Tensor  # (members, 1, outputs)


class Record(NamedTuple):
    """What one layer's forward pass leaves for its backward pass."""

    inputs: Tensor
    norm: tuple[Tensor, Tensor, Tensor] | None = None  # values before it, mean, 1 / deviation


@dataclass(frozen=True)
class Networks:
    """Linear, LayerNorm (without gain or bias) and ReLU for each hidden layer, then linear."""

    layers: Sequence[Layer]
    layer_norm: bool

    @property
    def members(self) -> int:
        return self.layers[0].weight.shape[0]

    def first(self, members: int) -> "Networks":
        """The leading members, on the same memory."""
        return Networks([Layer(w[:members], b[:members]) for w, b in self.layers], self.layer_norm)

    def __call__(self, inputs: Tensor, tape: list[Record] | None = None) -> Tensor:
        """(rows, inputs) for all, or (members, rows, inputs), to (members, rows, outputs)."""
        values = inputs.expand(self.members, -1, -1)
        for layer in self.layers:
            inputs = _cast(values, layer.weight)
            values = _product(inputs, layer.weight.mT, layer.bias)
            norm = None
            if layer is not self.layers[-1]:
                if self.layer_norm:
                    values, norm = _normalise(values)
                values = values.relu_()
            if tape is not None:
                tape.append(Record(inputs, norm))
        return values

    def backward(self, tape: list[Record], gradient: Tensor, into: Sequence[Layer] = ()) -> Tensor:
        """Carry the outputs' gradient back to the first layer's outputs, and return it there.

        The weights' gradients overwrite `into`, if it is given.
        """
        for index in reversed(range(len(self.layers))):
            weight, (inputs, norm) = self.layers[index].weight, tape[index]
            gradient = _cast(gradient, weight)
            if norm is not None:
                wanted = (True, False, False)
                gradient = _norm_backward(gradient, norm[0], gradient.shape[2:], *norm[1:], None, None, wanted)[0]
            if into:
                into[index].weight.copy_(_product(gradient.mT, inputs))
                into[index].bias.copy_(gradient.sum(1, keepdim=True))
            if index > 0:
                # With one output the product is an outer one, which broadcasting does faster.
                gradient = gradient * weight if weight.shape[1] == 1 else _product(gradient, weight)
                gradient = _relu_backward(gradient, inputs, 0)
        return gradient


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch gives float32 to MKL, which leaves AMD's AVX-512 unused and gives each thread whole members."""
    if (
        left.dtype is torch.float32
        and not torch.compiler.is_exporting()  # the test of size would fix the graph's batch
        and left.shape[1] * left.shape[2] * right.shape[2] >= _LARGE_PRODUCT
        and left.is_cpu
        and _ONEDNN_IS_QUICKER
    ):
        biases = [None] * len(left) if bias is None else bias[:, 0]
        linear = torch.ops.mkldnn._linear_pointwise
        products = [linear(*each, "none", [], "") for each in zip(left, right.mT, biases, strict=True)]
        return torch.stack(products) if len(products) > 1 else products[0][None]
    return torch.bmm(left, right) if bias is None else torch.baddbmm(bias, left, right)


def _cast(values: Tensor, like: Tensor) -> Tensor:
    return values if values.dtype is like.dtype else values.to(like.dtype)


def _normalise(values: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
    # Group norm with one group per row is layer norm, and its CPU kernel takes half the time.
    rows = values.flatten(0, 1)
    normalised, mean, scale = torch.native_group_norm(
        rows, None, None, rows.shape[0], rows.shape[1], 1, 1, NORM_EPSILON
    )
    return normalised.view_as(values), (values, mean, scale)


@dataclass(frozen=True)
class Shape:
    members: int
    widths: tuple[int, ...]  # inputs, hidden layers, outputs
    layer_norm: bool

    @property
    def size(self) -> int:
        return self.members * sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    def view(self, values: Tensor) -> Networks:
        """Lay the networks over one flat vector, so that one operation can move all weights."""
        layers = []
        for inputs, outputs in pairwise(self.widths):
            weights, biases = self.members * outputs * inputs, self.members * outputs
            weight, bias, values = values.tensor_split([weights, weights + biases])
            layers.append(Layer(weight.view(-1, outputs, inputs), bias.view(-1, 1, outputs)))
        return Networks(layers, self.layer_norm)

    def initial_values(self, generator: torch.Generator) -> Tensor:
        """Independent members, drawn as torch draws a linear layer, with outputs near zero."""
        values = torch.empty(self.size).uniform_(-1, 1, generator=generator)
        layers = self.view(values).layers
        for layer in layers:
            bound = 3e-3 if layer is layers[-1] else layer.weight.shape[2] ** -0.5
            layer.weight.mul_(bound)
            layer.bias.mul_(bound)
        return values


class Ensemble:
    """Float32 weights, and the networks that the update computes with."""

    def __init__(self, shape: Shape, values: Tensor, precision: torch.dtype) -> None:
        self.shape = shape
        self.values = values
        self.exact = shape.view(values)
        self._rounded = values.to(precision)
        # The first and last layers are small and carry the inputs' and values' fine detail.
        first, *_, last = self.exact.layers
        self.fast = Networks([first, *shape.view(self._rounded).layers[1:-1], last], shape.layer_norm)

    def refresh(self) -> None:
        """Call after `values` change."""
        if self._rounded is not self.values:
            self._rounded.copy_(self.values)

    def follow(self, leader: "Ensemble", tau: float) -> None:
        self.values.lerp_(leader.values, tau)
        self.refresh()
