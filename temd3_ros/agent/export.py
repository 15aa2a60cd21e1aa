"""A policy as one ONNX graph, traced from `Policy.forward`."""

import logging
import warnings

import torch
from torch import Tensor

from temd3_ros.agent.policy import Policy


class _TaskUnits(torch.nn.Module):
    """From the observation's parts to an action within the task's own bounds."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.centre, self.half_range = (
            torch.tensor(part, dtype=torch.float32) for part in policy.info.spaces.action_scale
        )

    def forward(self, parts: list[Tensor]) -> Tensor:
        return self.centre + self.half_range * self.policy(torch.cat(parts, dim=1))


def to_onnx(policy: Policy) -> bytes:
    """Inputs are named after the observation's keys, float32 of shape (batch, size); the output is `action`."""
    parts = policy.info.spaces.parts
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter's notes about its own internals
        program = torch.onnx.export(
            _TaskUnits(policy).eval(),
            ([torch.zeros(3, size) for size in parts.values()],),
            input_names=list(parts),
            output_names=["action"],
            dynamic_shapes=([{0: batch}] * len(parts),),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["task"] = policy.info.settings.task
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    return bytes(program.model_proto.SerializeToString())
