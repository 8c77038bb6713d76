"""Mined pairs in Lightning: python examples/with_lightning.py IMAGE_FOLDER RUN [EPOCHS]"""

import sys

import lightning
import torch
from pytorch_metric_learning.losses import ContrastiveLoss
from torch import nn
from torchvision import datasets, transforms

from miner.callbacks.lightning import MiningCallback


class Siamese(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Conv2d(3, 32, 5, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(1568, 64))
        self.contrastive = ContrastiveLoss()

    def training_step(self, batch, batch_idx):
        (images, _), pairs, _ = batch
        embeddings = self.network(images)
        return {"loss": self.contrastive(embeddings, indices_tuple=pairs), "embeddings": embeddings}

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def main(folder: str, run: str, epochs: str = "10", checkpoint: str | None = None, **trainer_options) -> None:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()]))
    mining = MiningCallback(run, images, images.targets, batch_size=64, paths=[path for path, _ in images.samples])
    trainer = lightning.Trainer(max_epochs=int(epochs), callbacks=[mining], **trainer_options)
    trainer.fit(Siamese(), mining.loader(), ckpt_path=checkpoint)


if __name__ == "__main__":
    main(*sys.argv[1:])
