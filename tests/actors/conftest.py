import pytest


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "key").write_text("0123456789abcdef" * 4 + "\n")
    return tmp_path
