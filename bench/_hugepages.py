"""Hugepages for as long as a benchmark needs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PAGES = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")


@contextmanager
def hugepages(megabytes: int) -> Iterator[None]:
    """Reserves that many more, and gives them back. It needs root."""
    before = PAGES.read_text()
    PAGES.write_text(str(int(before) + megabytes // 2))
    try:
        yield
    finally:
        PAGES.write_text(before)
