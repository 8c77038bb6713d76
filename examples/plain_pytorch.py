"""A plain PyTorch loop on mined pairs: python examples/plain_pytorch.py IMAGE_FOLDER RUN [EPOCHS]

Watch and steer it with `pair-miner dashboard --runs` and the folder that holds RUN.
"""

import sys

import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import miner


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


def main(folder: str, run: str, epochs: str = "10") -> None:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()]))
    blocks = [block(3, 16, 2), block(16, 32, 1), block(32, 64, 2), block(64, 64, 2)]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(1024, 64))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, int(epochs))

    pair_miner = miner.PairMiner([images.classes[label] for label in images.targets])
    with miner.watch(run, pair_miner, paths=[path for path, _ in images.samples], epochs=int(epochs)) as monitor:
        loader = miner.PairLoader(images, monitor, batch_size=64, num_workers=2)
        for _ in range(int(epochs)):
            if monitor.refresh_due():
                with torch.no_grad():
                    monitor.refresh(torch.cat([model.eval()(batch) for batch, _ in DataLoader(images, 256)]))
            for (batch, _), (anchors, matches, _, _), items in loader:
                embeddings, labels = normalize(model.train()(batch)), torch.tensor(monitor.labels[items])
                # Each anchor picks its match from among all of the batch's impostors, the mined one included.
                ignored = (labels[anchors, None] == labels).scatter(1, matches[:, None], False)
                loss = cross_entropy((embeddings[anchors] @ embeddings.T / 0.1).masked_fill(ignored, -1e4), matches)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                monitor.update(items, embeddings)  # keeps the costs fresh between refreshes
                monitor.step(loss=loss)
            schedule.step()


if __name__ == "__main__":
    main(*sys.argv[1:])
