"""A batch sampler that serves each epoch's pairs to a `torch.utils.data.DataLoader`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from miner.errors import InputError
from miner.loops.team import Team
from miner.mining.batches import Batch, count_batches, cut_into_batches
from miner.mining.opening import next_pairs
from miner.mining.pair_miner import PairMiner

if TYPE_CHECKING:
    import torch

    from miner.loops.monitor import Monitor


class PairSampler:
    """Each pass over it is an epoch: batches of at most `batch_size` items that hold every pair exactly once.

    `source` is a `PairMiner`, or the `Monitor` of one. Pairs are random until its first refresh. Chained batches
    share items between pairs, which halves the forward passes. Under `torch.distributed`, rank 0 mines and every
    rank gets the same number of the batches.
    """

    def __init__(self, source: "PairMiner | Monitor", batch_size: int = 128, *, chained: bool = True) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 4:
            raise InputError(f"batch_size must be a whole number of at least 4, not {batch_size!r}")
        self.batches: list[Batch] = []  # this rank's, in the current epoch
        self._source, self._batch_size, self._chained = source, int(batch_size), chained
        if isinstance(source, PairMiner):
            self._team, trainable = Team(), len(source.participants)
        else:
            self._team = source.team
            trainable = source.lead(lambda recorder: len(recorder.pair_miner.participants))
        self._expected = count_batches(trainable, self._batch_size, chained, self._team.size) // self._team.size

    def __len__(self) -> int:
        return len(self.batches) or self._expected

    def __iter__(self) -> Iterator[list[int]]:
        # A generator, as a DataLoader with workers makes two iterators and uses one.
        for batch in self.next_epoch():
            yield batch.images.tolist()

    def next_epoch(self) -> list[Batch]:
        source, team = self._source, self._team
        pairs = team.lead(lambda: next_pairs(source)) if isinstance(source, PairMiner) else source.next_epoch()
        # The pairs seed their own shuffle, so the sampler has no state to save and all ranks agree.
        rng = np.random.default_rng(np.concatenate([pairs.matching[:256, 1], pairs.different[:256, 1]]))
        batches = cut_into_batches(pairs.matching, pairs.different, self._batch_size, rng, self._chained, team.size)
        self.batches = batches[team.rank :: team.size]
        if not isinstance(source, PairMiner):
            source.expect_steps(len(self.batches))
        return self.batches

    def indices_tuple(self, step: int, device: Any = None) -> tuple["torch.Tensor", ...]:
        """The pairs of this epoch's batch number `step`, from 0, as pytorch-metric-learning's losses take them.

        That is (anchors, positives, anchors, negatives), as positions in the batch. It goes by number because a
        DataLoader's workers run ahead of the loop.
        """
        import torch

        if not 0 <= step < len(self.batches):
            raise InputError(f"step must count this epoch's {len(self.batches)} batches from 0, not {step!r}")
        batch = self.batches[step]
        return tuple(torch.tensor(side, device=device) for side in (*batch.matching.T, *batch.different.T))
