"""The acting networks' forward pass in NumPy, on the calling thread alone.

torch splits even a one-row product across its thread pool, and then waits for threads that a busy machine has not
scheduled. NumPy's `@` does the same for a matrix of many rows. The tests compare this with `rules.choose`.
"""

import numpy as np

from temd3_ros.agent.networks import NORM_EPSILON, Networks
from temd3_ros.core.spaces import Array

# OpenBLAS threads a matrix-vector product from 460,800 weights, and never a float32 dot product, which is slower.
_MAX_MATVEC_WEIGHTS = 512 * 512


def apply_weights(inputs: Array, weights: Array) -> Array:
    """Map (..., rows, inputs) through weights (..., outputs, inputs) to (..., rows, outputs), one row at a time."""
    weights = weights[..., None, :, :]
    outputs: Array
    if weights.shape[-2] * weights.shape[-1] <= _MAX_MATVEC_WEIGHTS:
        outputs = (weights @ inputs[..., None])[..., 0]
    else:
        outputs = np.vecdot(weights, inputs[..., None, :])
    return outputs


class NumpyNetworks:
    """`Networks` of float32 CPU tensors, as arrays on the same memory, so that in-place weight updates apply."""

    def __init__(self, networks: Networks) -> None:
        self._layers = [(weight.numpy(), bias.numpy()) for weight, bias in networks.layers]
        self._layer_norm = networks.layer_norm

    def __call__(self, values: Array) -> Array:
        """Map (rows, inputs) or (members, rows, inputs) to (members, rows, outputs)."""
        *hidden_layers, (output_weight, output_bias) = self._layers
        for weight, bias in hidden_layers:
            values = apply_weights(values, weight)
            values += bias
            if self._layer_norm:
                values -= values.mean(-1, keepdims=True)
                values /= np.sqrt(np.vecdot(values, values)[..., None] / values.shape[-1] + NORM_EPSILON)
            np.maximum(values, 0, out=values)
        outputs: Array = apply_weights(values, output_weight) + output_bias
        return outputs


def propose_actions(actors: NumpyNetworks, critics: NumpyNetworks, inputs: Array) -> tuple[Array, Array]:
    """Equation 8. Return the proposals, (actors, rows, action size), and whether the first actor won, (rows, 1)."""
    proposals = np.tanh(actors(inputs))
    if len(proposals) == 1:
        return proposals, np.ones((len(inputs), 1), bool)
    values = critics(np.concatenate([np.array([inputs, inputs]), proposals], axis=2))
    return proposals, values[0] >= values[1]
