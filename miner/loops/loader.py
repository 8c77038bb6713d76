"""A DataLoader whose batches carry their own pairs, so that a training step needs no step counter."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from miner.errors import InputError
from miner.loops.monitor import Monitor
from miner.loops.sampler import PairSampler
from miner.mining.pair_miner import PairMiner


class PairBatch(NamedTuple):
    data: Any  # the dataset's own items, collated
    pairs: tuple[torch.Tensor, ...]  # (anchors, positives, anchors, negatives), as positions in the batch
    items: torch.Tensor  # each row's position in the dataset


class ItemsWithPairs(list[int]):
    """A batch sampler's list of items, which takes the pairs along to the DataLoader's workers."""

    pairs: list[list[int]]


def batches_with_pairs(sampler: PairSampler) -> Iterator[ItemsWithPairs]:
    for step, items in enumerate(sampler):
        batch = ItemsWithPairs(items)
        batch.pairs = [*sampler.batches[step].matching.T.tolist(), *sampler.batches[step].different.T.tolist()]
        yield batch


class PairedDataset(Dataset):
    """Turns each `ItemsWithPairs` into a `PairBatch`."""

    def __init__(self, dataset: Any, collate: Callable[[list[Any]], Any] | None = None) -> None:
        self._dataset, self._collate = dataset, collate or default_collate

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitems__(self, items: ItemsWithPairs) -> PairBatch:
        data = self._collate([self._dataset[item] for item in items])
        return PairBatch(data, tuple(map(torch.tensor, items.pairs)), torch.tensor(items))


def check_length(dataset: Any, source: PairMiner | Monitor) -> None:
    if len(source.labels) != len(dataset):
        raise InputError(f"the dataset has {len(dataset)} items, but there are {len(source.labels)} labels")


def already_collated(batch: Any) -> PairBatch:
    return batch


class _PairedSampler:
    def __init__(self, sampler: PairSampler) -> None:
        self._sampler = sampler

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[ItemsWithPairs]:
        return batches_with_pairs(self._sampler)


class PairLoader(DataLoader):
    """Yields `(data, pairs, items)`. `source` is a `PairMiner` or its `Monitor`, and `options` are a DataLoader's."""

    def __init__(
        self, dataset: Any, source: PairMiner | Monitor, batch_size: int = 128, collate_fn: Any = None, **options: Any
    ) -> None:
        check_length(dataset, source)
        if ours := options.keys() & {"shuffle", "sampler", "batch_sampler", "drop_last"}:
            raise InputError(f"PairLoader takes no {' or '.join(sorted(ours))}: it shuffles and serves every pair")
        sampler = _PairedSampler(PairSampler(source, batch_size))
        super().__init__(
            PairedDataset(dataset, collate_fn), batch_sampler=sampler, collate_fn=already_collated, **options
        )
