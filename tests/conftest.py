from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """Each test has an empty cache of its own."""
    monkeypatch.setenv("PROXYGAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
