"""A pytorch-metric-learning loss on mined pairs: python examples/metric_learning.py IMAGE_FOLDER RUN [EPOCHS]

The training batches' own embeddings serve the refreshes, so there is no embedding pass and the first epoch is random.
"""

import sys

import timm
import torch
from pytorch_metric_learning.losses import ContrastiveLoss
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import miner


def main(folder: str, run: str, epochs: str = "10") -> None:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((64, 64)), transforms.ToTensor()]))
    model = timm.create_model("resnet10t", num_classes=64)
    optimiser = torch.optim.Adam(model.parameters())
    contrastive = ContrastiveLoss()

    pair_miner = miner.PairMiner(images.targets)
    with miner.watch(run, pair_miner, paths=[path for path, _ in images.samples], refresh_every=1) as monitor:
        sampler = miner.PairSampler(monitor, batch_size=64)
        for epoch in range(int(epochs)):
            if epoch and monitor.refresh_due():
                monitor.refresh()
            for step, (batch, _) in enumerate(DataLoader(images, batch_sampler=sampler)):
                embeddings = model(batch)
                loss = contrastive(embeddings, indices_tuple=sampler.indices_tuple(step))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                pair_miner.update(sampler.batches[step].images, embeddings)
                monitor.step(loss=loss)


if __name__ == "__main__":
    main(*sys.argv[1:])
