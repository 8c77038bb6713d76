"""Mined pairs in a Lightning `Trainer`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch.utils.data import DataLoader

from miner.callbacks.hooks import MiningHooks
from miner.loops.loader import PairBatch, PairedDataset, already_collated


class MiningCallback(Callback):
    """Give it to the trainer, and fit on its `loader()`.

    `training_step` gets `(data, pairs, items)`, and returns `{"loss": ..., "embeddings": ...}`. `labels` may be a
    `PairMiner`, and `options` are those of `miner.watch`.
    """

    def __init__(self, run: str | Path, dataset: Any, labels: Any, batch_size: int = 128, **options: Any) -> None:
        self._dataset, self._hooks = dataset, MiningHooks(run, labels, dataset, batch_size, options)

    def loader(self, collate_fn: Any = None, **options: Any) -> _Batches:
        """`options` are a DataLoader's."""
        dataset = PairedDataset(self._dataset, collate_fn)
        return _Batches(DataLoader(dataset, batch_sampler=self._hooks, collate_fn=already_collated, **options))

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._hooks.start(resume=trainer.ckpt_path is not None, epochs=trainer.max_epochs)

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: PairBatch, batch_idx: int
    ) -> None:
        self._hooks.after_batch(batch.items, outputs)
        trainer.should_stop |= self._hooks.stopped

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.sanity_checking:
            logged = trainer.callback_metrics.items()
            self._hooks.scores = {name: float(value) for name, value in logged if value.numel() == 1 and name != "loss"}

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._hooks.end_epoch()
        trainer.should_stop |= self._hooks.stopped

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._hooks.finish()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._hooks.finish(exception)


class _Batches:
    """Lightning would put its own sampler into a DataLoader, and start that one's workers before training starts."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[PairBatch]:
        yield from self._loader
