"""A batch sampler that serves each epoch's pairs to a `torch.utils.data.DataLoader`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from miner.errors import InputError
from miner.loops.ranks import Ranks
from miner.mining.batches import Batch, count_batches, cut_into_batches
from miner.mining.pair_miner import PairMiner

if TYPE_CHECKING:
    import torch

    from miner.loops.monitor import Monitor

_RESTARTED = (
    "The sampler was iterated again in the middle of an epoch, as `next(iter(loader))` does. That began a new epoch, "
    "whose pairs do not fit this one's batches. To look at a batch, use `sampler.batches[0].images`."
)


class PairSampler:
    """Each pass over it is an epoch: batches of at most `batch_size` items that hold every pair exactly once.

    `source` is a `PairMiner`, or the `Monitor` of one. Pairs are random until its first refresh. Chained batches
    share items between pairs, which halves the forward passes. Under `torch.distributed`, rank 0 mines and every
    rank gets the same number of the batches.
    """

    def __init__(self, source: PairMiner | Monitor, batch_size: int = 128, *, chained: bool = True) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 4:
            raise InputError(f"batch_size must be a whole number of at least 4, not {batch_size!r}")
        self.batches: list[Batch] = []  # this rank's, in the current epoch
        self._source, self._batch_size, self._chained = source, int(batch_size), chained
        self._ranks = Ranks() if isinstance(source, PairMiner) else source.ranks
        self._asked: set[int] = set()  # the steps whose pairs this epoch has given out
        self._left_at = -1  # the last of those in the epoch before, if the loop asked for each in turn
        len(self)  # refuses batches that the ranks cannot share

    def __len__(self) -> int:
        """The batches of the next pass. That is the number in this one too, unless the labels have changed."""
        ranks = self._ranks.size
        return count_batches(self._source.next_epoch_size, self._batch_size, self._chained, ranks) // ranks

    def __iter__(self) -> Iterator[list[int]]:
        # A generator, as a DataLoader with workers makes two iterators and uses one.
        batches = self.next_epoch()
        self._set_unfinished(True)
        for batch in batches:
            yield batch.images.tolist()
            if self.batches is not batches:
                raise InputError(_RESTARTED)
        self._set_unfinished(False)

    def next_epoch(self) -> list[Batch]:
        source, ranks = self._source, self._ranks
        if isinstance(source, PairMiner):
            pairs = ranks.on_rank_zero(source.next_epoch_or_random)
        else:
            pairs = source.next_epoch()
        # The pairs seed their own shuffle, so the sampler has no state to save and all ranks agree.
        rng = np.random.default_rng(np.concatenate([pairs.matching[:256, 1], pairs.different[:256, 1]]))
        batches = cut_into_batches(pairs.matching, pairs.different, self._batch_size, rng, self._chained, ranks.size)
        in_order = self._asked == set(range(len(self._asked)))
        self._left_at, self._asked = len(self._asked) - 1 if in_order else -1, set()
        self.batches = batches[ranks.rank :: ranks.size]
        if not isinstance(source, PairMiner):
            source.expect_steps(len(self.batches), sum(len(batch.images) for batch in batches))
        return self.batches

    def _set_unfinished(self, unfinished: bool) -> None:
        if not isinstance(self._source, PairMiner):
            self._source.pass_unfinished = unfinished

    def indices_tuple(self, step: int, device: Any = None) -> tuple[torch.Tensor, ...]:
        """The pairs of this epoch's batch number `step`, from 0, as pytorch-metric-learning's losses take them.

        That is (anchors, positives, anchors, negatives), as positions in the batch. It goes by number because a
        DataLoader's workers run ahead of the loop.
        """
        import torch

        if not 0 <= step < len(self.batches):
            raise InputError(f"step must count this epoch's {len(self.batches)} batches from 0, not {step!r}")
        # Workers may have taken all of the earlier pass's batches already, and then its iterator notices nothing.
        if step and step - 1 not in self._asked and step - self._left_at in (0, 1):
            raise InputError(_RESTARTED)
        self._asked.add(step)
        batch = self.batches[step]
        return tuple(torch.tensor(side, device=device) for side in (*batch.matching.T, *batch.different.T))
