"""Mined pairs in the Hugging Face Trainer: python examples/with_hugging_face.py IMAGE_FOLDER RUN [EPOCHS]"""

import sys

import torch
from pytorch_metric_learning.losses import ContrastiveLoss
from torch import nn
from torchvision import datasets, transforms
from transformers import Trainer, TrainingArguments

from miner.callbacks.transformers import add_mining


class Siamese(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Conv2d(3, 32, 5, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(1568, 64))
        self.contrastive = ContrastiveLoss()

    def forward(self, pixel_values, pairs):
        embeddings = self.network(pixel_values)
        return {"loss": self.contrastive(embeddings, indices_tuple=pairs), "embeddings": embeddings}


def collate(samples):
    return {"pixel_values": torch.stack([image for image, _ in samples])}


def main(folder: str, run: str, epochs: str = "10", resume: bool = False, **training_options) -> None:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()]))
    options = {
        "per_device_train_batch_size": 64,
        "learning_rate": 1e-3,
        "save_strategy": "epoch",
        "save_total_limit": 1,
    }
    arguments = TrainingArguments(f"{run}-model", num_train_epochs=int(epochs), **options | training_options)
    trainer = Trainer(Siamese(), arguments, collate, images)
    add_mining(trainer, run, images.targets, paths=[path for path, _ in images.samples])
    trainer.train(resume_from_checkpoint=resume)


if __name__ == "__main__":
    main(*sys.argv[1:])
