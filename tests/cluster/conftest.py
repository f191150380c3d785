import os
import sys

import pytest

from tests.cluster.nodes import Nodes


@pytest.fixture(scope="session")
def nodes():
    """A head that runs no tasks, and two workers. Only `b` has a GPU, which Ray takes our word for."""
    if not os.environ.get("TESTS_ON_LOOPBACK"):
        pytest.fail("Ray listens on every interface. Run these tests with `make test-ray`.", pytrace=False)
    started = Nodes()
    patch = pytest.MonkeyPatch()
    for name, value in started.access.items():
        patch.setenv(name, value)
    try:
        started.start_head()
        started.start_worker("a")
        started.start_worker("b", "--num-gpus=1")
        yield started
    finally:
        if "ray" in sys.modules:
            sys.modules["ray"].shutdown()
        started.close()
        patch.undo()
