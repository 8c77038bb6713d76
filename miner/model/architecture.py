"""What a checkpoint records about its network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from miner.runs.settings import BUILTIN_BACKBONE

Source = Literal["builtin", "timm", "transformers", "function"]


@dataclass(frozen=True)
class Architecture:
    """All that is needed to rebuild a network with no download."""

    source: Source
    backbone: str  # builtin, a timm architecture, a transformers model's name, or package.module:function
    arguments: dict[str, Any]  # what its source needs to build it
    width: int
    height: int
    channels: int
    mean: list[float]
    std: list[float]
    dimensions: int
    parts: int = 0  # that a vision transformer's patches are pooled into
    turns: int = 1  # quarter turns that the features are averaged over

    @classmethod
    def from_notes(cls, notes: Mapping[str, Any]) -> Architecture:
        format_1_source = "builtin" if notes["backbone"] == BUILTIN_BACKBONE else "timm"
        return cls(**{"source": format_1_source, **notes})

    @property
    def is_pretrained(self) -> bool:
        return self.source in ("timm", "transformers")

    @property
    def is_foreign(self) -> bool:
        """Whether the backbone is code that we know nothing about: it may leave weights unused, or need a layout."""
        return self.source in ("transformers", "function")
