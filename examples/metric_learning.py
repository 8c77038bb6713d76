"""A pytorch-metric-learning loss on mined pairs: python examples/metric_learning.py IMAGE_FOLDER RUN [EPOCHS]

The training batches' own embeddings give all the costs, so there is no embedding pass and the first epoch is random.
"""

import sys

import timm
import torch
from pytorch_metric_learning.losses import SupConLoss
from torchvision import datasets, transforms

import miner


def main(folder: str, run: str, epochs: str = "10") -> None:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((64, 64)), transforms.ToTensor()]))
    model = timm.create_model("resnet10t", num_classes=64)
    optimiser = torch.optim.Adam(model.parameters())
    contrastive = SupConLoss(temperature=0.1)  # over the whole batch, which holds the mined pairs

    pair_miner = miner.PairMiner(images.targets)
    with miner.watch(run, pair_miner, paths=[path for path, _ in images.samples], epochs=int(epochs)) as monitor:
        loader = miner.PairLoader(images, monitor, batch_size=64)
        for epoch in range(int(epochs)):
            if epoch and monitor.refresh_due():
                monitor.refresh()
            for (batch, _), _, items in loader:
                embeddings = model(batch)
                loss = contrastive(embeddings, torch.tensor(monitor.labels[items]))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                monitor.update(items, embeddings)
                monitor.step(loss=loss)


if __name__ == "__main__":
    main(*sys.argv[1:])
