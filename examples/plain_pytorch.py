"""A plain PyTorch loop on mined pairs: python examples/plain_pytorch.py IMAGE_FOLDER RUN [EPOCHS]

Watch and steer it with `pair-miner dashboard --runs` and the folder that holds RUN.
"""

import sys

import torch
from torch import nn
from torch.nn.functional import cosine_similarity, relu
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import miner


def main(folder: str, run: str, epochs: str = "10") -> None:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()]))
    model = nn.Sequential(nn.Conv2d(3, 32, 5, stride=2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(1568, 64))
    optimiser = torch.optim.Adam(model.parameters())

    pair_miner = miner.PairMiner([images.classes[label] for label in images.targets])
    with miner.watch(run, pair_miner, paths=[path for path, _ in images.samples], epochs=int(epochs)) as monitor:
        sampler = miner.PairSampler(monitor, batch_size=64)
        loader = DataLoader(images, batch_sampler=sampler, num_workers=2)
        for _ in range(int(epochs)):
            if monitor.refresh_due():
                with torch.no_grad():
                    monitor.refresh(torch.cat([model(batch) for batch, _ in DataLoader(images, 256)]))
            for step, (batch, _) in enumerate(loader):
                embeddings = model(batch)
                a, match, b, impostor = (embeddings[positions] for positions in sampler.indices_tuple(step))
                loss = (1 - cosine_similarity(a, match)).mean() + relu(cosine_similarity(b, impostor) - 0.2).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                monitor.step(loss=loss)


if __name__ == "__main__":
    main(*sys.argv[1:])
