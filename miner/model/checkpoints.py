"""Checkpoints as safetensors files: named groups of tensors, and JSON notes. Nothing is pickled.

The network's weights that training has not touched are in one file beside them all, and the note `frozen` names them.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from miner.model.architecture import Architecture
from miner.model.network import Embedder, restored_network
from miner.outputs import replacing
from miner.runs.run import FROZEN_WEIGHTS, Run, RunError
from miner.runs.status import read_status

Tensors = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Checkpoint:
    groups: Mapping[str, Tensors]
    notes: Mapping[str, Any]

    @classmethod
    def read(cls, file: Path) -> Checkpoint:
        groups: defaultdict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        try:
            with safe_open(file, "pt") as stored:
                for key in stored.keys():  # noqa: SIM118 (not a dict)
                    group, _, name = key.partition("/")
                    groups[group][name] = stored.get_tensor(key).clone()  # lets go of the mapped file
                notes = json.loads(stored.metadata()["notes"])
        except (OSError, SafetensorError) as error:
            raise RunError(f"The checkpoint {file} is missing or damaged ({error}).") from error
        if frozen := notes.get("frozen"):
            if not (beside := file.with_name(FROZEN_WEIGHTS)).exists():
                raise RunError(
                    f"{beside} is missing. It holds the pretrained weights that this run's checkpoints share, "
                    "so copy it from the original run."
                )
            shared = cls.read(beside).groups["network"]
            groups["network"] |= {name: shared[name] for name in frozen}
        return cls(groups, notes)

    def frozen_part(self) -> Checkpoint:
        return Checkpoint({"network": {name: self.groups["network"][name] for name in self.notes["frozen"]}}, {})

    def to_bytes(self) -> bytes:
        tensors = {f"{group}/{name}": each for group, members in self.groups.items() for name, each in members.items()}
        for name in self.notes.get("frozen", ()):
            del tensors[f"network/{name}"]
        return save(storable(tensors), {"notes": json.dumps(self.notes)})

    def write(self, file: Path) -> None:
        with replacing(file) as draft:
            draft.write_bytes(self.to_bytes())

    def network(self) -> Embedder:
        return restored_network(Architecture.from_notes(self.notes["architecture"]), self.groups["network"])

    def on_cpu(self) -> Checkpoint:
        """A copy that later steps cannot change, to write in the background or to send to another process."""
        groups = {
            group: {name: _cpu_copy(tensor) for name, tensor in members.items()}
            for group, members in self.groups.items()
        }
        return Checkpoint(groups, self.notes)


def storable(tensors: Tensors) -> dict[str, torch.Tensor]:
    """As safetensors takes them: contiguous, on the CPU, and with no memory shared, as tied weights' is."""
    stored, seen = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        memory = tensor.untyped_storage().data_ptr()
        stored[name] = tensor.clone() if memory in seen else tensor
        seen.add(memory)
    return stored


def _cpu_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)


def chosen_epoch(run: Run) -> tuple[int, str]:
    """The best checkpoint's epoch, or the last's where there is no validation, and words that say which."""
    status = read_status(run)
    epoch, which = (status.best_epoch, "best") if status.best_epoch else (status.epochs_done, "last")
    if not run.checkpoint_file(epoch).exists() and (status.own_loop or not epoch):
        cause = "it was recorded from your own loop" if status.own_loop else "its miner has not got that far"
        cause = "it is an audit of embeddings, and has no model" if status.audit else cause
        raise RunError(f"{run.folder} has no checkpoint: {cause}.")
    return epoch, f"{which} (epoch {epoch})"


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return {f"{index}.{name}": tensor for index, tensors in state.items() for name, tensor in tensors.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    state: defaultdict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        # A fused optimiser reads its moments in the parameter's own memory layout.
        like = parameters[int(index)]
        state[int(index)][name] = tensor if name == "step" else torch.empty_like(like).copy_(tensor)
    optimiser.load_state_dict({"state": dict(state), "param_groups": optimiser.state_dict()["param_groups"]})
