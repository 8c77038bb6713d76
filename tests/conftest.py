import os

import pytest

# As the command does: tests share the cores with the miners that they start.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's image cache."""
    os.environ["PAIR_MINER_CACHE"] = str(tmp_path_factory.mktemp("cache"))
