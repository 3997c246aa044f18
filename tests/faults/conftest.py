import resource
import tempfile
from contextlib import contextmanager

import pytest

from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture
def full_disk():
    """Inside the block, no file of this process can grow past `room` bytes."""

    @contextmanager
    def limited(room):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.fixture(autouse=True)
def spare(tmp_path, monkeypatch):
    """Where results go that cannot be saved."""
    (tmp_path / "spare").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "spare"))
    return tmp_path / "spare"
