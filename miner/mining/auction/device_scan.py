"""The scan of `scan.py` in torch, for embeddings on a GPU: only the shortlists come back to the CPU."""

from collections.abc import Iterator

import numpy as np
import torch

from miner.mining.arrays import slices
from miner.mining.auction.shortlist import SAMPLED_CELLS, Shortlists
from miner.mining.costs import from_cosine_costs
from miner.mining.hardness import noise_level
from miner.mining.problem import Overlay
from miner.mining.sources import EmbeddingCosts

_CELLS_AT_ONCE = 2**25  # About 1 GB of working memory, beside a model that is being trained.
_BUCKET = 16


def blocks_on_device(
    costs: EmbeddingCosts, overlay: Overlay, lines: np.ndarray
) -> Iterator[tuple[slice, torch.Tensor]]:
    """Each part of `lines` with its rows of the problem, in float32."""
    device = torch.device(costs.device)
    units, classes, groups, used, all_lines, line_keys, keys = (
        torch.tensor(array, device=device)
        for array in (
            costs.units,
            overlay.exclusions.classes,
            overlay.exclusions.groups,
            overlay.used,
            lines,
            *(keys.astype(np.int64) for keys in overlay.noise_keys),
        )
    )
    if _rounds_products(device):
        units = units.double()
    for part in slices(len(lines), _CELLS_AT_ONCE // len(costs)):
        rows = all_lines[part]
        with torch.autocast(device.type, enabled=False):
            block = from_cosine_costs((units[rows] @ units.T).float().mul_(-0.5).add_(0.5), costs.metric)
        if overlay.noise_step:
            block += noise_level(line_keys[rows, None], keys).float().mul_(float(overlay.noise_step))
        block.masked_fill_((classes[rows, None] == classes) | (groups[rows, None] == groups), torch.inf)
        yield part, block.scatter_(1, used[rows].long(), torch.inf)


def _rounds_products(device: torch.device) -> bool:
    """Whether the user lets float32 products use TF32 or bfloat16. That setting is theirs, so float64 avoids it."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    return backend.matmul.fp32_precision not in ("ieee", "none")


def fill_on_device(out: Shortlists, block: torch.Tensor, offsets: torch.Tensor, tie_width: float, seed: int) -> None:
    """Like `shortlist.fill`. Ties are broken by noise below `tie_width`, which is taken off the limits."""
    height, size = block.shape
    count = (out.cells.shape[1] - SAMPLED_CELLS) // 2
    generator = torch.Generator(block.device).manual_seed(seed + int(out.lines[0]))
    buckets = max(-(-size // _BUCKET), count + 1)
    values = torch.rand((height, _BUCKET * buckets), generator=generator, dtype=torch.float64, device=block.device)
    values[:, :size].mul_(tie_width).add_(block).add_(offsets)
    values[:, size:] = torch.inf

    # The best cells lie in as many of the best buckets, so only those are searched.
    opened = values.view(height, _BUCKET, buckets).amin(dim=1).topk(count + 1, largest=False).indices
    inside = (opened[:, :, None] + buckets * torch.arange(_BUCKET, device=block.device)).flatten(1)
    least, places = values.gather(1, inside).topk(count + 1, largest=False)

    # The sampled cells are the best of 1, 2, 4, ... cells drawn at random.
    draws = torch.randint(size, (height, 2 ** (SAMPLED_CELLS - 1)), generator=generator, device=block.device)
    records = values.gather(1, draws).cummin(dim=1).indices[:, [2**k - 1 for k in range(SAMPLED_CELLS)]]
    cells = torch.cat([inside.gather(1, places), draws.gather(1, records)], dim=1)

    found, order = values.gather(1, cells).sort(dim=1, stable=True)  # Forbidden cells go last, as padding.
    cells, allowed = cells.gather(1, order).clamp_(max=size - 1), found < torch.inf
    width = cells.shape[1]
    out.cells[:, :width] = torch.where(allowed, cells, -1).cpu().numpy()  # Waits for the GPU.
    out.costs[:, :width] = torch.where(allowed, block.gather(1, cells), 0).cpu().numpy()
    out.limits[:] = least[:, -1].cpu().numpy() - tie_width
