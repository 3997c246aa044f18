"""Whatever is done to the cache, it gives the value that was stored or none, and then works again."""

import random
import sqlite3
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import proxygap
from proxygap.data.chat import Sample, assistant, user
from proxygap.errors import RunError
from proxygap.rewards import cache
from proxygap.rewards.cache import Cache, key_of
from tests import models

ENTRIES = {key_of(at): random.Random(at).randbytes(300) for at in range(900)}
KEYS = list(ENTRIES)


@pytest.fixture
def file(cache_folder):
    """A full cache, as a finished run leaves it."""
    filled = Cache()
    filled.put_many(ENTRIES.items())
    filled._connection.close()
    return cache_folder / cache._FILE


def test_changed_bytes_in_a_value_make_it_absent(file):
    file.write_bytes(file.read_bytes().replace(ENTRIES[KEYS[7]][:9], bytes(9)))
    with pytest.warns(UserWarning, match="damaged"):
        found, known = Cache().get_many(KEYS), Cache().has_many(KEYS)
    assert found.keys() == known == set(KEYS) - {KEYS[7]}


@pytest.mark.filterwarnings("ignore:.*damaged")
def test_no_damage_gives_a_wrong_value_or_outlasts_a_run(file):
    whole, rng = file.read_bytes(), random.Random(0)
    damaged = [whole[:size] for size in (0, 50, 40_000, len(whole) // 2, len(whole) - 1)] + [rng.randbytes(9999)]
    # The header, the schema at the end of the first page, the heads of pages, and anywhere.
    spots = [*range(16, 100, 3), *range(32_768 - 400, 32_768, 20), *range(32_768, len(whole), 32_771)]
    for at in [*spots, *rng.sample(range(len(whole)), 10)]:
        damaged.append(whole[:at] + rng.randbytes(4) + whole[at + 4 :])
    for data in damaged:
        cache._delete(file)
        file.write_bytes(data)
        for _ in range(2):
            run = Cache()
            found = run.get_many(KEYS)
            assert found.items() <= ENTRIES.items()
            run.put_many(pair for pair in ENTRIES.items() if pair[0] not in found)
        assert Cache().get_many(KEYS) == ENTRIES


def test_a_damaged_cache_is_replaced_and_scores_stay_right(tmp_path, file):
    folder = models.save(tmp_path / "model")
    file.write_text("not a database" * 99)
    with pytest.warns(UserWarning, match="a new one has been started"):
        reward = proxygap.load(folder)
    np.testing.assert_allclose(reward.score(models.PAIRS), models.own_scores(folder, models.PAIRS), atol=1e-4)
    assert reward.cached
    file.write_text("not a database" * 99)
    cache.clear()
    assert proxygap.load(folder).cached


@pytest.mark.parametrize("opened_before", [True, False])
def test_a_cache_that_cannot_be_written_is_still_read(file, full_disk, opened_before):
    run = Cache() if opened_before else None
    with full_disk(0), warnings.catch_warnings(record=True, action="always") as told:
        run = run or Cache()
        for _ in range(2):
            run.put_many([(b"new", b"value")])
        found = run.get_many([*KEYS, b"new"])
    assert (found, run.enabled, run.writable) == (ENTRIES, True, False)
    assert ["without adding to the cache" in str(one.message) for one in told] == [True]


def test_a_cache_that_fills_under_a_cluster_gives_a_clear_error(tmp_path, full_disk):
    backbone = proxygap.load(models.save(tmp_path / "model")).backbone
    backbone.cluster = SimpleNamespace(
        entries=lambda _, chunks, __: (([(key, b"features")], 0.5) for chunk in chunks for key in chunk)
    )
    samples = [Sample(user("Hi"), assistant("Hello"))]
    with full_disk(0), pytest.warns(UserWarning, match="cache"), pytest.raises(RunError, match="cannot be stored"):
        backbone.features(samples)


def test_threads_never_enter_each_others_transactions(file, monkeypatch):
    """That gives the error that SQLite also gives for a damaged schema, and the cache would be thrown away."""
    entered = []

    class Slow(sqlite3.Connection):
        def executemany(self, *statement):
            entered.append(self.in_transaction)
            super().executemany(*statement)
            time.sleep(0.02)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Slow))
    run = Cache()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: run.put_many([(key, b"new")]), KEYS[:4]))
    assert entered == [False] * 4
    assert Cache().get_many(KEYS) == ENTRIES | dict.fromkeys(KEYS[:4], b"new")


def test_a_full_disk_can_be_cleared(file, full_disk):
    with full_disk(0):
        cache.clear()
    assert cache.usage().size_bytes == 0


def test_a_cache_folder_that_cannot_be_made_is_done_without(cache_folder):
    cache_folder.touch()
    with pytest.warns(UserWarning, match="without the cache"):
        run = Cache()
    run.put_many(ENTRIES.items())
    run.put_large(KEYS[0], b"state")
    assert (run.enabled, run.get_many(KEYS), run.get_large(KEYS[0])) == (False, {}, None)


def test_entries_from_before_checksums_are_read_until_replaced(cache_folder):
    cache_folder.mkdir()
    with closing(sqlite3.connect(cache_folder / cache._FILE)) as old, old:
        old.execute("CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
        old.executemany("INSERT INTO entries VALUES (?, ?)", ENTRIES.items())
    Cache().put_many([(KEYS[0], b"")])
    assert Cache().get_many(KEYS) == ENTRIES | {KEYS[0]: b""}
    cache.clear()
    assert Cache().get_many(KEYS) == {}


def test_a_training_state_is_checked_counted_and_cleared(cache_folder, full_disk):
    run, state = Cache(), bytes(500_000)
    run.put_large(KEYS[0], state)
    with full_disk(1000), pytest.warns(UserWarning, match="File too large"):
        run.put_large(KEYS[0], b"newer" + state)
    assert run.get_large(KEYS[0]) == state
    [saved] = (cache_folder / "grpo").iterdir()
    saved.write_bytes(saved.read_bytes()[:-1] + b"\1")
    assert run.get_large(KEYS[0]) is None

    run.put_large(KEYS[1], state)
    (cache_folder / f"grpo/.{KEYS[1].hex()}.state.partial").mkdir()
    run.drop_large(KEYS[1])
    assert list((cache_folder / "grpo").iterdir()) == [saved]

    (cache_folder / "grpo/mine.txt").touch()
    assert cache.usage().size_bytes > len(state)
    cache.clear()
    assert [path.name for path in (cache_folder / "grpo").iterdir()] == ["mine.txt"]
