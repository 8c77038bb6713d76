"""What only torch can tell about a run's settings.

The dashboard calls these functions in a child process, so the module itself imports no torch.
"""

from miner.runs.run import Run
from miner.runs.settings import parse_size

_USUAL_SIZE = "224"


def list_devices() -> dict[str, str]:
    """Each device that can be used here, and what it is."""
    import torch

    devices = {f"cuda:{number}": torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())}
    return devices | ({"mps": "Apple GPU"} if torch.backends.mps.is_available() else {}) | {"cpu": "processor"}


def check_network(backbone: str | None, init: str | None, size: str | None, device: str) -> None:
    """Raise an `InputError` if a run could not build its network. A pretrained backbone is downloaded."""
    from miner.model.devices import pick_device
    from miner.model.network import new_network
    from miner.model.trained import Model

    pick_device(device)
    if init:
        network = Model.load(Run.open(init), "cpu").network
        if size:
            network.resized(parse_size(size))
    elif backbone:
        new_network(backbone, parse_size(size or _USUAL_SIZE), channels=3)
