"""Sets the head without a gradient step: to the features' principal axes, or to those that tell identities apart."""

import numpy as np
import torch
from torch.nn import functional

from miner.model.network import Embedder

RIDGE = 0.05  # in units of the mean variance within identities


def principal_axes(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean squares along the axes that the rows span, largest first, and those axes as rows."""
    is_wide = rows.shape[1] > len(rows)
    squares, vectors = torch.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    spanned = squares > 1e-6 * squares[-1].clamp(min=1e-20)
    squares, axes = squares[spanned].flip(0), vectors.T[spanned].flip(0)
    return squares / len(rows), axes @ rows / squares.sqrt()[:, None] if is_wide else axes


def start_from_principal_axes(network: Embedder, features: np.ndarray, scale: float) -> None:
    """The embeddings then keep the backbone's own distances, as far as their length allows. It uses no labels."""
    rows = torch.from_numpy(features).float()
    mean = rows.mean(dim=0)
    _set_head(network, rows, mean, _leading_axes(rows - mean, network.architecture.dimensions), scale)


def start_from_whitening(network: Embedder, features: np.ndarray, identities: np.ndarray, scale: float) -> None:
    """Shrinks the directions in which one identity's images differ, such as pose and light, and keeps the main axes
    of what is left. `identities` are codes from 0, and `scale` is the size of a usual weight."""
    rows, codes = torch.from_numpy(features).float(), torch.from_numpy(identities)
    mean = rows.mean(dim=0)
    centred = rows - mean
    centres = torch.zeros(int(codes.max()) + 1, rows.shape[1]).index_add_(0, codes, centred) / codes.bincount()[:, None]
    variances, axes = principal_axes(centred - centres[codes])
    ridge = RIDGE * variances.sum() / min(rows.shape)
    removed = 1 - (ridge / (variances + ridge)).sqrt()

    def whitened(vectors: torch.Tensor) -> torch.Tensor:
        return vectors - (vectors @ axes.T * removed) @ axes

    _set_head(network, rows, mean, whitened(_leading_axes(whitened(centred), network.architecture.dimensions)), scale)


def _leading_axes(rows: torch.Tensor, count: int) -> torch.Tensor:
    """Random directions make up the number where there are too few images."""
    axes = principal_axes(rows)[1][:count]
    random = torch.randn(count - len(axes), rows.shape[1], generator=torch.Generator().manual_seed(0))
    return torch.cat([axes, functional.normalize(random)])


@torch.no_grad()
def _set_head(network: Embedder, rows: torch.Tensor, mean: torch.Tensor, weights: torch.Tensor, scale: float) -> None:
    weights = weights * (scale / weights.square().mean().sqrt())
    variance = ((rows - mean) @ weights.T).square().mean()
    count = len(weights)
    # One variance for all coordinates, as the axes that vary least say least.
    statistics = {"running_mean": weights @ mean, "running_var": variance.expand(count)}
    values = {"weight": torch.ones(count), "bias": torch.zeros(count), **statistics}
    network.neck.load_state_dict({"0.weight": weights} | {f"1.{name}": each for name, each in values.items()}, False)
