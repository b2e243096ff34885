import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def test_data():
    """The folder of public captures, rules and routes."""
    if "WEIR_TEST_DATA" not in os.environ:
        pytest.skip("WEIR_TEST_DATA is not set")
    return Path(os.environ["WEIR_TEST_DATA"])
