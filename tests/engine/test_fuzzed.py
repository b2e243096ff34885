"""What the fuzzers found."""

import dp
import pytest


@pytest.mark.parametrize("fuse", ["off", "on"])
def test_an_element_that_is_declared_pull_needs_only_a_kernel(fuse):
    config = """InfiniteSource(LIMIT 5) -> Queue -> PullNull -> c :: Counter -> Discard; DriverManager(wait 1)"""
    assert dp.read(config, ["c.count"], "--simtime", f"--fuse={fuse}") == {"c.count": "5"}
