"""A user's own distributed loop, which writes down the pairs that its rank was served."""

import json
import sys
from pathlib import Path

import numpy as np
from torch import distributed

import miner

folder = Path(sys.argv[1])
distributed.init_process_group("gloo")
rank = distributed.get_rank()
labels = np.arange(53) // 4  # 52 trainable images do not divide into the batches
served = []


def serve(sampler, after_batch=lambda: None):
    pairs = []
    for step, batch in enumerate(sampler):
        pairs += np.take(batch, np.transpose(sampler.indices_tuple(step)[2:])).tolist()
        after_batch()
    served.append(pairs)


serve(miner.PairSampler(miner.PairMiner(labels, seed=rank), batch_size=12))  # ranks need not agree: rank 0 mines
with miner.watch(folder / "run", miner.PairMiner(labels)) as monitor:
    sampler = miner.PairSampler(monitor, batch_size=12)
    for _ in range(2):
        if monitor.refresh_due():
            monitor.refresh(np.random.default_rng(0).normal(size=(53, 8)))
        serve(sampler, monitor.step)
(folder / f"{rank}.json").write_text(json.dumps(served))
distributed.destroy_process_group()
