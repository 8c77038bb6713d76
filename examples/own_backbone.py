"""Your own model in the built-in trainer. From the folder that holds this file:

PYTHONPATH=. pair-miner train demo --run runs/mine --backbone own_backbone:build --size 64 --dimensions 64
"""

from torch import nn
from torchvision import models


def build() -> nn.Module:
    """Called with no arguments. The module takes (k, 3, height, width) images and gives (k, features)."""
    model = models.shufflenet_v2_x0_5(weights=None)  # Load your own weights here, or name torchvision's.
    model.fc = nn.Identity()
    return model
