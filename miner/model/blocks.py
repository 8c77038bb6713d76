"""A backbone as a row of blocks, of which the first can be frozen."""

from torch import nn


def backbone_blocks(backbone: nn.Module) -> list[nn.Module]:
    """The members of its outermost lists of modules that hold several layers each, or else the whole of it."""

    def is_block(module: nn.Module) -> bool:
        return sum(any(True for _ in layer.parameters(recurse=False)) for layer in module.modules()) > 1

    def within(module: nn.Module) -> list[nn.Module]:
        members = [member for member in module.children() if is_block(member)]
        if isinstance(module, nn.Sequential | nn.ModuleList) and len(members) > 1:
            return members
        return [block for member in members for block in within(member)]

    return within(backbone) or [backbone]


def weights_after(backbone: nn.Module, frozen_blocks: int) -> list[nn.Parameter]:
    """The weights that train when that many blocks are frozen, along with what comes before them."""
    blocks, weights = backbone_blocks(backbone), list(backbone.parameters())
    if frozen_blocks >= len(blocks):
        return []
    first = next(blocks[frozen_blocks].parameters()) if frozen_blocks else weights[0]
    return weights[[each is first for each in weights].index(True) :]
