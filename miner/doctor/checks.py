"""Training's own code on a device, on made-up images, against plain float64 arithmetic on the CPU.

Each check returns what it measured, or raises `CheckFailed`.
"""

import copy
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from scipy.optimize import linear_sum_assignment
from torch.nn import functional

from miner.loops.sampler import PairSampler
from miner.mining.costs import block_costs
from miner.mining.pair_miner import PairMiner
from miner.model.capabilities import capabilities
from miner.model.embedding import embed
from miner.model.network import Embedder, new_network
from miner.runs.settings import BUILTIN_BACKBONE, Settings
from miner.training.learner import Learner

_SIDE = 16
_LABELS = np.arange(32) // 4
_EPOCHS = 6
_LOSS_SCALE = 256  # keeps float16 gradients from underflowing
# The distance from the reference that is allowed, as a share of its length. With half precision, other cells win
# some of the poolings, which changes gradients far more than it changes embeddings.
_EMBEDDING_ERROR, _HALF_EMBEDDING_ERROR = 0.01, 0.05
_GRADIENT_ERROR, _HALF_GRADIENT_ERROR = 0.1, 0.5


class CheckFailed(Exception):
    """The device ran, but gave a wrong result."""


def check_embeddings(device: torch.device) -> str:
    pixels, network = _pixels(), _network().eval()
    expected = _in_float64(copy.deepcopy(network), pixels).detach()
    found = torch.from_numpy(embed(network.on(device), pixels.__getitem__, np.arange(len(pixels))))
    limit = _HALF_EMBEDDING_ERROR if capabilities(device).half_precision else _EMBEDDING_ERROR
    return _within(limit, _relative_error(found, expected), "from the CPU's")


def check_gradients(device: torch.device) -> str:
    pixels, network = _pixels(), _network().train()
    reference = copy.deepcopy(network)
    _backward(_in_float64(reference, pixels))
    _backward(network.on(device)(_as_images(pixels).to(device)))
    errors = {}
    for (name, found), expected in zip(network.named_parameters(), reference.parameters(), strict=True):
        assert found.grad is not None and expected.grad is not None
        errors[name] = _relative_error(found.grad.cpu(), expected.grad)
    worst = max(errors, key=errors.__getitem__)
    limit = _HALF_GRADIENT_ERROR if capabilities(device).half_precision else _GRADIENT_ERROR
    return _within(limit, errors[worst], f"from the CPU's at most, in {worst}")


def check_training(device: torch.device) -> str:
    """Whole steps, with augmentation, the optimisers and the scaler."""
    images = pd.DataFrame({"identity": _LABELS.astype(str), "view": ""})
    settings = Settings(epochs=_EPOCHS, lr=0.02, colour=0.25, orientations=1)
    learner = Learner(_network(), _pixels().__getitem__, settings, device, identities=images["identity"])
    sampler = PairSampler(PairMiner(_LABELS, mode="random"), batch_size=24)
    first, *_, last = (
        torch.stack([step.loss.detach() for step in learner.train(epoch, sampler.next_epoch(), images)]).mean().item()
        for epoch in range(_EPOCHS)
    )
    result = f"the loss went from {first:.3f} to {last:.3f} in {_EPOCHS} epochs"
    if not last < first / 2:
        raise CheckFailed(result)
    return result


def check_solve(device: torch.device) -> str:
    labels, embeddings = np.arange(600) // 4, np.random.default_rng(0).normal(size=(600, 32))
    pair_miner = PairMiner(labels, hardness=1, solver="auction", device=device)
    pair_miner.refresh(embeddings)
    costs = np.where(labels[:, None] == labels, np.inf, block_costs(embeddings, embeddings).astype(np.float64))
    found, best = costs[tuple(pair_miner.next_epoch().different.T)].sum(), costs[linear_sum_assignment(costs)].sum()
    return _within(1e-5, abs(found - best) / best, "from SciPy's least total")


CHECKS: dict[str, Callable[[torch.device], str]] = {
    "embeddings": check_embeddings,
    "gradients": check_gradients,
    "training": check_training,
    "solve": check_solve,
}


def _pixels() -> np.ndarray:
    """A coarse pattern for each identity, under noise."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(128, size=(_LABELS.max() + 1, 4, 4, 3)).repeat(_SIDE // 4, 1).repeat(_SIDE // 4, 2)
    return (patterns[_LABELS] + rng.integers(128, size=(len(_LABELS), _SIDE, _SIDE, 3))).astype(np.uint8)


def _as_images(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255


def _network() -> Embedder:
    torch.manual_seed(0)
    return new_network(BUILTIN_BACKBONE, (_SIDE, _SIDE), 3, filters=16)


def _in_float64(network: Embedder, pixels: np.ndarray) -> torch.Tensor:
    """Leaves out `Embedder.forward`, whose choice of layout and precision is under test."""
    network.double()
    return functional.normalize(network.neck(network.backbone((_as_images(pixels) - network.mean) / network.std)))


def _backward(embeddings: torch.Tensor) -> None:
    targets = np.random.default_rng(0).normal(size=embeddings.shape)
    (_LOSS_SCALE * embeddings * torch.tensor(targets, dtype=embeddings.dtype).to(embeddings.device)).mean().backward()


def _relative_error(found: torch.Tensor, expected: torch.Tensor) -> float:
    return float(((found - expected).norm() / expected.norm()).nan_to_num(torch.inf))


def _within(limit: float, error: float, what: str) -> str:
    result = f"{error:.1e} {what} (the limit is {limit:g})"
    if error > limit:
        raise CheckFailed(result)
    return result
