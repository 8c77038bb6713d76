import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's image cache."""
    os.environ["PAIR_MINER_CACHE"] = str(tmp_path_factory.mktemp("cache"))
