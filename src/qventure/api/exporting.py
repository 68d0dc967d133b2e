"""Writes an agent's policy as ONNX."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from qventure.api.agent import Agent, AnyPath, as_agent
from qventure.errors import QventureError
from qventure.learn.networks import QNetwork
from qventure.runs.atomic import replacing


def export(agent: Agent | AnyPath, out: AnyPath | None = None) -> Path:
    """Write a model from batches of raw observations to actions, and return its path.

    `out` ends in .onnx, and defaults to policy.onnx in the run folder.
    """
    if not find_spec("onnxscript"):
        raise QventureError('Export needs the onnx extra. In the checkout: pip install ".[onnx]"')
    agent = as_agent(agent)
    agent.refuse_backgammon()
    path = Path(out).expanduser() if out else agent.run / "policy.onnx"
    if path.suffix.lower() != ".onnx":
        raise QventureError(f"Cannot write {path}: a model's name ends in .onnx.")
    spaces = agent.spaces
    # With one row, the exporter would fix the batch size.
    examples = {
        part.name: torch.zeros(2, *part.shape, dtype=getattr(torch, part.dtype))
        for part in spaces.parts
    }
    if spaces.masked:
        examples["action_mask"] = torch.ones(2, spaces.actions, dtype=torch.bool)

    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is absent
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Policy(agent.network).eval(),
            (list(examples.values()),),
            input_names=list(examples),
            output_names=["action", "q_values"],
            dynamic_shapes=([{0: batch} for _ in examples],),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
    return path


class _Policy(nn.Module):
    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        spaces = self.network.architecture.spaces
        masks = inputs[-1] if spaces.masked else torch.ones(spaces.actions, dtype=torch.bool)
        q_values = self.network.returns(inputs[: len(spaces.parts)], masks)
        return q_values.argmax(1) + spaces.first_action, q_values
