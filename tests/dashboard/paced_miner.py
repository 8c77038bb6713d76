"""`pair-miner`, resting after each epoch. That still outruns a page's polls, and leaves the browser a core."""

import time

from miner.cli import run
from miner.loops.monitor import Monitor
from tests.sample_data import narrow_networks

end_epoch = Monitor.end_epoch


def end_epoch_and_rest(self, **scalars):
    end_epoch(self, **scalars)
    time.sleep(0.4)


if __name__ == "__main__":
    Monitor.end_epoch = end_epoch_and_rest
    with narrow_networks():
        run()
