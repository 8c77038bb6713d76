"""Muon for the weights that are learned from nothing, and AdamW for the rest."""

from collections.abc import Iterable

import torch
from torch import nn

from miner.model.capabilities import capabilities

# Muon's rate is in units of an orthogonal matrix. AdamW, which then has only scales and biases, gets this share of it.
ADAMW_SHARE = 0.075
WEIGHT_DECAY = 0.05
_MOMENTUM = 0.9
# Jordan et al., 2024: each step of this odd polynomial moves every singular value towards 1.
_POLYNOMIAL, _STEPS = (3.4445, -4.775, 2.0315), 3


class Muon(torch.optim.Optimizer):
    """Momentum, with each step made orthogonal.

    torch's own takes no convolutions and computes in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                state = self.state[weights]
                if not state:
                    state["momentum"] = torch.zeros_like(weights)
                ahead = weights.grad.add(state["momentum"].mul_(_MOMENTUM).add_(weights.grad), alpha=_MOMENTUM)
                direction = orthogonalised(ahead.flatten(1)).view(weights.shape)
                weights.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_STEPS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def make_optimisers(
    network: nn.Module, loss: nn.Module, lr: float, *, from_scratch: bool
) -> dict[str, torch.optim.Optimizer]:
    """Each parameter group holds its `peak` rate."""
    by_muon = [weights for weights in network.parameters() if from_scratch and weights.ndim > 1]
    rest = [each for each in (*network.parameters(), *loss.parameters()) if each.requires_grad]
    rest = [each for each in rest if not any(each is weights for weights in by_muon)]
    groups = [
        {"params": [weights for weights in rest if weights.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [scales for scales in rest if scales.ndim <= 1], "weight_decay": 0.0},
    ]
    fused = capabilities(rest[0].device).fused_optimiser
    optimisers: dict[str, torch.optim.Optimizer] = {
        "adamw": torch.optim.AdamW(groups, lr=lr * ADAMW_SHARE if from_scratch else lr, fused=fused)
    }
    if by_muon:
        optimisers["muon"] = Muon(by_muon, lr, WEIGHT_DECAY)
    for optimiser in optimisers.values():
        for group in optimiser.param_groups:
            group["peak"] = group["lr"]
    return optimisers
