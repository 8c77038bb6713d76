"""Functions as a user would write them for --backbone."""

from torch import nn


class Awkward(nn.Module):
    """It calls `view`, ties two layers' weights, never uses a third, and gives (k, features, 1, 1)."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 8, 3)
        self.first, self.second, self.unused = nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(2, 2)
        self.second.weight = self.first.weight

    def forward(self, images):
        features = nn.functional.adaptive_avg_pool2d(self.convolution(images).relu(), 2).view(len(images), -1)
        return self.second(self.first(features).relu())[..., None, None]


def awkward():
    return Awkward()


def unpooled():
    return nn.Conv2d(3, 2, 3)


def grey():
    return nn.Conv2d(1, 2, 3)


def gives_a_tuple():
    return nn.AdaptiveMaxPool2d(1, return_indices=True)


def no_module():
    return 7


def broken():
    return {}["weights"]
