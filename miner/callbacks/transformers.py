"""Mined pairs in a Hugging Face `Trainer`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from miner.callbacks.hooks import MiningHooks
from miner.errors import InputError
from miner.loops.loader import PairBatch, PairedDataset

_ITEMS = "pair_miner_items"


def add_mining(trainer: Trainer, run: str | Path, labels: Any, **options: Any) -> None:
    """Have the trainer take its batches from the miner, and report to the dashboard.

    The model's `forward` gets each batch's `pairs`, and returns `{"loss": ..., "embeddings": ...}`. `labels` may be a
    `PairMiner`, and `options` are those of `miner.watch`.
    """
    arguments, dataset = trainer.args, trainer.train_dataset
    if arguments.n_gpu > 1:
        raise InputError("DataParallel would cut a batch's pairs apart: start one process for each GPU with torchrun")
    hooks = MiningHooks(run, labels, dataset, arguments.per_device_train_batch_size, options)
    loader = DataLoader(
        PairedDataset(dataset, trainer.data_collator),
        batch_sampler=hooks,
        collate_fn=_as_arguments,  # type: ignore[arg-type]
        num_workers=arguments.dataloader_num_workers,
    )
    # A callback can neither replace the loader nor hear of an error.
    trainer.get_train_dataloader = lambda: loader  # type: ignore[method-assign]
    trainer.train = _finishing(trainer.train, hooks)  # type: ignore[method-assign]
    trainer.add_callback(MiningCallback(hooks))


class MiningCallback(TrainerCallback):
    def __init__(self, hooks: MiningHooks) -> None:
        self._hooks = hooks
        self._items: Any = None
        self._handles: list[Any] = []

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any
    ) -> None:
        self._hooks.start(resume=state.global_step > 0, epochs=state.num_train_epochs)
        self._handles = self._handles or [
            given["model"].register_forward_pre_hook(self._before_forward, with_kwargs=True),
            given["model"].register_forward_hook(self._after_forward),
        ]

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        if self._hooks.stopped:
            control.should_training_stop = True

    on_epoch_end = on_step_end

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        timings = ("_runtime", "_per_second", "_time", "epoch")
        self._hooks.scores = {name: value for name, value in given["metrics"].items() if not name.endswith(timings)}

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        while self._handles:
            self._handles.pop().remove()

    def _before_forward(self, model: Any, positional: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        self._items = named.pop(_ITEMS, None)
        return positional, named

    def _after_forward(self, model: Any, positional: Any, outputs: Any) -> None:
        if self._items is not None:  # evaluation's batches have none
            self._hooks.after_batch(self._items, outputs)


def _as_arguments(batch: PairBatch) -> dict[str, Any]:
    return {**batch.data, "pairs": batch.pairs, _ITEMS: batch.items}


def _finishing(train: Callable[..., Any], hooks: MiningHooks) -> Callable[..., Any]:
    @wraps(train)
    def train_and_finish(*positional: Any, **named: Any) -> Any:
        try:
            output = train(*positional, **named)
        except BaseException as error:
            hooks.finish(error)
            raise
        hooks.finish()
        return output

    return train_and_finish
